"""How near a pencil's B is to singular, and what the user can do about it."""

from typing import NamedTuple

import numpy as np

from stedc.api.drivers import syevd
from stedc.arrays import move, namespace
from stedc.cli.problems import Pencil
from stedc.records import Array


class Conditioning(NamedTuple):
    """Of each B, or of the directions that `--rcond` keeps of it."""

    condition: np.ndarray  # (...); infinite if an eigenvalue is not positive
    indefinite: np.ndarray  # (...): by more than the suggested `--rcond` would drop
    projector: Array | None  # (..., n, n) onto those directions, if their pairs are to be checked


def conditioning(
    problem: Pencil, rank: np.ndarray | None, vectors: bool, device: str
) -> Conditioning:
    n = problem.shape[-1]
    w, q, _ = syevd(problem.b, vectors=vectors and rank is not None, device=device)
    w = move(w, "cpu").astype(float)
    kept = np.arange(n) >= (0 if rank is None else n - rank[..., None])
    smallest, largest = np.where(kept, w, np.inf).min(axis=-1), w[..., -1]
    with np.errstate(all="ignore"):
        condition = np.where(smallest > 0, largest / smallest, np.inf)
    indefinite = (largest <= 0) | (w[..., 0] < -suggested_rcond(problem.dtype) * largest)
    if q is not None:
        q = q * namespace(q).asarray(kept[..., None, :])
    return Conditioning(condition, indefinite, None if q is None else q @ q.conj().swapaxes(-1, -2))


def suggested_rcond(dtype: np.dtype) -> float:
    """About √eps: a condition beyond its inverse may cost over half of the digits."""
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-8


def rcond_advice(dtype: np.dtype) -> str:
    return f"--rcond {suggested_rcond(dtype):.0e} drops its nearly dependent directions"


def condition_text(condition: float, dtype: np.dtype) -> str:
    """B's smallest eigenvalue is known only to eps times its largest."""
    known = 1 / float(np.finfo(dtype).eps)
    return f"{condition:.2g}" if condition < known else f"over {known:.2g}"
