"""The divide-and-conquer tree in NumPy, a module a stage."""

from stedc.tree.search import bisearch
from stedc.tree.vectors import update_vectors

__all__ = ["bisearch", "update_vectors"]
