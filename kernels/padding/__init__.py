"""Matrices of several orders as one batch of the largest, and their results cut out again."""
