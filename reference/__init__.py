"""What the solver is checked against: LAPACK's stages, the error ratios and a matrix gallery."""

from stedc.reference.check import StageCheck, check_stages
from stedc.reference.gallery import NAMES, matrix
from stedc.reference.lapack_stages import with_lapack

__all__ = ["NAMES", "StageCheck", "check_stages", "matrix", "with_lapack"]
