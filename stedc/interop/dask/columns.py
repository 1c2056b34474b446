"""Tasks from the band on: the chase, the tree's records, and each block of eigenvectors."""

from typing import NamedTuple

import numpy as np

from stedc import pipeline
from stedc.arrays import move, namespace
from stedc.interop.dask.steps import steps_of
from stedc.records import Array, Scaled, Unitary
from stedc.scaling.finish import orient
from stedc.status import raise_failure
from stedc.stock import stock_stages


class SolvedTree(NamedTuple):
    first: int  # the index of w[0] in the whole spectrum
    w: Array
    records: pipeline.TreeRecords | None


def chase(band: Array, most: int, vectors: bool, device: str) -> tuple[tuple, tuple, Array]:
    """Some sweeps: their (d, e), their Q with the rows that it acts on, and the band left."""
    n = band.shape[1]
    (d, e, q), rest = steps_of(device).chase(band, sweeps=min(most, n - 1), vectors=vectors)
    return (d, e), (n, q), rest


def solve_tree(
    diagonals: list[tuple[Array, Array]],
    exponent: int,
    wanted: range,
    vectors: bool,
    index: tuple[int, ...],
    device: str,
) -> SolvedTree:
    """Each chunk of d starts with the last entry of the one before."""
    stages, (ds, es) = stock_stages(device), zip(*diagonals, strict=True)
    xp = namespace(ds[0])
    d = xp.concatenate([ds[0], *(x[:, 1:] for x in ds[1:])], axis=1)
    e, columns = xp.concatenate(es, axis=1), slice(wanted.start, wanted.stop)
    scaled = Scaled(None, xp.full(1, exponent, np.int32), xp.zeros(1, np.int32))
    torn = stages.tear(d, e, stages.leaf_size)
    solved, records = pipeline.climb_keeping_records(torn, d.shape[1], columns, stages)
    w, _, info = stages.finish(solved, (scaled, torn))
    raise_failure(info.reshape((1,) * len(index)), index)
    return SolvedTree(wanted.start, w[0], records if vectors else None)


def eigenvalues(tree: SolvedTree, span: range, home: str) -> Array:
    return move(tree.w[span.start - tree.first : span.stop - tree.first], home)


def select(tree: SolvedTree, span: range, device: str) -> Array:
    """Those eigenvectors of the tridiagonal matrix."""
    assert tree.records is not None
    return tree.records.vectors(slice(span.start, span.stop), stock_stages(device))


def reflect(z: Array, group: tuple[int, Unitary], dtype: np.dtype) -> Array:
    rows, q = group
    z = z.astype(dtype, order="C")
    part = z[:, -rows:]
    if (reflected := q.apply(part)) is not part:
        part[...] = reflected
    return z


def deliver(z: Array, rows: Array, device: str, home: str) -> Array:
    return move(
        orient(stock_stages(device).restore_rows(z.copy(), move(rows[None], device)))[0], home
    )
