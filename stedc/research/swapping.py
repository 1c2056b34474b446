"""Tools for experiments with stages: run one on the host, or watch them all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from stedc.arrays import device_of, is_array, map_arrays, move, real_dtype
from stedc.records import Array, Reduction
from stedc.research.contracts import Applied
from stedc.stages import DECLARED, Stages

Stage: TypeAlias = Callable[..., Any]
Callback: TypeAlias = Callable[[str, tuple, Any], object]


def on_host(stage: Stage) -> Stage:
    """A stage for either device, from one that takes and returns NumPy arrays.

    In a GPU run its inputs are copied to the host, which waits for the GPU, and its results are
    copied back. So are those of a returned reduction's `q.apply`. On the CPU nothing moves. On
    both, results become C-contiguous, with int32 integers and the precision of the inputs.
    """
    if not callable(stage):
        raise TypeError(f"on_host takes a stage, which is a function, got {stage!r}")

    def hosted(*inputs: Any) -> Any:
        first = next(_arrays(inputs))  # of every stage, this one is real or complex
        device, real = device_of(first), real_dtype(first.dtype)
        output = stage(*map_arrays(lambda x: move(x, "cpu"), inputs))
        output = map_arrays(lambda x: move(_conforming(x, real), device), output)
        return wrap_back_transform(output, on_host)

    return hosted


def watch(stages: Stages, callback: Callback) -> Stages:
    """`stages`, calling `callback(name, inputs, output)` after each of them.

    `name` is a field of `Stages`, or "back_transform" for a reduction's `q.apply`. `inputs` is the
    tuple of arguments. The callback may keep any array, but must not change it: a stage that would
    overwrite an input works on a copy. Nothing here waits for the GPU.
    """
    if not callable(callback):
        raise TypeError(f"callback must be a function of (name, inputs, output), got {callback!r}")

    def watched(name: str, stage: Stage) -> Stage:
        declared = DECLARED.get(name)  # the back-transformation has no field, and overwrites
        overwrites, flags = (True, 0) if declared is None else declared[1:]

        def call(first: Any, *rest: Any) -> Any:
            own = map_arrays(lambda x: x.copy(), first) if overwrites else first
            output = stage(own, *rest[: len(rest) - flags], *[False] * flags)
            callback(name, (first, *rest), output)
            return wrap_back_transform(output, partial(watched, "back_transform"))

        return call

    swaps: dict[str, Any] = {name: watched(name, getattr(stages, name)) for name in DECLARED}
    return replace(stages, trusted=None, **swaps)


def _arrays(value: Any) -> Iterator[Array]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from _arrays(part)
    elif is_array(value):
        yield value


def _conforming(x: Array, real: np.dtype) -> Array:
    kinds = {"f": real, "c": np.dtype(real.char.upper())} | dict.fromkeys("biu", np.dtype(np.int32))
    return x.astype(kinds.get(x.dtype.kind, x.dtype), order="C", copy=False)


def wrap_back_transform(output: Any, wrap: Callable[[Stage], Stage]) -> Any:
    """`output`, with its back-transformation wrapped if it has one."""
    if isinstance(output, Reduction) and output.q is not None:
        return output._replace(q=Applied(wrap(output.q.apply)))
    return output
