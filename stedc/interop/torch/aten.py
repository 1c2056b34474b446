"""A kernel for aten::_linalg_eigh, in which every eigh and eigvalsh of torch ends.

Autograd, vmap, TorchScript and the compiler all lie above it, and stay torch's own.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from stedc.gpu import runtime
from stedc.interop.torch import modes, plain
from stedc.interop.torch.out import store
from stedc.operation import Call
from stedc.pipeline import Wanted
from stedc.solvers.dense import DENSE

_DTYPES = torch.float32, torch.float64, torch.complex64, torch.complex128
_GIVES_KERNELS = hasattr(torch.library, "get_kernel")


def override(key: str) -> Callable[[], None]:
    """Take over that dispatch key's kernels. Returns what gives them back."""
    if key == "CUDA" and torch.cuda.is_available():
        runtime()  # a missing CuPy shows now, not in a solve
    library, overloads = torch.library.Library("aten", "IMPL"), torch.ops.aten._linalg_eigh
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for operator in overloads.default, overloads.eigenvalues:
            kernel = partial(modes.uncompiled(_kernel), _original(operator, key))
            library.impl(operator, kernel, key, with_keyset=True)
    return library._destroy


def _original(operator: Any, key: str) -> Any:
    """None before torch 2.9, which cannot hand it out, and in a build without that device."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key)
    return torch.library.get_kernel(operator, key) if has_kernel and _GIVES_KERNELS else None


def _kernel(
    original: Any, keys: Any, a: Tensor, uplo: str = "L", vectors: bool = True, **out: Tensor
) -> tuple[Tensor, Tensor]:
    valid = _is_valid(a, uplo, out)
    if original and not (valid and a.numel()):  # torch raises its own error, or has nothing to do
        return original.call_boxed(keys, a, uplo, vectors, **out)
    if not valid:
        raise RuntimeError(
            "linalg.eigh: expected square matrices in single or double precision, UPLO 'L' or 'U', "
            f"and any out of their dtype and device; got {a.dtype} {list(a.shape)} and {uplo!r}"
        )
    w, v, _ = solution = plain.solve(Call(DENSE, Wanted(uplo in "Ll", vectors)), [a.contiguous()])
    v = v.mT.contiguous().mT if vectors else a.new_empty(0)  # torch's are column-major
    solution.check()
    if not out:
        return w, v
    return store(w, out["eigenvalues"]), store(v, out["eigenvectors"])


def _is_valid(a: Tensor, uplo: str, out: dict[str, Tensor]) -> bool:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        return False
    if a.dtype not in _DTYPES or uplo not in ("L", "l", "U", "u"):
        return False
    wanted = {"eigenvalues": a.dtype.to_real(), "eigenvectors": a.dtype}
    return all(x.dtype == wanted[name] and x.device == a.device for name, x in out.items())
