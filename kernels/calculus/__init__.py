"""Matrix functions after the solve, their gradients, and those of small eigenproblems."""
