"""The solvers on NumPy and CuPy arrays: their arguments, and their results."""
