"""A text file, read in two steps so that a small gzip file cannot fill the memory."""

import gzip
import zlib
from pathlib import Path

from stedc.cli.checks import memory_bytes
from stedc.cli.errors import CommandError

_HEAD = 2**22  # characters: room for comments, and for a row of any table that fits in memory


class TextFile:
    """`head` is the start of the text, from which a reader learns the size of the matrix."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.head = self._read(_HEAD)
        if "\0" in self.head:
            raise CommandError(
                "the file is not UTF-8 text: it has zero bytes, as UTF-16 does; save it as UTF-8"
            )
        if not self.head.strip():
            raise CommandError("the file is empty")

    def whole(self, entries: int) -> str:
        """All the text, unless it is out of proportion both to the file and to its `entries`."""
        if len(self.head) < _HEAD:
            return self.head
        limit = min(_HEAD + 20 * self.path.stat().st_size + 256 * entries, memory_bytes() // 8)
        text = self._read(limit)
        if len(text) == limit:
            raise CommandError(
                f"the text is too big: it runs past {limit / 2**20:,.0f} MiB, "
                f"for a matrix of {entries:,} entries"
            )
        return text

    def _read(self, length: int) -> str:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            # Only labels and comments go beyond ASCII, so their encoding does not matter.
            with opener(self.path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
                return file.read(length)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CommandError(f"the gzip file is truncated or damaged: {error}") from error
