"""A panel's Wᴴ, as a combination of rows that are at hand: see `updates.py`."""

import numpy as np

from stedc.records import Array


def update_weights(products: Array, t: Array, b: int) -> Array:
    """The M with Wᴴ = M R for R = [wv; X; Vᴴ], from the products R's rows have with V, Vᴴ Rᴴ.

    X = Vᴴ A has not seen the held updates, which come in panels of b rows. With them it would be
    Y = X - (Vᴴ vwᴴ) wv, and Wᴴ = Tᴴ (Y - ½ (Y V) T Vᴴ).
    """
    count = t.shape[1]
    held = products.shape[2] - 2 * count
    with_wv, with_x = products[:, :, :held], products[:, :, held : held + count]
    with_vw = with_wv[:, :, np.arange(held).reshape(-1, 2, b)[:, ::-1].ravel()]
    yvt = with_x @ t - with_vw @ (with_wv.mT.conj() @ t)
    identity = np.broadcast_to(np.eye(count, dtype=t.dtype), t.shape)
    return t.mT.conj() @ np.concatenate([-with_vw, identity, -yvt / 2], axis=2)
