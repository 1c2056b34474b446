"""The search for the input on which the solver does worst beside LAPACK."""
