"""The stages for positive definite matrices, in NumPy: Cholesky, linear systems and pencils."""
