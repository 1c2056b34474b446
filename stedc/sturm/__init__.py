"""What follows from the pivots of T - x I, in time linear in n.

Every function takes tridiagonal matrices as `tear` leaves them in one leaf: d and e are (batch, n),
with entries below 1 and e[:, -1] = 0. The arithmetic is in double precision.
"""
