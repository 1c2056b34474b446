"""Straight from dense to tridiagonal form."""
