"""Positive definite matrices on the GPU: Cholesky, linear systems and pencils."""
