"""Ctrl-C or a failed allocation, at any point, leaves the input intact and the next call sound."""

import _thread
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import stedc
from stedc.arrays import move
from stedc.gpu import runtime
from stedc.kernels.launch import queue
from stedc.reference import matrix
from stedc.stock import stock_stages
from tests.support.checks import assert_same_bits
from tests.support.outcomes import assert_same_solution
from tests.support.routes import forget_programs

POINTS = 25
CALLS = {
    "syevd": lambda a, b, **options: stedc.syevd(a, **options),
    "sygvd": stedc.sygvd,
    "subset": lambda a, b, **options: stedc.syevd(a, subset_by_index=(2, 9), **options),
}
each_call = pytest.mark.parametrize("solve", CALLS.values(), ids=CALLS)


def operands(device):
    """Of an order that takes several launches."""
    n = 66 if device == "cuda" else 34
    a = matrix("gaussian", n)
    return [move(x, device) for x in (a, a @ a + np.eye(n))]


@contextmanager
def interrupted(at, only=lambda frame: True):
    """Raise KeyboardInterrupt at that one of the moments at which Python looks for signals.

    Those are the start of a function and the return from C. Yields the list of moments so far.
    """
    moments = []

    def look(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename != __file__ and only(frame):
            moments.append(frame.f_code.co_name)
            if len(moments) == at:
                raise KeyboardInterrupt

    sys.setprofile(look)
    try:
        yield moments
    finally:
        sys.setprofile(None)


def in_the_solver(frame):
    return frame.f_globals.get("__name__", "").startswith("stedc")


def check_interruptions(call, arrays, points, only):
    kept, expected = [x.copy() for x in arrays], call()
    forget_programs()
    with interrupted(None, only) as moments:
        call()
    assert moments
    for at in np.unique(np.linspace(1, len(moments), points, dtype=int)):
        forget_programs()
        # The traceback is kept, as a notebook keeps it, and with it every frame.
        with pytest.raises(KeyboardInterrupt) as _kept, interrupted(at, only):
            call()
        for x, y in zip(arrays, kept, strict=True):
            assert_same_bits(x, y)
        assert_same_solution(call(), expected)


@each_call
@pytest.mark.sampled(every=11)
def test_ctrl_c_anywhere(device, solve):
    arrays = operands(device)
    check_interruptions(lambda: solve(*arrays, device=device), arrays, POINTS, in_the_solver)


def test_ctrl_c_as_a_trace_starts_or_ends(cuda):
    def around_the_trace(frame):
        return frame.f_code is queue.trace.__code__

    a, direct = move(matrix("gaussian", 3), cuda), replace(stock_stages(cuda), leaf_size=2)

    def call():
        return *stedc.syevd(a, device=cuda), *stedc.syevd(a, stages=direct)

    check_interruptions(call, [a], POINTS, around_the_trace)


def test_ctrl_c_as_a_program_has_taken_new_addresses(cuda, monkeypatch):
    """The next call may come with the addresses of the one before."""
    a, other = (move(matrix("gaussian", 3, seed=seed), cuda) for seed in (0, 1))
    plan, add = stedc.Plan(a.shape, a.dtype).allocate(a), np.add
    expected = [x.copy() for x in plan(a)]

    def add_and_interrupt(*arrays):
        add(*arrays)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "add", add_and_interrupt)
        plan(other)
    assert_same_solution(plan(a), expected)


@pytest.mark.parametrize("replayed", [True, False])
@each_call
@pytest.mark.sampled(every=3)
def test_each_allocation_failing(cuda, monkeypatch, solve, replayed):
    arrays, empty = operands(cuda), runtime().empty
    options = {"device": cuda} if replayed else {"stages": replace(stock_stages(cuda))}
    kept, expected = [x.copy() for x in arrays], solve(*arrays, **options)
    for failing in count(step=1 if replayed else 5):
        left = iter(range(failing))

        def allocate(shape, dtype, left=left):
            if next(left, None) is None:
                raise MemoryError
            return empty(shape, dtype)

        monkeypatch.setattr(runtime(), "empty", allocate)
        try:
            found = solve(*arrays, **options)
            break
        except MemoryError:
            for x, y in zip(arrays, kept, strict=True):
                assert_same_bits(x, y)
    assert failing > 2
    assert_same_solution(found, expected)


def test_a_full_pool_spares_even_an_input_that_may_be_overwritten(cupy):
    a = matrix("gaussian", 1000, device="cuda")
    kept, expected, pool = a.copy(), stedc.syevd(a), cupy.cuda.MemoryPool()
    pool.set_limit(size=a.nbytes * 3 // 2)
    with cupy.cuda.using_allocator(pool.malloc):
        with pytest.raises(MemoryError, match=r"need [\d,]+ bytes") as _kept:
            stedc.syevd(a, overwrite_a=True)
        assert pool.used_bytes() == 0
    assert_same_bits(a, kept)
    assert_same_solution(stedc.syevd(a), expected)


def test_a_real_ctrl_c_while_the_gpu_is_busy(cupy):
    a = matrix("gaussian", 3000, device="cuda")
    kept, expected = a.copy(), stedc.syevd(a).check()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        for _ in range(1000):
            stedc.linalg.eigh(a)
    assert_same_bits(a, kept)
    assert_same_solution(stedc.syevd(a), expected)
