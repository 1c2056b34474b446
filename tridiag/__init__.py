"""Householder reduction and back-transformation, in NumPy."""
