"""The solvers of one launch."""
