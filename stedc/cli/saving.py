"""Writing a result: the whole file or nothing, and never over the input."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from stedc.cli.errors import CommandError, about


def check_destination(option: str, out: Path, suffix: str, source: Path | None) -> None:
    """Refuse now, before a long solve, a path that `save` could not or should not write."""
    with about(f"{option} {out}"):
        with suppress(FileNotFoundError):  # a new file, or an input that will be reported missing
            out.stat()  # raises for a name that is too long, or a loop of links
            if source is not None and out.samefile(source):
                raise CommandError("is the input file, which is never overwritten")
        if out.exists() and not out.is_file():
            raise CommandError("is a directory" if out.is_dir() else "is not a regular file")
        if out.suffix.lower() != suffix:
            raise CommandError(f"the name must end in {suffix}")
        if out.exists() and not os.access(out, os.W_OK):
            raise CommandError("is read-only")
        folder = out.resolve().parent
        if not folder.is_dir():
            raise CommandError(f"the directory {folder} does not exist")
        tempfile.TemporaryFile(dir=folder).close()


def save(option: str, out: Path, write: Callable[[BinaryIO], None]) -> None:
    with about(f"{option} {out}"):
        target = out.resolve()  # write through a link, rather than replace it
        partial = target.with_name(f".stedc-{uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
