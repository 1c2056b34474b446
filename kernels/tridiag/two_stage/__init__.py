"""The two-stage reduction on the GPU: dense to band, band to tridiagonal, and back."""
