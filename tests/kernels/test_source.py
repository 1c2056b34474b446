"""The kernels' files are ordinary CUDA, and share their numbers with Python."""

import shutil

import numpy as np
import pytest

from stedc.gpu.operations import Kernel
from stedc.kernels.launch import source
from tests.support import offline

TEAR = Kernel("tree/tear.cu", "tear", (np.dtype("d"),))


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The files, in a folder where a test may change them."""
    root = shutil.copytree(source.ROOT, tmp_path / "my kérnels")
    monkeypatch.setattr(source, "ROOT", root)
    monkeypatch.setattr(source, "OPTIONS", (f"-I{root}", *source.OPTIONS[::2]))
    for cached in "translation_unit", "_texts":
        monkeypatch.setattr(source, cached, getattr(source, cached).__wrapped__)
    return root


def test_the_headers_of_numbers_are_current():
    for file, text in source.headers().items():
        assert (source.ROOT / file).read_text(encoding="utf-8") == text


@pytest.mark.parametrize("number", ["stedc.constants.PATIENCE", "stedc.kernels.shapes.Gram.OWN"])
def test_a_number_changed_in_python_alone_is_refused(copy, monkeypatch, number):
    monkeypatch.setattr(number, 3)
    with pytest.raises(RuntimeError, match=r"run python -m stedc\.kernels\.launch\.source"):
        source.translation_unit(TEAR.file)


def test_a_change_to_a_header_changes_the_key_of_the_cache(copy):
    before = source.translation_unit(TEAR.file)
    with (copy / "common/scalars.cuh").open("a", encoding="utf-8") as file:
        file.write("\n")
    assert source.translation_unit(TEAR.file) != before


def test_an_error_names_its_true_file_and_line(copy):
    header = copy / "tree/ql.cuh"
    text = header.read_text(encoding="utf-8")
    header.write_text(text + "no_such_type x;\n", encoding="utf-8")
    with pytest.raises(
        AssertionError, match=rf"tree/ql\.cuh\({len(text.splitlines()) + 1}\): error"
    ):
        offline.compile_kernel(TEAR, 90)


def test_a_kernel_refuses_too_little_shared_memory():
    with pytest.raises(AssertionError, match="static assertion failed"):
        offline.compile_kernel(
            Kernel("tridiag/factors.cu", "factor_blocks", (np.dtype("d"), 8)), 90
        )


def test_every_header_is_guarded():
    headers = list(source.ROOT.rglob("*.cuh"))
    assert headers and all("\n#pragma once\n" in x.read_text(encoding="utf-8") for x in headers)


def test_an_older_nvrtc_is_given_no_second_architecture():
    """It would refuse every kernel."""
    assert "-arch=sm_90a" in source.compiler_options(90, (12, 9))
    assert source.compiler_options(90, (12, 8)) == source.compiler_options(100, (13, 0))
    assert not any("-arch" in x for x in source.compiler_options(100, (13, 0)))
