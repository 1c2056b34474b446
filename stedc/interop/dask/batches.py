"""A batch in chunks of whole problems: one task a chunk, which is one call on NumPy or CuPy."""

from itertools import accumulate, product
from operator import getitem
from typing import Any

import numpy as np

from stedc.arrays import namespace
from stedc.interop import native
from stedc.interop.dask.graph import Graph, block, da, meta_from_array
from stedc.operation import Arrays, Call, Layout


def solve_chunks(call: Call, operands: Arrays, layout: Layout) -> Any:
    """The batch axes broadcast, so one B is never copied out to a batch."""
    ranks, axes = [x.rank for x in call.operation.operands], len(layout.batch)
    given = {i: x for i, x in enumerate(operands) if x is not None}
    labelled = []
    for i, x in given.items():
        core = [(i, axis) for axis in range(ranks[i])]
        labelled += [x, (*range(axes + ranks[i] - x.ndim, axes), *core)]
    chunks_by_axis, unified = da.unify_chunks(*labelled, warn=False)
    batch = [chunks_by_axis[axis] for axis in range(axes)]
    given = dict(zip(given, unified, strict=True))

    graph, solved, results = Graph(unified, call), [], layout.results
    corners = product(*(accumulate(sizes[:-1], initial=0) for sizes in batch))
    for index, corner in zip(np.ndindex(*map(len, batch)), corners, strict=True):
        chunks = [_block(given.get(i), rank, index) for i, rank in enumerate(ranks)]
        solved.append(graph.call(_solve_chunk, chunks, call, corner))
    if rehearse := call.operation.rehearse:
        xp, is_cut = namespace(meta_from_array(unified[0])), len(solved) > 1
        results = rehearse(call.options, xp, is_cut, *layout.operands)

    def gathered(i: int, name: str) -> da.Array:
        blocks, core = [graph.call(getitem, x, i) for x in solved], [(n,) for n in results[i].shape]
        return graph.array(name, blocks, (*batch, *core), results[i].dtype)

    return results._make(results[i] and gathered(i, name) for i, name in enumerate(results._fields))


def _block(x: da.Array | None, rank: int, index: tuple[int, ...]) -> Any:
    if x is None:
        return None
    counts = x.numblocks[: x.ndim - rank]
    own = zip(index[len(index) - len(counts) :], counts, strict=True)
    return block(x, *(i if count > 1 else 0 for i, count in own), *[0] * rank)


def _solve_chunk(chunks: Arrays, call: Call, corner: tuple[int, ...]) -> tuple:
    """`corner` is the index of the chunk's first matrix in the whole batch."""
    chunks = [x if x is None else namespace(x).asarray(x) for x in chunks]
    if call.check_finite:
        native.require_finite(call, chunks, corner)
    results = native.solve(call._replace(raises=False, check_finite=False), chunks)
    if call.raises:
        call.check(results, corner)
    return tuple(results)
