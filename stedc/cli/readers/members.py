"""Files that hold several arrays, of which `FILE:NAME` chooses one."""

import os
from collections.abc import Sequence
from pathlib import Path

from stedc.cli.errors import CommandError

_LISTED = 12


def split_member(argument: Path) -> tuple[Path, str | None]:
    """The longest part before a colon that is a file, and the name after it. Both may hold more."""
    path = text = str(argument)
    while path and not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a long name)
        path = path.rpartition(":")[0]
    return (Path(path), text[len(path) + 1 :] or None) if path else (argument, None)


def choose_member(path: Path, name: str | None, names: Sequence[str], kind: str = "array") -> str:
    """`name` if the file has it; without one, the file's only member."""
    if not names:
        raise CommandError(f"the file holds no {kind}s")
    if name is None and len(names) == 1:
        return names[0]
    if name is None or name not in names:
        more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
        raise CommandError(
            f"the file holds {', '.join(names[:_LISTED])}{more}: "
            f"choose one {kind}, as in {path}:{names[0]}"
        )
    return name


def matrices_first(shapes: dict[str, tuple[int, ...]]) -> list[str]:
    """The names, starting with those that a user is likely to mean."""

    def is_matrix(shape: tuple[int, ...]) -> bool:
        return len(shape) > 1 and (shape[-1] == shape[-2] > 1 or shape[0] == shape[1] > 1)

    return sorted(shapes, key=lambda name: not is_matrix(shapes[name]))
