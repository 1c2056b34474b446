"""Where the stages are judged, and what stands beside them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stedc.arrays import map_arrays, move
from stedc.records import Array
from stedc.reference.checks.judged import Judged
from stedc.reference.checks.judges.errors import Errors
from stedc.reference.checks.judges.truth import Truth
from stedc.reference.checks.timing import time_warm


class Bench(NamedTuple):
    truth: Truth
    device: str  # of the run, whose arrays stay there
    with_lapack: bool

    def lapack(self, routine: Callable[..., Any], *arguments: object) -> Any:
        """The results of one of LAPACK's stages, which runs on the host, on this device."""
        return moved(routine(*moved(arguments, "cpu")), self.device)

    def timed(self, routine: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
        """Those results, and a time that leaves out the transfers."""
        arguments = moved(arguments, "cpu")
        result, seconds = time_warm(lambda: routine(*arguments))
        return moved(result, self.device), seconds

    def compared(
        self,
        stage: str,
        judge: Callable[[Any], Errors],
        ours: Any,
        routine: Callable[..., Any],
        *arguments: object,
        named: str | None = None,
    ) -> Judged:
        """One judge on our result and on `routine`'s. `named` is a solver, which may fail."""
        if not self.with_lapack:
            return Judged(stage, None, judge(ours), {})
        theirs, seconds = self.timed(routine, *arguments)
        failed = named and failure(named, theirs.converged, "matrices")
        return Judged(stage, None, judge(ours), judge(theirs), failed, seconds)


def moved(value: Any, device: str) -> Any:
    """Records and sequences of arrays on `device`. A reduction's q stays where it is."""
    return map_arrays(lambda x: move(x, device), value)


def failure(routine: str, converged: Array, things: str) -> str | None:
    failed = int((converged == 0).sum())
    return (
        f"{routine} did not converge for {failed} of {converged.size} {things}" if failed else None
    )
