"""The solvers on the arrays of other libraries."""
