"""Products with the eigenvectors V of large matrices, in their own precision."""

from collections.abc import Callable
from typing import NamedTuple

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common import split
from stedc.kernels.launch import queue
from stedc.kernels.scaling.mirror import mirror_tiles
from stedc.kernels.shapes import Passes, Products
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array

FILE = "calculus/large_function.cu"
TILE = Products.PRODUCT_THREADS  # the side of a product's tile
MOST_STRIPS = 4


class Basis(NamedTuple):
    """Every array has contiguous rows. A `form` is "N" for V itself, and "C" for Vᴴ."""

    v: Array  # (batch, n, k)
    tuning: Tuning

    def times(self, form: str, x: Array, out: Array) -> None:
        """out = op(V) x."""
        if self._splits:
            scales = None, split.find_scales(x, of_rows=False)
            split.multiply_scaled(self.v, x, scales, out, form + "N", 1, False)
        else:
            queue.gemm(self.v, x, out, form + "N")

    def after(self, x: Array, form: str, out: Array, rows: slice = slice(None)) -> None:
        """out = x op(V), with only those rows of V."""
        if self._splits:
            scales = split.find_scales(x, of_rows=True), None
            split.multiply_scaled(x, self.v[:, rows], scales, out, "N" + form, 1, False)
        else:
            queue.gemm(x, self.v[:, rows], out, "N" + form)

    def hermitian(self, rows_of_x: Callable[[slice], Array], out: Array) -> None:
        """out = X Vᴴ, which is Hermitian. It is formed up to the diagonal, and then mirrored.

        X is asked for a strip of rows at a time, so it need never be held whole.
        """
        batch, n, _ = out.shape
        height = self._strip_height()
        for top in range(0, n, height):
            strip, up_to = slice(top, top + height), slice(top + height)
            self.after(rows_of_x(strip), "C", out[:, strip, up_to], up_to)
        kernel = Kernel(FILE, "mirror_lower", (out.dtype,))
        queue.launch(kernel, mirror_tiles(batch, n), Passes.THREADS, out, n)

    def _strip_height(self) -> int:
        """The least with which the first strip still has a tile for each multiprocessor."""
        (batch, n, _), room = self.v.shape, self.tuning.device.multiprocessors
        heights = (ceil_div(n, count * TILE) for count in range(MOST_STRIPS, 1, -1))
        return next((TILE * x for x in heights if batch * x * x >= room), n)

    @property
    def _splits(self) -> bool:
        batch, n, k = self.v.shape
        return routes.splits_product((batch, n, n), k, self.v.dtype, self.tuning)
