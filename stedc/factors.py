"""A positive definite matrix, factored once for many solves."""

from dataclasses import dataclass
from typing import Self

from stedc import dtypes
from stedc.records import Array, Factored
from stedc.status import raise_failure


@dataclass(frozen=True, eq=False, repr=False)
class Factor:
    """What `stedc.factor` returns. No solve changes it."""

    parts: Factored  # with the matrices' batch dimensions
    rcond: float | None

    @property
    def rank(self) -> Array:
        """How many directions each matrix keeps, (...) int32; 0 for one that failed."""
        if self.rcond is None:
            return (0 * self.info + self.shape[-1]) * (self.info == 0)
        return self.parts.rank

    @property
    def info(self) -> Array:
        """The status of each matrix, (...) int32, which every solve with it will report too."""
        return self.parts.info

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.parts.matrix.shape)

    def check(self) -> Self:
        """Wait for the device, and raise `numpy.linalg.LinAlgError` if any matrix failed."""
        raise_failure(self.info, subject="is")
        return self

    def parts_for(self, name: str, other: Array) -> Factored:
        """For a solve with that array, which must not be more precise."""
        own = dtypes.name_of(self.parts.matrix.dtype)
        given = dtypes.solved_as(dtypes.name_of(other.dtype), as_scipy=True)  # which is lenient
        if dtypes.real(dtypes.common([own, given])) != dtypes.real(own):
            raise TypeError(
                f"{name} has dtype {given}, but the other matrix was factored in {own}, "
                "which is less precise"
            )
        return self.parts

    def __repr__(self) -> str:
        return f"<stedc factor of {self.shape} {self.parts.matrix.dtype}, rcond={self.rcond}>"

    def __array__(self, *_: object, **__: object) -> Array:
        raise TypeError(
            "a factor is no array: it is the b of sygvd, eigh, eigvalsh or a Plan, or the a of posv"
        )
