"""A self-consistent field on a chain of overlapping orbitals: F(P) C = S C E, with S fixed.

Give the argument `cuda` to run it in CuPy.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

import stedc


def chain(sites: int, xp: ModuleType) -> tuple[Any, Any]:
    """The core Hamiltonian and the overlap matrix. Alternating site energies open a gap."""
    site = xp.arange(sites)
    overlap = xp.exp(-1.5 * (site[:, None] - site) ** 2)
    hopping = -3 * (overlap - xp.eye(sites))
    return xp.diag(0.5 * (-1.0) ** site) + hopping, overlap


def fock(core: Any, overlap: Any, density: Any, repulsion: float = 1.0) -> Any:
    """Each site repels in proportion to its Mulliken charge."""
    potential = repulsion * (density * overlap).sum(1)
    return core + overlap * (potential[:, None] + potential) / 2


def converge(core: Any, overlap: Any, occupied: int, tolerance: float = 1e-9) -> tuple[Any, Any]:
    """The energies of the occupied orbitals, and their density matrix."""
    density, factor = 0 * core, stedc.factor(overlap)
    for _ in range(100):
        matrix = fock(core, overlap, density)
        w, c, _ = stedc.sygvd(matrix, factor, subset_by_index=(0, occupied - 1)).check()
        change = c @ c.T - density
        if abs(change).max() < tolerance:
            return w, density + change
        density += 0.6 * change
    raise RuntimeError("the field did not converge")


def main(device: str) -> None:
    xp = import_module("cupy") if device == "cuda" else np
    core, overlap = chain(24, xp)
    energies, density = converge(core, overlap, occupied=12)
    print(f"{float((density * overlap).sum()):.6f} electrons, highest at {float(energies[-1]):.6f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cpu")
