"""Routes another library's own `eigh` and `eigvalsh` on the GPU to this solver."""

from collections import Counter
from collections.abc import Callable
from threading import Lock

_lock = Lock()
_holders: Counter[str] = Counter()
_restorers: dict[str, Callable[[], None]] = {}


class Patch:
    """Leaving this context undoes its call of `patch`."""

    def __init__(self, library: str) -> None:
        self._library, self._held = library, True

    def __enter__(self) -> None:
        if not self._held:
            raise RuntimeError("this patch has been undone: call stedc.patch again")

    def __exit__(self, *_: object) -> None:
        with _lock:
            held, self._held = self._held, False
            _holders[self._library] -= held
            if held and not _holders[self._library]:
                _restorers.pop(self._library)()


def patch(library: str) -> Patch:
    """From now on, in every thread, `library`'s `linalg.eigh` and `eigvalsh` run here on the GPU.

    `library` is "torch" or "cupy". Use the result in a `with` statement to undo the patch at its
    end. Patches nest: the library is restored when the last one is undone.
    """
    if library not in ("torch", "cupy"):
        raise ValueError(f'library must be "torch" or "cupy", got {library!r}')
    with _lock:
        if not _holders[library]:
            _restorers[library] = _install(library)
        _holders[library] += 1
    return Patch(library)


def _install(library: str) -> Callable[[], None]:
    """Returns what undoes it."""
    if library == "torch":
        from stedc.interop.torch.aten import override

        return override("CUDA")
    from stedc.interop.cupy_linalg import override as override_cupy

    return override_cupy()
