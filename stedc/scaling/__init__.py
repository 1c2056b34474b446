"""The stages at the two ends of a solve, in NumPy."""
