"""A Dask graph, written as calls."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from stedc.arrays import map_arrays
from stedc.records import Array

try:
    import dask.array as da
    from dask.array.utils import meta_from_array
    from dask.base import tokenize
    from dask.highlevelgraph import HighLevelGraph
    from dask.task_spec import Alias, List, Task, TaskRef
except ImportError as error:
    raise ImportError("Dask arrays need a recent Dask: install stedc's extra `dask`") from error

Chunks = tuple[tuple[int, ...], ...]
Ref: TypeAlias = TaskRef  # stands for the result of a task


class Graph:
    """The tasks of one solve. None may change its arguments, since Dask may run it again."""

    def __init__(self, inputs: list[da.Array], options: object) -> None:
        self._inputs, self._token = inputs, tokenize(inputs, options)
        self._tasks: dict[Any, Task] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Ref:
        """Add a task. A `Ref` among the arguments, or in a list among them, becomes its value."""
        key = (f"{function.__name__.strip('_')}-{self._token}", len(self._tasks))
        given = (List(*x) if isinstance(x, list) else x for x in arguments)
        self._tasks[key] = Task(key, _run, function, *given)
        return TaskRef(key)

    def array(self, name: str, blocks: list[Ref], chunks: Chunks, dtype: Any) -> da.Array:
        """The array of these blocks, which come in C order and live where the first input does."""
        layer, name = f"solve-{self._token}", f"{name}-{self._token}"
        keys = [(name, *index) for index in np.ndindex(*map(len, chunks))]
        aliases = {key: Alias(key, block.key) for key, block in zip(keys, blocks, strict=True)}
        solve = HighLevelGraph.from_collections(layer, self._tasks, self._inputs)
        graph = HighLevelGraph(
            {**solve.layers, name: aliases}, {**solve.dependencies, name: {layer}}
        )
        meta = np.empty_like(meta_from_array(self._inputs[0]), dtype, shape=(0,) * len(chunks))
        return da.Array(graph, name, chunks, meta=meta)


@np.errstate(under="ignore")
def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map_arrays(_aligned, arguments, in_q=True))


def _aligned(x: Array) -> Array:
    """An array from another worker may start at any byte, and NumPy's products then round
    differently. The result must not depend on where tasks ran."""
    return x.copy(order="K") if isinstance(x, np.ndarray) and not x.flags.aligned else x


def block(x: da.Array, *index: int) -> Ref:
    return TaskRef((x.name, *index))
