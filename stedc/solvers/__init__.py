"""Each solver, declared once as an `Operation`."""
