"""What the solver is checked against: LAPACK's stages, the error ratios and a matrix gallery."""

from stedc.formats.stcollection import read_stcollection
from stedc.reference.checks.stages import StageCheck, check_stages
from stedc.reference.gallery import NAMES, matrix, spectrum
from stedc.reference.lapack.stages import with_lapack
from stedc.reference.search.climb import Finding, StressReport, stress

__all__ = [
    "NAMES",
    "Finding",
    "StageCheck",
    "StressReport",
    "check_stages",
    "matrix",
    "read_stcollection",
    "spectrum",
    "stress",
    "with_lapack",
]
