"""Fixed problems that take a GPU down every route, with few kernels to compile."""

from typing import NamedTuple

import numpy as np

from stedc.reference.contract.judge import judge
from stedc.reference.contract.problem import Problem
from stedc.reference.gallery import matrix
from stedc.reference.search.routes import STOCK, routes_of

FAMILIES = ("gaussian", "rotated_glued_wilkinson")  # little deflates, and much does
BANDWIDTH = 5


class Case(NamedTuple):
    route: str
    n: int
    dtype: str
    solver: str = "dense"

    def problem(self, family: str) -> Problem:
        a = matrix(family, self.n, dtype=self.dtype)
        if self.solver == "band":
            band = np.triu(np.tril(a, BANDWIDTH), -BANDWIDTH)
            return Problem("band", band, bandwidth=BANDWIDTH, batch=2)
        if self.solver == "dense":
            return Problem("dense", a, batch=2)
        definite = matrix("uniform", self.n, dtype=self.dtype) + 2 * self.n * np.eye(
            self.n, dtype=self.dtype
        )
        pair = (a, definite) if self.solver == "pencil" else (definite, a)
        return Problem(self.solver, *pair, batch=2)

    def score(self) -> float:
        """The worst error over its bound: above 1 is a failure."""
        stages = routes_of("cuda")[self.route].stages
        return max(max(judge(self.problem(x), stages).values(), default=0) for x in FAMILIES)


CASES = [
    *(Case(STOCK, 8, dtype) for dtype in ("float32", "float64", "complex64", "complex128")),
    Case(STOCK, 40, "float32"),
    Case(STOCK, 200, "float32"),
    Case(STOCK, 100, "float32", "band"),
    Case(STOCK, 100, "float32", "pencil"),
    Case(STOCK, 100, "float32", "posv"),
    Case("full batch", 400, "float32"),
    Case("full, no clusters", 400, "float32"),
    Case("staged merges", 200, "float32"),
    Case("tiles", 100, "float64"),
    Case("blocked reflectors", 200, "float32"),
    Case("formed Q", 100, "complex64"),
    Case("no clusters", 200, "float32"),
    Case("panels", 100, "complex64"),
    Case("two stages", 200, "float64"),
    Case("split products", 200, "float32"),
]
