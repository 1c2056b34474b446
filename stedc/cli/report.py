"""An outcome, for people and for programs."""

import json
from math import isfinite

import numpy as np
from rich.console import Console
from rich.text import Text

from stedc.cli.checks import size_of
from stedc.cli.errors import printable
from stedc.cli.measure import Outcome
from stedc.reference.ratios import LIMIT

_ENDS = 3  # eigenvalues shown from each end of the spectrum


def print_summary(source: str, outcome: Outcome, pencil: bool) -> None:
    w, v, device = outcome.w, outcome.v, outcome.device
    worst = "worst of the batch; " if w.ndim > 1 else ""
    scale = "both grow with the condition of B" if pencil else f"at most {LIMIT} is accurate"
    note = f"({worst}in units of n eps; {scale})"
    lines = {
        "matrix": f"{printable(source)}: {size_of(v.shape)}, {v.dtype}",
        "device": f"{device.kind} ({device.name})",
        "time": _duration(outcome.seconds),
        **_spectrum(w),
        "residual": f"{outcome.residual:<8.3g} {note}",
        "orthogonality": f"{outcome.orthogonality:.3g}",
    }
    console = Console(soft_wrap=True)
    for label, value in lines.items():
        encodable = value.encode(console.encoding, "backslashreplace").decode(console.encoding)
        console.print(Text.assemble((f"{label:<15}", "bold"), encodable))


def print_json(outcome: Outcome) -> None:
    record = {
        "device": outcome.device.kind,
        "dtype": outcome.v.dtype.name,
        "seconds": outcome.seconds,
        # JSON has no NaN or infinity.
        "residual": outcome.residual if isfinite(outcome.residual) else None,
        "orthogonality": outcome.orthogonality if isfinite(outcome.orthogonality) else None,
        "eigenvalues": outcome.w.tolist(),
    }
    print(json.dumps(record))


def _spectrum(w: np.ndarray) -> dict[str, str]:
    """The ends of the spectrum; of a batch, the ends of all its spectra together."""
    digits = 7 if w.dtype == np.float32 else 12
    ordered = np.sort(w, axis=None)
    ends = {"smallest": ordered[:_ENDS], "largest": ordered[-_ENDS:]}
    parts = ends if w.size > 2 * _ENDS else {"eigenvalues": ordered}
    return {label: "  ".join(f"{x:.{digits}g}" for x in part) for label, part in parts.items()}


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms"
