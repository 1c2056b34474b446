"""Judges of the stages of a merge. They write out, in float64, the matrices that records imply."""

from collections.abc import Sequence

import numpy as np

from stedc.records import Array, Columns, Deflation, Merge, RankOne, Roots, Secular, Spectrum, Torn
from stedc.reference.checks.judges.blocks import tears
from stedc.reference.checks.judges.errors import (
    Errors,
    Ratio,
    ascends,
    block_error,
    eps_of,
    holds,
    is_permutation,
    per_size,
    worst,
)
from stedc.reference.checks.judges.truth import LAPACK, Truth
from stedc.reference.lapack import dense
from stedc.reference.ratios import norm, widen


def order(halves: Spectrum, torn: Torn, update: RankOne) -> Errors:
    """The poles beside lamrg's order, and rho z zᵀ beside the torn entries."""
    half, eps = halves.w.shape[1], eps_of(halves.w)
    left, right, (coupling, tilt) = halves.ends[0::2], halves.ends[1::2], tears(torn, half)
    poles, zeros = halves.w.reshape(-1, 2 * half), np.zeros_like(left[:, 0])
    root = np.sqrt(widen(tilt))[:, None]
    u = np.hstack([left[:, 1] * root, np.sign(coupling)[:, None] * right[:, 0] / root])
    ends = np.stack([np.hstack([left[:, 0], zeros]), np.hstack([zeros, right[:, 1]])], axis=1)
    expected = _rank_one(np.abs(coupling), _take(u, update.source))
    return {
        "poles": worst(update.poles - _take(poles, dense.merge_order(halves.w))) / eps,
        "rank one": worst(_rank_one(update.rho, update.z) - expected) / eps,
        "invariants": holds(
            is_permutation(update.source),
            update.poles == _take(poles, update.source),
            update.ends == _take(ends, update.source[:, None]),
        ),
    }


def deflate(update: RankOne, deflation: Deflation) -> Errors:
    """The backward error of replacing the update by the secular equation and the known pairs."""
    equation, scale, eps = deflation.equation, widen(deflation.scale), eps_of(update.z)
    live, identity = _live(equation), np.eye(update.z.shape[1])
    poles = np.where(live, equation.poles * scale[:, None], deflation.values)
    before = identity * update.poles[:, None] + _rank_one(update.rho, update.z)
    after = identity * poles[:, None] + _rank_one(
        equation.rho * scale, np.where(live, equation.z, 0)
    )
    basis, size = deflation_basis(update, deflation), len(identity)
    return {
        "residual": block_error(before @ basis - basis @ after, before, eps),
        "orthogonality": per_size(norm(basis.mT @ basis - identity), size, eps),
        "end rows": per_size(deflation.ends - update.ends @ basis, size, eps),
        "invariants": holds(
            equation.z[live] > 0,
            np.diff(poles)[live[:, 1:]] > 0,
            ascends(np.where(live, -np.inf, poles)),
        ),
    }


def secular(equation: Secular, roots: Roots, truth: Truth = LAPACK) -> Errors:
    """How far f is from 0 at the roots, and how far they are from the true ones that are known."""
    live, exact = _live(equation), truth.roots(equation)
    error = np.where(np.isnan(exact), 0, root_values(equation, roots) - exact)
    beyond = np.arange(live.shape[1]) > np.arange(live.shape[1])[:, None]
    between_poles = np.where(beyond, 1, -1) * _distances(equation, roots) > 0
    return {
        "backward error": _backward_error(equation, equation.z, roots),
        "roots": _per_root(error, equation),
        "invariants": holds(between_poles[_pairs(live)], roots.iterations >= 0),
    }


def weights(equation: Secular, roots: Roots, weights: Array) -> Errors:
    """The roots must be exact for the weights, which makes the vectors orthogonal."""
    live = _live(equation)
    u = _root_vectors(equation, roots, weights)[0]
    gram = u @ u.mT - np.eye(live.shape[1]) * live[:, None]
    return {
        "backward error": _backward_error(equation, weights, roots),
        "orthogonality": _per_root(norm(gram)[:, None], equation),
    }


def combine(
    deflation: Deflation, roots: Roots, weights: Array, spectrum: Spectrum, columns: Columns
) -> Errors:
    equation, eps = deflation.equation, eps_of(weights)
    found = root_values(equation, roots) * deflation.scale[:, None]
    w = _take(np.where(_live(equation), found, deflation.values), columns.slot)
    u, lengths = _slot_vectors(equation, roots, weights, columns)
    return {
        "eigenvalues": worst(spectrum.w - w) / eps,
        "end rows": per_size(spectrum.ends - deflation.ends @ u, w.shape[1], eps),
        "norms": per_size(columns.norm / lengths - 1, w.shape[1], eps),
        "invariants": holds(is_permutation(columns.slot), ascends(spectrum.w)),
    }


def vectors(merge: Merge, halves: Array, v: Array) -> Errors:
    """v beside diag(V_left, V_right), permuted, rotated and multiplied by the roots' vectors."""
    return _product_error(v, _merged(merge, halves))


def select(merges: Sequence[Merge], leaves_v: Array, columns: slice, v: Array) -> Errors:
    """v beside those columns of all the vectors, formed from the leaves up."""
    whole = leaves_v
    for merge in merges:
        whole = _merged(merge, whole)
    return _product_error(v, whole[:, :, columns])


def _merged(merge: Merge, halves: Array) -> Array:
    update, deflation, roots, weights, columns = merge
    u, lengths = _slot_vectors(deflation.equation, roots, weights, columns)
    u = deflation_basis(update, deflation) @ (u * (lengths / columns.norm)[:, None])
    u = np.take_along_axis(u, np.argsort(update.source)[:, :, None], axis=1)
    return (halves @ u.reshape(len(halves), -1, u.shape[2])).reshape(u.shape)


def _product_error(v: Array, expected: Array) -> Errors:
    return {"product": per_size(norm(v - expected), v.shape[1], eps_of(v))}


def deflation_basis(update: RankOne, deflation: Deflation) -> Array:
    """The orthogonal matrices [merge, position, slot] that `Deflation` describes."""
    basis = np.zeros((*update.z.shape, update.z.shape[1]))
    for m, z in enumerate(widen(update.z)):
        survivor = deflation.survivor[m]
        coupled = np.flatnonzero(survivor >= 0)
        basis[m, coupled, survivor[coupled]] = (
            z[coupled] / deflation.equation.z[m, survivor[coupled]]
        )
        for slot in range(deflation.equation.count[m], len(z)):
            p = deflation.position[m, slot]
            if survivor[p] < 0:
                basis[m, p, slot] = 1
                continue
            chain, gathered = np.flatnonzero(survivor[:p] == survivor[p]), deflation.gathered[m, p]
            length = np.hypot(gathered, z[p])
            basis[m, chain, slot] = z[chain] / gathered * z[p] / length
            basis[m, p, slot] = -gathered / length
    return basis


def root_values(equation: Secular, roots: Roots) -> Array:
    """The roots as plain float64 numbers; 0 from `count` on."""
    return np.add(*_origin_and_offset(equation, roots))


def _origin_and_offset(equation: Secular, roots: Roots) -> tuple[Array, Array]:
    live = _live(equation)
    origin = _take(np.where(live, equation.poles, 0), np.where(live, roots.origin, 0))
    return widen(origin * live), widen(np.where(live, roots.offset, 0))


def _distances(equation: Secular, roots: Roots) -> Array:
    """poles - roots as [merge, root, pole]; infinite from `count` on."""
    origin, offset = _origin_and_offset(equation, roots)
    live = _live(equation)
    poles = np.where(live, equation.poles, 0)
    return np.where(_pairs(live), poles[:, None] - origin[..., None] - offset[..., None], np.inf)


def _backward_error(equation: Secular, z: Array, roots: Roots) -> Ratio:
    """The relative change in each z² and in rho that would make a root exact."""
    live = _live(equation)
    squares = equation.rho[:, None] * widen(np.where(live, z, 0)) ** 2
    terms = squares[:, None] / _distances(equation, roots)
    change = (1 + terms.sum(axis=2)) / (1 + np.abs(terms).sum(axis=2))
    return _per_root(np.where(live, change, 0), equation)


def _root_vectors(equation: Secular, roots: Roots, weights: Array) -> tuple[Array, Array]:
    """Rows [merge, root, slot] normalised, and their lengths before: 0 and 1 from `count` on."""
    live = _live(equation)
    u = np.where(live, weights, 0)[:, None] / _distances(equation, roots)
    lengths = np.where(live, np.linalg.norm(u, axis=2), 1)
    return u / lengths[..., None], lengths


def _slot_vectors(
    equation: Secular, roots: Roots, weights: Array, columns: Columns
) -> tuple[Array, Array]:
    """All eigenvectors as [merge, slot, column], and their lengths before, by column."""
    u, lengths = _root_vectors(equation, roots, weights)
    u += np.eye(u.shape[1]) * ~_live(equation)[:, None]
    return _take(u.mT, columns.slot[:, None]), _take(lengths, columns.slot)


def _live(equation: Secular) -> Array:
    return np.arange(equation.z.shape[1]) < equation.count[:, None]


def _pairs(live: Array) -> Array:
    return live[:, :, None] & live[:, None]


def _per_root(errors: Array, equation: Secular) -> Ratio:
    """Errors (merges, …), of which each merge is allowed eps for each of its roots."""
    return per_size(errors, np.maximum(equation.count, 1)[:, None], eps_of(equation.z))


def _rank_one(rho: Array, z: Array) -> Array:
    return rho[:, None, None] * widen(z)[:, :, None] * z[:, None]


def _take(x: Array, index: Array) -> Array:
    return np.take_along_axis(x, index, axis=-1)
