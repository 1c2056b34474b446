"""What the solver is checked against: LAPACK's stages, the error ratios and a matrix gallery."""

from stedc.reference.check import check_stages
from stedc.reference.gallery import NAMES, matrix

__all__ = ["NAMES", "check_stages", "matrix"]
