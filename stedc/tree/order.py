"""State each merge as a rank-one update with ascending poles (LAPACK: laed1, lamrg)."""

import numpy as np

from stedc.arrays import namespace
from stedc.records import Array, RankOne, Spectrum, Torn
from stedc.tree.search import interleave, invert


def order_poles(halves: Spectrum, torn: Torn) -> RankOne:
    """Interleave the spectra of blocks 2i and 2i + 1, which are sorted already."""
    half = halves.w.shape[1]
    left, right = halves.ends[0::2], halves.ends[1::2]
    rho, above, below = torn_term(torn, half)
    z = np.concatenate([above[:, None] * left[:, 1], below[:, None] * right[:, 0]], axis=1)
    ends = np.zeros((len(z), 2, 2 * half), z.dtype)
    ends[:, 0, :half], ends[:, 1, half:] = left[:, 0], right[:, 1]

    source = invert(np.concatenate(interleave(halves.w[0::2], halves.w[1::2]), axis=1))
    return RankOne(
        poles=np.take_along_axis(halves.w.reshape(z.shape), source, axis=1),
        z=np.take_along_axis(z, source, axis=1),
        rho=rho,
        ends=np.take_along_axis(ends, source[:, None], axis=2),
        source=source,
    )


def torn_term(torn: Torn, half: int) -> tuple[Array, Array, Array]:
    """The term rho u uᵀ that was torn out between each two blocks of `half` rows.

    Returns rho, and the entries of the unit vector u above and below the tear.
    """
    xp, leaves = namespace(torn.e), half // torn.e.shape[1]
    coupling, tilt = (x[leaves - 1 :: 2 * leaves] for x in (torn.e[:, -1], torn.tilt))
    larger_entry = xp.sqrt(1 / (1 + xp.minimum(tilt, 1 / tilt) ** 2))
    above, below = (xp.minimum(x, 1) * larger_entry for x in (tilt, 1 / tilt))
    return abs(coupling) * (tilt + 1 / tilt), above, xp.copysign(below, coupling)
