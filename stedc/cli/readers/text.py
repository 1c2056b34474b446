"""A text file, read in two steps so that a small gzip file cannot fill the memory."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stedc.cli.errors import CommandError
from stedc.cli.memory import COPIES, memory_bytes

_HEAD = 2**22  # characters: room for comments, and for a row of any table that fits in memory
_CHUNK = 2**16  # `read(size)` reserves its size in memory, however little the file holds


class TextFile:
    """`head` is the start of the text, from which a reader learns the size of the matrix."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self.head = file.read(_HEAD)
        if "\0" in self.head:
            raise CommandError(
                "the file is not UTF-8 text: it has zero bytes. If it is UTF-16, save it as UTF-8; "
                "a binary file must be .npy, .npz, .mat, .xlsx or HDF5, and not gzipped"
            )
        if not self.head.strip():
            raise CommandError("the file is empty")

    def whole(self, entries: int) -> str:
        """All the text, unless it is out of proportion both to the file and to its `entries`."""
        return "".join(self._chunks(entries))

    def lines(self, entries: int) -> Iterator[str]:
        """`whole(entries)` split at its line breaks, without holding it all."""
        unfinished: list[str] = []
        for chunk in self._chunks(entries):
            *ends, rest = chunk.split("\n")
            for end in ends:
                yield "".join([*unfinished, end])
                unfinished.clear()
            unfinished.append(rest)
        yield "".join(unfinished)

    def _chunks(self, entries: int) -> Iterator[str]:
        if len(self.head) < _HEAD:
            yield self.head
            return
        limit = min(_HEAD + 20 * self.path.stat().st_size + 256 * entries, memory_bytes() // COPIES)
        left = limit
        with self._open() as file:
            while chunk := file.read(min(left, _CHUNK)):
                left -= len(chunk)
                yield chunk
        if not left:
            raise CommandError(
                f"the text is too big: it runs past {limit / 2**20:,.0f} MiB, "
                f"for a matrix of {entries:,} entries"
            )

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            # Only labels and comments go beyond ASCII, so their encoding does not matter.
            with opener(self.path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
                yield file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CommandError(f"the gzip file is truncated or damaged: {error}") from error
