"""The accuracy contract of docs/trust.md: a whole call, judged beside LAPACK's."""
