"""LAPACK's routines, with the inputs and outputs of our stages."""
