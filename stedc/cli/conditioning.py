"""How near a pencil's B is to singular, and what the user can do about it."""

from typing import NamedTuple

import numpy as np

from stedc.arrays import move, namespace
from stedc.cli.problems import Pencil
from stedc.constants import MASSLESS
from stedc.drivers import factor, syevd, sygvd
from stedc.records import Array

MASSLESS_ADVICE = (
    "--sigma S solves for freedoms with little or no mass, where S is a number below the lowest "
    "eigenvalue, such as 0 for a structure that is held"
)


class Conditioning(NamedTuple):
    """Of each B, or of the directions that `--rcond` or `--sigma` keeps of it."""

    condition: np.ndarray  # (...); infinite if an eigenvalue is not positive
    indefinite: np.ndarray  # (...): by more than the suggested `--rcond` would drop
    projector: Array | None  # (..., n, n) onto what `--rcond` keeps, if its pairs are to be checked
    advice: str | None  # None if B is far from singular, or the user has given `--sigma`


def conditioning(
    problem: Pencil, rank: np.ndarray | None, vectors: bool, device: str
) -> Conditioning:
    n, rcond = problem.shape[-1], suggested_rcond(problem.dtype)
    w, q, _ = syevd(problem.b, vectors=vectors and problem.rcond is not None, device=device)
    w = move(w, "cpu").astype(float)
    kept = np.arange(n) >= (0 if rank is None else n - rank[..., None])
    smallest, largest = np.where(kept, w, np.inf).min(axis=-1), w[..., -1]
    with np.errstate(all="ignore"):
        condition = np.where(smallest > 0, largest / smallest, np.inf)
    indefinite = (largest <= 0) | (w[..., 0] < -rcond * largest)
    if q is not None:
        q = q * namespace(q).asarray(kept[..., None, :])
    needs_advice = problem.sigma is None and (condition * rcond > 1).any()
    return Conditioning(
        condition,
        indefinite,
        None if q is None else q @ q.conj().swapaxes(-1, -2),
        _advice(problem, device) if needs_advice else None,
    )


def _advice(problem: Pencil, device: str) -> str:
    """Only a trial shows whether B's weak directions are dependent or massless."""
    rcond = suggested_rcond(problem.dtype)
    basis = factor(problem.b, rcond=rcond, device=device)
    if (sygvd(problem.a, basis, vectors=False, device=device).info == MASSLESS).any():
        return MASSLESS_ADVICE
    return f"--rcond {rcond:.0e} drops its nearly dependent directions"


def suggested_rcond(dtype: np.dtype) -> float:
    """About √eps: a condition beyond its inverse may cost over half of the digits."""
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-8


def condition_text(condition: float, dtype: np.dtype) -> str:
    """B's smallest eigenvalue is known only to eps times its largest."""
    known = 1 / float(np.finfo(dtype).eps)
    return f"{condition:.2g}" if condition < known else f"over {known:.2g}"
