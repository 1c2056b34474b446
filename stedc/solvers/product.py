"""a @ b on the GPU, at a precision that no setting of CuPy, torch or cuBLAS lowers."""

from collections.abc import Sequence
from typing import NamedTuple

from stedc.calculus.algebra import adjoint
from stedc.kernels.launch import queue
from stedc.operation import Arrays, Call, Derivatives, Operand, Operation, Point, Spec
from stedc.records import Array


class Multiplied(NamedTuple):
    product: Array


def _multiply(a: Array, b: Array, *_: object) -> Multiplied:
    out = queue.empty((*a.shape[:2], b.shape[2]), a.dtype)
    queue.gemm(a, b, out)
    return Multiplied(out)


def _tangents(at: Point, changes: Arrays) -> Arrays:
    pairs = (changes[0], at.operands[1]), (at.operands[0], changes[1])
    return [sum(at.algebra.product(a, b) for a, b in pairs if a is not None and b is not None)]


def _gradients(at: Point, grads: Arrays, needed: Sequence[bool]) -> Arrays:
    pairs = (grads[0], adjoint(at.operands[1])), (adjoint(at.operands[0]), grads[0])
    return [
        at.algebra.product(*x) if wanted else None for x, wanted in zip(pairs, needed, strict=True)
    ]


class NoOptions(NamedTuple):
    pass


PRODUCT = Call(
    Operation(
        "product",
        (Operand("a", 2, strides="packed"), Operand("b", 2, strides="packed")),
        NoOptions,
        lambda _, a, b: Multiplied(Spec((a.shape[-2], b.shape[-1]), a.dtype)),
        _multiply,
        derivatives=Derivatives(_tangents, _gradients, keeps=("a", "b")),
    ),
    NoOptions(),
    device="cuda",
)
