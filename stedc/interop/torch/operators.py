"""Any operation as one of two torch operators: stedc::solve, and stedc::solve_and_wait.

`torch.library.custom_op` has no forward mode. The `jvp` of an `autograd.Function` is invisible to
an outer forward mode and to the compiler, which both then take it for zero. So each operator here
has a kernel of its own for the dispatch key Autograd, which every level of `torch.func` passes.

An operator takes only tensors, text and numbers. So a call is written as a Python literal, with its
numbers apart, where the compiler can keep integers symbolic.
"""

from ast import literal_eval
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from stedc.calculus.algebra import Algebra
from stedc.interop.torch import modes, plain
from stedc.interop.torch.derivatives import differentiate
from stedc.operation import OPERATIONS, Arrays, Call, layout_of

_SCHEMA = "(Tensor[] operands, str call, SymInt[] integers, float[] reals) -> Tensor[]"
_WAITING = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []  # 2.8


class Operators:
    def __init__(self, algebra: Algebra) -> None:
        self._algebra, self._library = algebra, torch.library.Library("stedc", "DEF")
        for name, tags in ("solve", []), ("solve_and_wait", _WAITING):
            library = self._library
            operator = getattr(torch.ops.stedc, library.define(name + _SCHEMA, tags=tags)).default
            library.impl(name, _kernel(self.run), "CompositeExplicitAutograd")
            library.impl(name, _kernel(self._autograd), "Autograd")
            torch.library.register_fake(operator, _kernel(_shapes), lib=library)
            torch.library.register_vmap(operator, modes.uncompiled(_mapped), lib=library)

    def solve(self, call: Call, operands: Arrays, like: Any) -> Any:
        """For operands in their solving dtypes. `like` has None where the results have."""
        if call.stages is not None:
            return self._solve_untraced(call, operands)
        return _through_operator(call, operands, like)

    @modes.uncompiled
    def _solve_untraced(self, call: Call, operands: Arrays) -> Any:
        if not modes.is_eager(*operands):
            raise TypeError("a call with stages cannot be mapped or traced by torch")
        return self._algebra.solve(call, operands)

    def run(self, call: Call, operands: Arrays) -> Any:
        """On real tensors, without derivatives."""
        if call.operation.pipeline:
            return plain.solve(call, operands)
        results = call.operation.formula(self._algebra, call, *operands)
        if call.raises:
            call.check(results)
        return results._make([x.contiguous() for x in results])

    def _autograd(self, call: Call, operands: Arrays) -> Any:
        def below(call: Call, operands: Arrays) -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return _through_operator(call, operands, layout_of(call, operands, False).results)

        if not modes.wants_derivatives(*operands):
            return below(call, operands)
        record = type(layout_of(call, operands, False).results)
        return differentiate(self._algebra, below, call, operands, record)


def _through_operator(call: Call, operands: Arrays, like: Any) -> Any:
    integers: list[int] = []
    reals: list[float] = []
    flags = call.device, call.raises, call.check_finite, call.as_scipy
    present = tuple([x is not None for x in operands])
    text = _written((call.operation.name, present, flags, call.options), integers, reals)
    waits = call.raises or call.check_finite or call.operation.waits
    operator = torch.ops.stedc.solve_and_wait if waits else torch.ops.stedc.solve
    found = list(operator([x for x in operands if x is not None], text, integers, reals))
    return type(like)(*[None if x is None else found.pop(0) for x in like])


def _written(x: Any, integers: list[int], reals: list[float]) -> str:
    if isinstance(x, tuple):
        return "(" + "".join([_written(part, integers, reals) + "," for part in x]) + ")"
    if x is None or isinstance(x, (bool, str)):
        return repr(x)
    (reals if isinstance(x, float) else integers).append(x)
    return "0.0" if isinstance(x, float) else "0"


def _filled(x: Any, integers: Iterator[int], reals: Iterator[float]) -> Any:
    if isinstance(x, tuple):
        return tuple(_filled(part, integers, reals) for part in x)
    return next(integers) if type(x) is int else next(reals) if type(x) is float else x


def _read(given: list[Any], text: str, integers: list, reals: list) -> tuple[Call, list[Any]]:
    name, present, flags, options = _filled(literal_eval(text), iter(integers), iter(reals))
    (device, raises, *rest), operation, each = flags, OPERATIONS[name], iter(given)
    call = Call(operation, operation.options(*options), None, device, raises, (), *rest)
    return call, [next(each) if is_there else None for is_there in present]


def _kernel(solve: Callable[[Call, Arrays], Any]) -> Callable[..., list[Tensor]]:
    return modes.uncompiled(
        lambda *given: [x.contiguous() for x in solve(*_read(*given)) if x is not None]
    )


def _shapes(call: Call, operands: Arrays) -> Any:
    def empty(shape: tuple[int, ...], dtype: str) -> Tensor:
        return operands[0].new_empty(shape, dtype=getattr(torch, dtype))

    return layout_of(call, operands, False).each_result(empty)


def _mapped(info: Any, axes: tuple, given: list[Tensor], *written: Any) -> tuple[list, list[int]]:
    """The mapped axis becomes the first batch axis, and broadcasts where an operand lacks it."""
    pairs = zip(given, axes[0], strict=True)
    call, operands = _read([x[None] if i is None else x.movedim(i, 0) for x, i in pairs], *written)
    own = [(x, y.rank) for x, y in zip(operands, call.operation.operands, strict=True)]
    batch = max(x.ndim - rank for x, rank in own if x is not None)
    operands = [
        x if x is None else x[(slice(None), *[None] * (batch - x.ndim + rank))] for x, rank in own
    ]
    results = _through_operator(call, operands, layout_of(call, operands, False).results)
    found = [x for x in results if x is not None]
    return found, [0] * len(found)
