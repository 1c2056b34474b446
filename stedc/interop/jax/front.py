"""The adapter of JAX.

Arrays with values on one device pass through DLPack, and all others through a callback. Where
results have no values yet a failure cannot raise, and is NaN.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from stedc.arrays import map_arrays
from stedc.calculus.algebra import Algebra
from stedc.interop import dlpack, native
from stedc.interop.jax import callback
from stedc.interop.jax.derivatives import tangents
from stedc.interop.libraries import check_one_device, check_together
from stedc.operation import Arrays, Call, Point, layout_of
from stedc.records import Array

xp = jnp


def has_values(x: Array) -> bool:
    return not isinstance(x, jax.core.Tracer)


def solve(call: Call, operands: Arrays) -> Any:
    given = [x for x in operands if isinstance(x, jax.Array)]
    check_together(given[0], operands)
    operation, call, layout = call.operation, call._replace(overwrite=()), layout_of(call, operands)
    pairs = zip(operands, layout.operands, strict=True)
    own = [spec and jnp.asarray(x, jax.dtypes.canonicalize_dtype(spec.dtype)) for x, spec in pairs]
    arrays = [x for x in own if x is not None]
    if operation.formula and not operation.derivatives:
        return operation.formula(ALGEBRA, call, *own)
    if operation.pipeline and all(has_values(x) and len(x.devices()) == 1 for x in arrays):
        check_one_device([x.device for x in given])
        return _on_views(call, own, given[0])
    if call.check_finite and all(map(has_values, arrays)):
        native.require_finite(call, own, xp=jnp)
    # Every operand gets all batch axes, so that vmap can put one more in front of them.
    pairs = zip(own, operation.operands, strict=True)
    own = [x if x is None else x[(None,) * (len(layout.batch) + y.rank - x.ndim)] for x, y in pairs]
    results = _solve_traced(call._replace(raises=False, check_finite=False), own)
    if call.raises and has_values(results.info):
        call.check(results)
    return results


def _on_views(call: Call, operands: Arrays, like: Array) -> Any:
    def restore(x: Array) -> Array:  # DLPack cannot tell one of JAX's CPU devices from another
        result = dlpack.restore(like, x)
        moved = has_values(result) and result.device != like.device
        return jax.device_put(result, like.device) if moved else result

    with dlpack.ordered(like):
        views = [x if x is None else dlpack.view(jax.device_put(x, like.device)) for x in operands]
        return map_arrays(restore, native.solve(call, views))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve_traced(call: Call, operands: Arrays) -> Any:
    if call.operation.formula:
        return call.operation.formula(ALGEBRA, call, *operands)
    return callback.solve(call, operands)


@partial(_solve_traced.defjvp, symbolic_zeros=True)
def _with_tangents(call: Call, primals: tuple, changes: tuple) -> tuple[Any, Any]:
    if (rules := call.operation.derivatives) is None:
        raise TypeError(f"{call.operation.name} has no derivatives: use jax.lax.stop_gradient")
    whole = call._replace(options=rules.complete(call.options))
    results = _solve_traced(whole, *primals)
    moved = [None if isinstance(x, SymbolicZero) else x for x in changes[0]]
    found = tangents(Point(ALGEBRA, whole, primals[0], results, again=True), moved)
    return rules.cut(results, call.options), rules.cut(found, call.options)


def _unless_differentiated(plain: Callable, general: Callable, x: Array) -> Any:
    """A traced x does not show whether it will be differentiated, so JAX chooses when it knows."""
    either = jax.custom_jvp(plain)
    either.defjvp(partial(jax.jvp, general))
    return plain(x) if has_values(x) else either(x)


ALGEBRA = Algebra(
    xp=jnp,
    solve=solve,
    widen=lambda x: x,  # double precision may be switched off, so products ask for full precision
    multiply=partial(jnp.matmul, precision="highest"),
    has_values=has_values,
    is_differentiated=lambda *arrays: not all(map(has_values, arrays)),
    unless_differentiated=_unless_differentiated,
    constant=jax.lax.stop_gradient,
    inverse=jnp.linalg.inv,
    diagonal_matrix=lambda x: jnp.where(jnp.eye(x.shape[-1], dtype=bool), x[..., None], 0),
    linearized=lambda f, x: lambda t: jax.jvp(f, (x,), (t,))[1],
)
