"""An operation's two rules as one linear primitive: `tangents`, whose transpose is `gradients`.

JAX would transpose the rule of forward mode by itself. But only a rule of reverse mode sees which
results the loss uses, and that decides whether a derivative exists at a repeated eigenvalue.
"""

from itertools import zip_longest
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from stedc.calculus.algebra import Algebra
from stedc.interop.jax.callback import varying_as
from stedc.operation import Arrays, Call, Point


class _Rules(NamedTuple):
    """The primitive's arguments are the leaves of (operands, results, the operands' tangents)."""

    algebra: Algebra
    call: Call
    tree: Any

    def unpacked(self, leaves: Any) -> tuple[Point, Arrays]:
        operands, results, changes = jax.tree.unflatten(self.tree, leaves)
        return Point(self.algebra, self.call, operands, results, again=True), changes


def tangents(at: Point, changes: Arrays) -> Any:
    """The record of the results' tangents."""
    leaves, tree = jax.tree.flatten((at.operands, at.results, changes))
    leaves = [varying_as(at.results, x) for x in leaves]
    found = iter(_LINEAR.bind(*leaves, rules=_Rules(at.algebra, at.call, tree)))

    def own(x: Any) -> Any:
        return next(found) if _is_inexact(x) else SymbolicZero(jax.typeof(x).to_tangent_aval())

    return jax.tree.map(own, at.results)


def _is_inexact(x: Any) -> bool:
    return x is not None and jnp.issubdtype(x.dtype, jnp.inexact)


def _forward(*leaves: Any, rules: Any) -> list[Any]:
    at, changes = rules.unpacked(leaves)
    pairs = zip_longest(at.results, at.call.operation.derivatives.tangents(at, changes))
    return [
        jnp.zeros_like(x) if dx is None else jnp.broadcast_to(dx, x.shape).astype(x.dtype)
        for x, dx in pairs
        if _is_inexact(x)
    ]


def _backward(cotangents: list[Any], *leaves: Any, rules: Any) -> list[Any]:
    """JAX's cotangents are the conjugates of torch's gradients."""
    (at, changes), given = rules.unpacked(leaves), iter(cotangents)
    grads = [next(given) if _is_inexact(x) else None for x in at.results]
    grads = [None if x is None or type(x) is ad.Zero else x.conj() for x in grads]
    needed, found = list(map(ad.is_undefined_primal, changes)), []
    if any(x is not None for x in grads):
        found = at.call.operation.derivatives.gradients(at, grads, needed)
    triples = zip_longest(at.operands, changes, found)
    own = [
        _summed(grad, x) if ad.is_undefined_primal(dx) else None
        for x, dx, grad in triples
        if dx is not None
    ]
    return [None] * (len(leaves) - len(own)) + own


def _summed(grad: Any, x: Any) -> Any:
    """Over the axes along which x was broadcast."""
    if grad is None:
        return None
    axes = [axis for axis in range(-x.ndim, 0) if x.shape[axis] != grad.shape[axis]]
    return grad.conj().sum(axes, keepdims=True).astype(x.dtype)


def _differentiated(leaves: Any, changes: Any, rules: Any) -> tuple[Any, Any]:
    """A higher derivative is that of the formulas themselves."""
    moving = [i for i, x in enumerate(changes) if type(x) is not ad.Zero]

    def forward(*moved: Any) -> list[Any]:
        replaced = dict(enumerate(leaves)) | dict(zip(moving, moved, strict=True))
        return _forward(*replaced.values(), rules=rules)

    _, found = jax.jvp(forward, [leaves[i] for i in moving], [changes[i] for i in moving])
    return _LINEAR.bind(*leaves, rules=rules), found


def _mapped(leaves: Any, axes: Any, rules: Any) -> tuple[Any, list[int]]:
    size = next(x.shape[axis] for x, axis in zip(leaves, axes, strict=True) if axis is not None)
    fronted = (batching.bdim_at_front(x, axis, size) for x, axis in zip(leaves, axes, strict=True))
    found = _LINEAR.bind(*fronted, rules=rules)
    return found, [0] * len(found)


def _shapes(*leaves: Any, rules: Any) -> list[Any]:
    return [x.to_tangent_aval() for x in rules.unpacked(leaves)[0].results if _is_inexact(x)]


_LINEAR = Primitive("stedc_tangents")
_LINEAR.multiple_results = True
_LINEAR.def_impl(jax.jit(_forward, static_argnames="rules"))
_LINEAR.def_abstract_eval(_shapes)
ad.primitive_jvps[_LINEAR], ad.primitive_transposes[_LINEAR] = _differentiated, _backward
batching.primitive_batchers[_LINEAR] = _mapped
mlir.register_lowering(_LINEAR, mlir.lower_fun(_forward, multiple_results=True))
