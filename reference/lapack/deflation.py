"""What LAPACK deflates: its rule as a stage, and the merges of the tree that it builds itself."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stedc.constants import PADDING, QL_UP_TO
from stedc.records import Array, Deflation, RankOne, Secular
from stedc.reference.lapack.dense import sorted_halves
from stedc.reference.lapack.fortran import call


class OwnMerge(NamedTuple):
    rows: int
    deflated: int


class _Kept(NamedTuple):
    """What laed2 leaves of one merge."""

    poles: Array  # of the survivors, ascending
    z: Array  # of the survivors, with either sign
    values: Array  # the deflated eigenvalues
    vectors: Array  # their eigenvectors, as rows


def deflate(update: RankOne) -> Deflation:
    """laed2 on each merge. It neglects what is small beside the norm of a matrix scaled to 1."""
    merges = [_deflate_one(*one) for one in zip(*update[:4], strict=True)]
    poles, z, rho, count, *others = (np.stack(x) for x in zip(*merges, strict=True))
    return Deflation(Secular(poles, z, rho, count), *others)


def own_merges(d: Array, e: Array) -> list[OwnMerge]:
    """The merges that stedc makes on d (n,) and e (n - 1,), by following it call for call.

    It splits the matrix where e is negligible, and merges nothing in a block of up to 25 rows.
    """
    unit, roots = np.finfo(d.dtype).eps / 2, np.sqrt(abs(d))
    ends = [0, *np.flatnonzero(abs(e) <= unit * roots[:-1] * roots[1:]) + 1, len(d)]
    merges: list[OwnMerge] = []
    for start, stop in pairwise(ends):
        if stop - start > QL_UP_TO:
            merges += own_tree(d[start:stop], e[start : stop - 1])[1]
    return merges


def share_deflated(merges: list[OwnMerge]) -> float:
    return sum(x.deflated for x in merges) / sum(x.rows for x in merges)


def own_tree(d: Array, e: Array) -> tuple[Array, list[OwnMerge]]:
    """The eigenvalues of an unreduced block as laed0 finds them, and its merges."""
    size = max(abs(d).max(), abs(e).max())
    w, e = d * (1 / size), e * (1 / size)
    sizes = [len(d)]
    while sizes[-1] > QL_UP_TO:
        sizes = [part for rows in sizes for part in (rows // 2, rows - rows // 2)]
    ends = np.cumsum([0, *sizes])
    w[ends[1:-1] - 1] -= abs(e[ends[1:-1] - 1])
    w[ends[1:-1]] -= abs(e[ends[1:-1] - 1])
    columns, order, merges = np.zeros((len(d), len(d)), d.dtype), np.empty(len(d), np.int32), []
    for start, stop in pairwise(ends):
        own, n = slice(start, stop), stop - start
        leaf, work = np.empty((n, n), d.dtype), np.empty(2 * n, d.dtype)
        call("steqr", d.dtype, b"I", n, w[own], e[own].copy(), leaf, n, work)
        columns[own, own], order[own] = leaf, np.arange(1, n + 1)
    while len(ends) > 2:
        for start, middle, stop in zip(ends[:-1:2], ends[1::2], ends[2::2], strict=True):
            own = slice(start, stop)
            block = columns[own, own].copy()
            merges.append(_merge(w[own], block, order[own], e[middle - 1]))
            columns[own, own] = block
        ends = ends[::2]
    return w[order - 1] * size, merges


def _merge(w: Array, columns: Array, order: Array, rho: Array) -> OwnMerge:
    """laed1 in place. It does not tell what deflates, so laed2 is first asked the same question."""
    n, half = len(w), len(w) // 2
    z = np.concatenate([columns[:half, half - 1], columns[half:, half]])
    deflated = len(_laed2(w, columns, order, rho, z).values)
    work = np.empty(n * (n + 4), w.dtype), np.empty(4 * n, np.int32)
    call("laed1", w.dtype, n, w, columns, n, order, np.array(rho), half, *work)
    return OwnMerge(n, deflated)


def _laed2(w: Array, columns: Array, order: Array, rho: Array, z: Array) -> _Kept:
    """On copies of its arguments."""
    n, count = len(w), np.zeros(1, np.int32)
    w, columns, (poles, lengths) = w.copy(), columns.copy(), np.empty((2, n), w.dtype)
    work = np.empty(2 * n * n, w.dtype), *np.empty((4, n + 4), np.int32)
    problem = w, columns, n, order.copy(), np.array(rho), z.copy()
    call("laed2", w.dtype, count, n, n // 2, *problem, poles, lengths, *work)
    return _Kept(poles[: count[0]], lengths[: count[0]], w[count[0] :], columns[count[0] :])


def _deflate_one(poles: Array, z: Array, rho: Array, ends: Array) -> tuple[Array, ...]:
    """The fields of one merge's `Secular` and `Deflation`, read off laed2's rotated identity."""
    n, padding = len(z), poles > PADDING - 0.5
    # The padding's poles would raise laed2's threshold. It divides z by √2 and doubles rho.
    unpadded = np.where(padding, poles[~padding].max(initial=-PADDING), poles)
    kept = _laed2(unpadded, np.eye(n, dtype=z.dtype), sorted_halves(n), rho / 2, z * 2**0.5)
    count, entries = len(kept.poles), kept.vectors != 0
    # A deflated vector ends at its own position, and has other entries only after a rotation.
    at, rotated = n - 1 - entries[:, ::-1].argmax(axis=1), entries.sum(axis=1) > 1
    deflated = np.where(rotated, kept.values, poles[at])
    ascending, heads = np.argsort(deflated, kind="stable"), np.setdiff1d(np.arange(n), at)
    position = np.concatenate([heads, at[ascending]]).astype(np.int32)

    survivor = (np.searchsorted(heads, np.arange(n), side="right") - 1).astype(np.int32)
    survivor[at[~rotated]] = -1
    gathered, ends = np.zeros_like(z), ends.copy()
    for head, chain in _chains(survivor):
        length, ends[:, head] = abs(z[head]), ends[:, head] * np.sign(z[head])
        for p in chain:
            gathered[p], length = length, np.hypot(length, z[p])
            c, s = z[p] / length, gathered[p] / length
            ends[:, [head, p]] = ends[:, [head, p]] @ np.array([[s, c], [c, -s]])

    scale = np.ldexp(z.dtype.type(1), np.frexp(abs(kept.poles).max(initial=rho))[1])
    equation = *(np.pad(x, (0, n - count)) for x in (kept.poles / scale, abs(kept.z))), rho / scale
    values = np.concatenate([kept.poles, deflated[ascending]])
    return (
        *equation,
        np.int32(count),
        scale,
        values,
        ends[:, position],
        position,
        survivor,
        gathered,
    )


def _chains(survivor: Array) -> Iterator[tuple[int, Array]]:
    """The first position of each survivor's chain, and the others."""
    coupled = np.flatnonzero(survivor >= 0)
    for chain in np.split(coupled, np.flatnonzero(np.diff(survivor[coupled])) + 1):
        if len(chain):
            yield chain[0], chain[1:]
