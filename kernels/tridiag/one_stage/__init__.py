"""Straight from dense to tridiagonal form on the GPU, and back."""
