"""A pipeline inside a JAX computation, on XLA's own buffers and stream."""

import sys
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from stedc.gpu import runtime
from stedc.interop import native
from stedc.operation import Arrays, Call, layout_of

_DLPACK_CPU = 1


@partial(jax.jit, static_argnums=0)
def solve(call: Call, operands: Arrays) -> Any:
    layout = layout_of(call, operands)
    if layout.is_empty:
        return layout.each_result(jnp.zeros)
    shapes = layout.each_result(jax.ShapeDtypeStruct)
    found = buffer_callback(partial(_run, call), shapes, vmap_method="expand_dims")(*operands)
    return jax.tree.map(partial(varying_as, operands), found)


def varying_as(arrays: Arrays, x: Any) -> Any:
    """Under shard_map, x varies between devices once it has met values that do. XLA folds this."""
    return jnp.where(sum(jnp.zeros_like(y, bool, shape=()) for y in arrays if y is not None), 0, x)


def _run(call: Call, context: Any, results: Any, *operands: Any) -> None:
    kind, ordinal = operands[0].__dlpack_device__()
    with nullcontext() if kind == _DLPACK_CPU else runtime().on_stream(ordinal, context.stream):
        xp = np if kind == _DLPACK_CPU else sys.modules["cupy"]
        found = native.solve(call, [x if x is None else xp.asarray(x) for x in operands])
        for buffer, x in zip(results, found, strict=True):
            if buffer is not None:
                xp.copyto(xp.asarray(buffer), x)
