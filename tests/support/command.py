"""`stedc solve`, run as it is typed."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from stedc.cli import app

A = np.array([[2.0, 1.0], [1.0, 2.0]])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, which holds A as a.npy."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    np.save("a.npy", A)
    return tmp_path


def run(*arguments, device="cpu"):
    return CliRunner().invoke(app, ["solve", *arguments, "--device", device])


def record(*arguments, device="cpu"):
    result = run(*arguments, "--json", device=device)
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def refusal(*arguments):
    result = run(*arguments)
    assert isinstance(result.exception, SystemExit), result.exception
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    return line


def summary(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return dict(re.split(" {2,}", line, maxsplit=1) for line in result.stdout.splitlines())
