"""Which eigenpairs the user asks for."""

from typing import NamedTuple

from stedc.cli.errors import CommandError


class Request(NamedTuple):
    lowest: int | None = None
    highest: int | None = None
    vectors: bool = True

    def check(self) -> None:
        if None not in (self.lowest, self.highest):
            raise CommandError("give --lowest or --highest, not both")
        if any(k is not None and k < 1 for k in (self.lowest, self.highest)):
            raise CommandError(f"{self._option} must be 1 or more")

    def count(self, n: int) -> int:
        """How many of a matrix's n eigenvalues."""
        count = self.lowest or self.highest or n
        if count > n:
            raise CommandError(f"{self._option} {count} is more than the matrix's {n} eigenvalues")
        return count

    @property
    def _option(self) -> str:
        return "--highest" if self.lowest is None else "--lowest"
