"""Householder reduction in one stage or two, and the back-transformations, in NumPy."""
