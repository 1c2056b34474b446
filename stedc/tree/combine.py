"""The merged spectrum: roots and deflated values in one order, with their vectors' end rows."""

import numpy as np

from stedc.records import Array, Columns, Deflation, Roots, Spectrum
from stedc.tree.distances import distances, live_roots
from stedc.tree.search import interleave, invert


def combine(
    halves: Spectrum, deflation: Deflation, roots: Roots, weights: Array
) -> tuple[Spectrum, Columns]:
    equation = deflation.equation
    merge, root = live_roots(equation)
    origin, offset = equation.poles[merge, roots.origin[merge, root]], roots.offset[merge, root]
    w, ends, norm = deflation.values.copy(), deflation.ends.copy(), np.ones_like(weights)
    w[merge, root] = (origin + offset) * deflation.scale[merge]
    for chunk, delta in distances(equation, merge, origin, offset):
        m, i = merge[chunk], root[chunk]
        nearest = np.abs(offset[chunk])  # in this unit no square overflows
        u = weights[m] / delta * nearest[:, None]
        length = np.sqrt(np.vecdot(u, u))
        norm[m, i] = length / nearest
        ends[m, :, i] = np.vecdot(deflation.ends[m], u[:, None]) / length[:, None]

    # Infinities fill both runs up to the common length, and keep them ascending.
    is_root = np.arange(w.shape[1]) < equation.count[:, None]
    of_roots, of_deflated = interleave(np.where(is_root, w, np.inf), np.where(is_root, -np.inf, w))
    slot = invert(np.where(is_root, of_roots, of_deflated) - equation.count[:, None])

    converged = halves.converged.reshape(-1, 2).all(axis=1) & (roots.iterations >= 0).all(axis=1)
    spectrum = Spectrum(
        w=np.take_along_axis(w, slot, axis=1),
        ends=np.take_along_axis(ends, slot[:, None], axis=2),
        converged=converged.astype(np.int32),
    )
    return spectrum, Columns(slot, np.take_along_axis(norm, slot, axis=1))
