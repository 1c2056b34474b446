"""Tools for experiments with stages: run one on the host, or watch them all."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from stedc.arrays import device_of, find_all, map_arrays, move, real_dtype
from stedc.records import Array
from stedc.stages import DECLARED, Stages
from stedc.stages.contracts import Stage, wrap_back_transform
from stedc.stages.precision import InPrecision

Callback: TypeAlias = Callable[[str, tuple, Any], object]


def on_host(stage: Stage) -> Stage:
    """A stage for either device, from one that takes and returns NumPy arrays.

    In a GPU run its inputs are copied to the host, which waits for the GPU, and its results are
    copied back. So are those of a returned reduction's `q.apply`. On the CPU nothing moves. On
    both, results become C-contiguous, with int32 integers and the precision of the inputs.
    """
    if not callable(stage):
        raise TypeError(f"on_host takes a stage, which is a function, got {stage!r}")
    if isinstance(stage, InPrecision):  # which must stay where a set can see it
        return replace(stage, function=on_host(stage.function))

    def hosted(*inputs: Any) -> Any:
        first = next(find_all(inputs))  # of every stage, this one is real or complex
        device, real = device_of(first), real_dtype(first.dtype)
        output = stage(*map_arrays(lambda x: move(x, "cpu"), inputs))
        output = map_arrays(lambda x: move(_conforming(x, real), device), output)
        return wrap_back_transform(output, on_host)

    return hosted


def watch(stages: Stages, callback: Callback) -> Stages:
    """`stages`, calling `callback(name, inputs, output)` after each of them.

    `name` is a field of `Stages`, or "back_transform" for a reduction's `q.apply`. `inputs` is the
    tuple of arguments. The callback may keep any array, but must not change it: a stage that would
    overwrite an input works on a copy. Nothing here waits for the GPU. "tree" is seen only where it
    was swapped; otherwise its parts are.
    """
    if not callable(callback):
        raise TypeError(f"callback must be a function of (name, inputs, output), got {callback!r}")

    def watched(name: str, stage: Stage) -> Stage:
        # "back_transform" and "tree" have no declaration, and may overwrite all their arrays.
        overwritten, flags = DECLARED[name][1:] if name in DECLARED else (2, 0)

        def call(*inputs: Any) -> Any:
            own = map_arrays(lambda x: x.copy(), inputs[:overwritten])
            output = stage(*own, *inputs[overwritten : len(inputs) - flags], *[False] * flags)
            callback(name, inputs, output)
            return output

        return call

    return wrap_every_stage(stages, watched)


def wrap_every_stage(stages: Stages, wrap: Callable[[str, Stage], Stage]) -> Stages:
    """With `wrap(name, stage)` in place of each stage that can run, "back_transform" included."""

    def wrapped(name: str, stage: Stage) -> Stage:
        outer, wrap_q = wrap(name, stage), partial(wrap, "back_transform")
        return lambda *inputs: wrap_back_transform(outer(*inputs), wrap_q)

    names = [*DECLARED, "tree"] if stages.has_own_tree else DECLARED
    swaps: dict[str, Any] = {name: wrapped(name, getattr(stages, name)) for name in names}
    return replace(stages, trusted=None, **swaps)


def _conforming(x: Array, real: np.dtype) -> Array:
    kinds = {"f": real, "c": np.dtype(real.char.upper())} | dict.fromkeys("biu", np.dtype(np.int32))
    return x.astype(kinds.get(x.dtype.kind, x.dtype), order="C", copy=False)
