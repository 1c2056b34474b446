"""The solvers on Dask arrays. This package builds graphs; Dask schedules, moves and spills."""
