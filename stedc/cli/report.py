"""An outcome, for people and for programs."""

import json
from math import isfinite

import numpy as np
from rich.console import Console
from rich.text import Text

from stedc.cli.checks import size_of
from stedc.cli.conditioning import condition_text
from stedc.cli.errors import printable
from stedc.cli.measure import Outcome
from stedc.cli.planted import PlantedError
from stedc.reference.ratios import LIMIT

_ENDS = 3  # eigenvalues shown from each end of a long spectrum
_WHOLE = 10  # as many as are all shown, if they were asked for by number


def print_summary(outcome: Outcome) -> None:
    device = outcome.device
    lines = {
        "matrix": f"{printable(outcome.name)}: {size_of(outcome.shape)}, {outcome.dtype}",
        "device": f"{device.kind} ({device.name})",
        "time": _duration(outcome.seconds),
        **(_ranges(outcome) if outcome.w.ndim > 1 else _spectrum(outcome)),
        **_accuracy(outcome),
        **_planted_lines(outcome),
        **_input(outcome),
    }
    console, width = Console(soft_wrap=True), max(13, *map(len, lines)) + 2
    for label, value in lines.items():
        encodable = value.encode(console.encoding, "backslashreplace").decode(console.encoding)
        console.print(Text.assemble((label.ljust(width), "bold"), encodable))


def print_json(outcome: Outcome) -> None:
    w, faults, rank = outcome.w, outcome.faults, outcome.rank
    values = np.where(np.isfinite(w), w, np.array(None)).tolist()
    record = {
        "device": outcome.device.kind,
        "dtype": outcome.dtype.name,
        "seconds": outcome.seconds,
        "residual": _finite(outcome.residual),
        "orthogonality": _finite(outcome.orthogonality),
        "planted_error": (planted := _planted(outcome)) and planted.as_json(),
        "asymmetry": outcome.origin.asymmetry,
        "condition": _finite(outcome.condition),
        "rank": None if rank is None else rank.tolist(),
        "failed": np.argwhere(faults.info).tolist() if faults else [],
        "singular_values" if outcome.request.svd else "eigenvalues": values,
    }
    print(json.dumps(record))


def _spectrum(outcome: Outcome) -> dict[str, str]:
    w = outcome.w[np.isfinite(outcome.w)]
    if _is_shown_whole(len(w), outcome):
        parts = {f"{outcome.request.noun}s": w}
    else:
        ends = ("largest", "smallest") if outcome.request.svd else ("smallest", "largest")
        parts = {ends[0]: w[:_ENDS], ends[1]: w[-_ENDS:]}
    lines = {label: "  ".join(map(_number, part)) or "none" for label, part in parts.items()}
    if outcome.w.size < outcome.order and w.size:
        numbers = _span(outcome.first + 1, outcome.first + len(w))
        lines["position"] = f"{numbers} of {outcome.order}, {outcome.counted_from}"
    return lines


def _ranges(outcome: Outcome) -> dict[str, str]:
    """Each eigenvalue's range over the matrices that have it."""
    w = outcome.w.reshape(outcome.first.size, -1)
    found = np.isfinite(w)
    shown = np.flatnonzero(found.any(axis=0))
    if not _is_shown_whole(len(shown), outcome):
        shown = np.concatenate([shown[:_ENDS], shown[-_ENDS:]])
    lines = {}
    for k in shown:
        values, numbers = w[found[:, k], k], outcome.first.ravel()[found[:, k]] + k + 1
        label = f"{outcome.request.noun} {_span(numbers.min(), numbers.max())}"
        lines[label] = f"{_number(values.min())} to {_number(values.max())}"
    return lines or {"eigenvalues": "none"}


def _is_shown_whole(count: int, outcome: Outcome) -> bool:
    return count <= (_WHOLE if outcome.w.shape[-1] < outcome.order else 2 * _ENDS)


def _accuracy(outcome: Outcome) -> dict[str, str]:
    vectors, size = ("vectors", "max(m, n)") if outcome.request.svd else ("eigenvectors", "n")
    if outcome.v is None:
        return {"residual": f"not measured, as it needs the {vectors}"}
    if outcome.residual is None:
        return {}
    worst = "worst of the batch; " if outcome.w.ndim > 1 else ""
    pencil = outcome.condition is not None
    scale = "both grow with the condition of B" if pencil else f"at most {LIMIT} is accurate"
    return {
        "residual": f"{outcome.residual:<8.3g} ({worst}in units of {size} eps; {scale})",
        "orthogonality": f"{outcome.orthogonality:.3g}",
    }


def _planted(outcome: Outcome) -> PlantedError | None:
    planted = outcome.origin.planted
    if planted is None or not outcome.w.size:
        return None
    return PlantedError.of(outcome.w, planted, int(outcome.first))


def _planted_lines(outcome: Outcome) -> dict[str, str]:
    if not (error := _planted(outcome)):
        return {}
    size = f"{error.in_eps:.3g} eps of the largest"
    against = f"against the planted {outcome.request.noun}s"
    lines = {"absolute error": f"{error.absolute:<8.2g} ({against}; {size})"}
    return lines if error.relative is None else lines | {"relative error": f"{error.relative:.2g}"}


def _input(outcome: Outcome) -> dict[str, str]:
    lines, asymmetry, rank = {}, outcome.origin.asymmetry, outcome.rank
    if asymmetry:
        note = "(of the largest entry; the Hermitian part was solved)"
        lines["asymmetry"] = f"{asymmetry:<8.2g} {note}"
    if outcome.condition is not None:
        of = "B" if rank is None else "the directions of B that were kept"
        lines["condition"] = f"{condition_text(outcome.condition, outcome.dtype):<8} (of {of})"
    if rank is not None:
        solved = rank[outcome.faults.info == 0] if outcome.faults else rank
        lines["rank"] = f"{_span(solved.min(), solved.max())} of {outcome.order}"
    return lines


def _span(low: object, high: object) -> str:
    return f"{low}" if low == high else f"{low} to {high}"


def _number(x: np.floating) -> str:
    return f"{x:.{7 if x.dtype == np.float32 else 12}g}"


def _finite(x: float | None) -> float | None:
    return x if x is not None and isfinite(x) else None  # JSON has no NaN or infinity


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms"
