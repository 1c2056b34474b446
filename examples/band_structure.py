"""The π bands of graphene: one small pencil for each k-point, all solved in one call.

The model and its parameters are those of Saito, Dresselhaus and Dresselhaus, Physical Properties
of Carbon Nanotubes (1998). Give the name of a PNG file to draw, and then `cuda` for the GPU.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import stedc

HOPPING, OVERLAP = -3.033, 0.129  # between neighbours; the first in eV
CORNERS = {"Γ": (0, 0), "M": (1 / 2, 0), "K": (2 / 3, 1 / 3)}  # in the reciprocal basis
RECIPROCAL = np.array([[1, 0], [-1 / 2, np.sqrt(3) / 2]])


def bands(k: np.ndarray, device: str) -> np.ndarray:
    """The energies (..., 2) at the k-points (..., 2)."""
    neighbours = np.zeros((*k.shape[:-1], 2, 2), complex)
    neighbours[..., 1, 0] = 1 + np.exp(2j * np.pi * k).sum(axis=-1)  # the lower triangle is read
    hamiltonian, overlap = HOPPING * neighbours, np.eye(2) + OVERLAP * neighbours
    return stedc.eigvalsh(hamiltonian, overlap, device=device)


def draw(file: str = "bands.png", device: str = "cpu") -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    along, density = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))

    names = ["Γ", "M", "K", "Γ"]
    corners = np.array([CORNERS[name] for name in names])
    stops = np.r_[0, np.linalg.norm(np.diff(corners @ RECIPROCAL, axis=0), axis=1).cumsum()]
    distance = np.union1d(np.linspace(0, stops[-1], 300), stops)
    path = np.stack([np.interp(distance, stops, x) for x in corners.T], axis=-1)
    along.plot(distance, bands(path, device))
    along.set(xticks=stops, xticklabels=names, xlim=stops[[0, -1]], ylabel="energy (eV)")
    along.grid(axis="x")

    mesh = np.stack(np.mgrid[:200, :200], axis=-1) / 200
    density.hist(bands(mesh, device).ravel(), 100, density=True, orientation="horizontal")
    density.set(xlabel="density of states (1/eV)")
    figure.savefig(file)


if __name__ == "__main__":
    draw(*sys.argv[1:])
