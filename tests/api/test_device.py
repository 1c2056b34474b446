"""`device` decides where each function runs. On the stand-in, the results alone cannot tell."""

import numpy as np
import pytest

import stedc

A = np.eye(3) + 1
OPERANDS = {
    stedc.syevd: [A],
    stedc.sygvd: [A, A],
    stedc.posv: [A, A],
    stedc.linalg.eigh: [A],
    stedc.linalg.eigvalsh: [A],
    stedc.eigh: [A],
    stedc.eigvalsh: [A, A],
    stedc.eigh_tridiagonal: [A[0], A[0, 1:]],
    stedc.eigvalsh_tridiagonal: [A[0], A[0, 1:]],
    stedc.eig_banded: [A],
    stedc.eigvals_banded: [A],
}


@pytest.mark.parametrize("function", OPERANDS, ids=lambda f: f"{f.__module__}.{f.__name__}")
def test_kernels_run_only_where_they_are_asked_for(launched, function):
    function(*OPERANDS[function])
    function(*OPERANDS[function], device="cpu")
    assert not launched
    function(*OPERANDS[function], device="cuda")
    assert launched
