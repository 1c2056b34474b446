"""The solvers on torch tensors."""
