"""Matrix functions after the solve, their gradients, and those of eigenproblems and SVDs."""
