"""Which cases of a test the quick run takes. The others are marked `exhaustive`."""

from collections import defaultdict
from itertools import combinations


def left_to_the_exhaustive_run(items):
    by_test = defaultdict(list)
    for item in items:
        by_test[item.nodeid.partition("[")[0]].append(item)
    for cases in by_test.values():
        if mark := cases[0].get_closest_marker("sampled"):
            kept = range(0, len(cases), mark.kwargs["every"])
        else:
            kept = covering_pairs(
                [getattr(x, "callspec", None) and x.callspec.params for x in cases]
            )
        yield from (case for i, case in enumerate(cases) if i not in kept or _is_spare(case))


def _is_spare(case):
    """Compiling for the stand-in is a third of the run, and complex128 has the same source."""
    values = list(map(str, case.callspec.params.values())) if hasattr(case, "callspec") else []
    return "complex64" in values and "cpu" not in values


def covering_pairs(cases):
    """The indices of a few cases, among which any two parameters take all their pairs of values."""
    if len(cases[0] or ()) < 3:
        return range(len(cases))
    pairs = [set(combinations(((x, id(y)) for x, y in case.items()), 2)) for case in cases]
    missing, kept = set().union(*pairs), set()
    while missing:
        best = max(range(len(cases)), key=lambda i: len(pairs[i] & missing))
        kept.add(best)
        missing -= pairs[best]
    return kept
