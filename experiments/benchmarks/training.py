"""What does a program that trains with the solver gain? Wall time, beside the other library.

Give the names of some of the WORKLOADS, or none for all. JAX, gpytorch and geoopt are optional.
A time counts only if its results are accurate.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import stedc
from experiments.harness import wall
from experiments.harness.accuracy import require_accurate, worst_ratios
from stedc.arrays import move

DEVICE = "cuda"
EPS = torch.finfo(torch.float32).eps
GPT2_FACTORS = 12 * [*[768] * 5, 2304, 3072, 3072, 64, 64] + [768, 768, 1024]
FIRST_CALL = """
import time, torch
a = torch.ones(256, 20, 20, device="cuda")
torch.cuda.synchronize()
start = time.perf_counter()
import {module}
w = {module}.linalg.eigh(a)[0].cpu()
print(time.perf_counter() - start)
torch.testing.assert_close(w, torch.tensor([0.0] * 19 + [20]).expand_as(w), rtol=0, atol=2e-4)
"""

Row = tuple[str, float, str, float]  # the work, our ms, what it is set beside, and its ms


def timed(call: Callable[[], object]) -> tuple[float, Any]:
    return wall.timed(call, torch.cuda.synchronize, budget_s=1)


def wall_ms(call: Callable[[], object]) -> float:
    return timed(call)[0]


def checked_ms(a: torch.Tensor, eigh: Callable[[], Any]) -> float:
    ms, pairs = timed(eigh)
    check_pairs(a, *pairs)
    return ms


def definite(*shape: int) -> torch.Tensor:
    g = torch.randn(*shape, shape[-1], device=DEVICE)
    return g @ g.mT / shape[-1] + torch.eye(shape[-1], device=DEVICE) / 10


def norms(x: torch.Tensor) -> torch.Tensor:
    return torch.linalg.matrix_norm(x.detach().double())


def check_pairs(a: torch.Tensor, w: Any, v: Any) -> None:
    """w and v may belong to any library that NumPy can read."""
    arrays = (x.detach().cpu() if isinstance(x, torch.Tensor) else x for x in (a, w, v))
    require_accurate(worst_ratios(*(move(np.asarray(x), DEVICE) for x in arrays)), a.shape)


def check_gradient(a: torch.Tensor, grad_w: Any, grad_v: Any, found: torch.Tensor) -> None:
    """Beside torch in float64, in units of what rounding A can cause at its smallest gap."""
    w, v = torch.linalg.eigh(wide := a.double())
    signs = (v * stedc.linalg.eigh(a).eigenvectors).sum(-2, keepdim=True).sign()
    (expected,) = torch.autograd.grad((w, v), wide, (grad_w.double(), grad_v * signs))
    w = w.detach()
    gaps = w.diff().amin(-1)
    unit = a.shape[-1] * EPS * w[:, -1] / gaps * (grad_w.norm(dim=-1) + norms(grad_v) / gaps)
    require_accurate(norms(found - expected) / unit, f"the gradient at {a.shape}")


def small_layers() -> Iterator[Row]:
    def with_backward(eigh: Callable, a: torch.Tensor, cotangents: tuple) -> torch.Tensor:
        return torch.autograd.grad(eigh(a), a, cotangents)[0]

    solvers = stedc.linalg.eigh, torch.linalg.eigh
    for batch, n in (256, 20), (4096, 3):
        a = definite(batch, n)
        ours, theirs = checked_ms(a, partial(solvers[0], a)), wall_ms(partial(solvers[1], a))
        yield f"`linalg.eigh`, {batch} × {n}", ours, "torch", theirs
        given = a.requires_grad_(), (torch.randn_like(a[..., 0]), torch.randn_like(a))
        (ours, found), (theirs, _) = (timed(partial(with_backward, x, *given)) for x in solvers)
        check_gradient(a, *given[1], found)
        yield "the same with its backward", ours, "torch", theirs


def first_call() -> Iterator[Row]:
    def ms(module: str) -> float:
        command = [sys.executable, "-c", FIRST_CALL.format(module=module)]
        return 1e3 * float(subprocess.check_output(command))

    ms("stedc")  # which fills the cache of kernels
    yield "import and first call, kernels cached", ms("stedc"), "torch", ms("torch")


def shampoo() -> Iterator[Row]:
    factors = [definite(n) for n in GPT2_FACTORS]
    theirs = wall_ms(lambda: [torch.linalg.eigh(a) for a in factors])
    ours, solved = timed(lambda: stedc.for_each(stedc.linalg.eigh, factors))
    for a, pairs in zip(factors, solved, strict=True):
        check_pairs(a, *pairs)
    yield f"`eigh` of GPT-2's {len(factors)} factors", ours, "torch", theirs
    ours, roots = timed(partial(stedc.for_each, stedc.spectral.power, factors, p=-0.25))
    for a, root in zip(factors, roots, strict=True):
        misfit = root.double().matrix_power(4) @ a.double() - torch.eye(len(a), device=DEVICE)
        require_accurate(misfit.abs() / (len(a) * EPS), f"the root at {a.shape}")
    yield "their inverse fourth roots", ours, "torch's `eigh` alone", theirs


def logarithm() -> Iterator[Row]:
    def by_torch(a: torch.Tensor) -> torch.Tensor:
        w, v = torch.linalg.eigh(a)
        return (v * w.log()[..., None, :]) @ v.mT

    def step(log: Callable, a: torch.Tensor) -> tuple:
        y = log(a)
        return y, *torch.autograd.grad(y, a, cotangent.to(y.dtype))

    a, cotangent = definite(256, 20), definite(256, 20)
    theirs = wall_ms(partial(step, by_torch, a.clone().requires_grad_()))
    expected = step(by_torch, a.double().requires_grad_())
    unit = EPS * torch.linalg.cond(a.double())
    unchecked = partial(stedc.spectral.log, check=False)
    for name, log in ("", unchecked), ("compiled ", torch.compile(unchecked, fullgraph=True)):
        graph, side, leaf = torch.cuda.CUDAGraph(), torch.cuda.Stream(), a.clone().requires_grad_()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(log, leaf)
        with torch.cuda.graph(graph, stream=side):
            found = step(log, leaf)
        work = f"{name}`spectral.log` and its backward in a graph, 256 × 20"
        ours = wall_ms(graph.replay)
        for x, y in zip(found, expected, strict=True):
            require_accurate(norms(x - y) / (unit * norms(y)), work)
        yield work, ours, "torch, which cannot be captured", theirs


def under_jax() -> Iterator[Row]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    def jitted(eigh: Callable) -> Callable[[], Any]:
        compiled = jax.jit(eigh)
        return lambda: jax.block_until_ready(compiled(x))

    a = definite(62, 768)
    x = jax.numpy.asarray(a.cpu().numpy())
    work, ours = "under `jax.jit`, 62 × 768", checked_ms(a, jitted(stedc.linalg.eigh))
    yield work, ours, "our direct call", checked_ms(a, partial(stedc.linalg.eigh, a))
    yield work, ours, "JAX", wall_ms(jitted(jax.numpy.linalg.eigh))


def patched() -> Iterator[Row]:
    a, work = definite(64, 300), "patched torch, 64 × 300"
    with stedc.patch("torch"):
        ours = checked_ms(a, partial(torch.linalg.eigh, a))
    yield work, ours, "our direct call", checked_ms(a, partial(stedc.linalg.eigh, a))
    yield work, ours, "torch", wall_ms(partial(torch.linalg.eigh, a))


def with_gpytorch() -> Iterator[Row]:
    import gpytorch

    def likelihood_and_gradient() -> Any:
        prior = gpytorch.distributions.MultitaskMultivariateNormal(torch.zeros_like(y), kernel(x))
        value = likelihood(prior).log_prob(y)
        return value, *torch.autograd.grad(value, likelihood.raw_task_noises)

    x, y = (torch.rand(1000, k, dtype=torch.float64, device=DEVICE) for k in (3, 4))
    kernel = gpytorch.kernels.MultitaskKernel(gpytorch.kernels.MaternKernel(), 4).to(x)
    likelihood = gpytorch.likelihoods.MultitaskGaussianLikelihood(4).to(x)
    yield _with_and_without("gpytorch: 4 tasks at 1000 points", likelihood_and_gradient)


def with_geoopt() -> Iterator[Row]:
    import geoopt

    def distances_and_gradient() -> Any:
        distances = geoopt.manifolds.SymmetricPositiveDefinite().dist(p, q)
        return distances, *torch.autograd.grad(distances.sum(), q)

    p, q = definite(64, 100).double(), definite(64, 100).double().requires_grad_()
    yield _with_and_without("geoopt: 64 distances of order 100", distances_and_gradient)


def _with_and_without(work: str, call: Callable[[], Any]) -> Row:
    with stedc.patch("torch"):
        ours, found = timed(call)
    torch.testing.assert_close(found, call(), rtol=1e-8, atol=1e-8)
    return f"patched {work}", ours, "unpatched", wall_ms(call)


WORKLOADS = {
    "layers": small_layers,
    "first": first_call,
    "shampoo": shampoo,
    "log": logarithm,
    "jax": under_jax,
    "patch": patched,
    "gpytorch": with_gpytorch,
    "geoopt": with_geoopt,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(WORKLOADS):
        sys.exit(f"unknown workloads {sorted(unknown)}: choose from {list(WORKLOADS)}")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| work | ms | beside | its ms | ratio |\n|---|--:|---|--:|--:|")
    for name in names or WORKLOADS:
        try:
            for work, ours, peer, theirs in WORKLOADS[name]():
                print(f"| {work} | {ours:.4g} | {peer} | {theirs:.4g} | {ours / theirs:.2f} |")
        except ModuleNotFoundError as error:
            print(f"| {name}: not run, since {error.name} is not installed | | | | |")


if __name__ == "__main__":
    main(sys.argv[1:])
