"""From dense to band form, and from there to tridiagonal form."""
