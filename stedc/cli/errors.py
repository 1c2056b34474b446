"""How the command stops: one line on stderr that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import typer

from stedc.formats.lines import FormatError
from stedc.kernels.launch.advice import about_cache


class CommandError(Exception):
    """Something the user can put right; the message says what."""


def printable(text: str) -> str:
    """text on one line, with control characters and undecodable bytes spelt as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Name `subject`, usually a file, in the errors raised within."""
    try:
        yield
    except OSError as error:
        cause = about_cache(error)
        raise CommandError(f"{subject}: {cause.strerror or cause}") from error
    except MemoryError as error:
        raise CommandError(f"{subject}: out of memory. {error}".rstrip()) from error
    except (CommandError, FormatError, np.linalg.LinAlgError) as error:
        raise CommandError(f"{subject}: {error}") from error


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        typer.echo(f"error: {printable(str(error))}", err=True)
        raise typer.Exit(1) from error


def require(module: str, extra: str, subject: str) -> None:
    """Stop unless an optional library can be imported."""
    try:
        import_module(module)
    except ImportError as error:
        raise CommandError(f"{subject} needs {module}: install stedc's extra `{extra}`") from error
