"""The divide-and-conquer tree in NumPy, a module a stage."""

from stedc.tree.search import bisearch

__all__ = ["bisearch"]
