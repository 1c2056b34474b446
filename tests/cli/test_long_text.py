"""Text that runs past the head which is read first. The head is made short, to keep these quick."""

import gzip
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stedc.cli.errors import CommandError
from stedc.cli.readers import read, text

N = 100
A = 2 * np.eye(N) + np.eye(N, k=1) + np.eye(N, k=-1)
TEXTS = {
    "a.csv": "".join(",".join(f"{x:g}" for x in row) + "\n" for row in A),
    "a.mtx": f"%%MatrixMarket matrix array real general\n{N} {N}\n"
    + "".join(f"{x:g}\n" for x in A.flat),
    "a.dat": f"{N}\n" + "".join(f"{i + 1} 2.000 1.000\n" for i in range(N)),
}

each_suffix = pytest.mark.parametrize("suffix", ["", ".gz"], ids=["plain", "gzipped"])


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_HEAD", 1000)

    def save(name, content):
        assert len(content) > text._HEAD
        pack = gzip.compress if name.endswith(".gz") else bytes
        (tmp_path / name).write_bytes(pack(content.encode()))
        return tmp_path / name

    return save


@each_suffix
@pytest.mark.parametrize("name", ["a.csv", "a.mtx"])
def test_the_most_text_allowed_is_not_reserved(save, name, suffix):
    """256 bytes an entry are allowed. Untouched memory counts against `ulimit -v` too."""
    path = save(name + suffix, TEXTS[name])
    read(path)
    tracemalloc.start()
    try:
        read(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert A.nbytes < peak < 128 * A.size


@each_suffix
@pytest.mark.parametrize("name", TEXTS)
def test_chunks_may_end_anywhere(save, monkeypatch, name, suffix):
    monkeypatch.setattr(text, "_CHUNK", 7)
    content = "\ufeff" + TEXTS[name].replace("\n", "\r\n").rstrip()
    assert_array_equal(read(save(name + suffix, content)).dense().a, A)
    last = TEXTS[name].count("\n")
    with pytest.raises(CommandError, match=rf"line {last}\b"):
        read(save(name + suffix, content + "x"))


@pytest.mark.parametrize("name", TEXTS)
def test_a_gzip_file_cut_beyond_its_head(save, name):
    path = save(name + ".gz", TEXTS[name] + "\n" * 10_000)
    path.write_bytes(path.read_bytes()[:-8])
    text.TextFile(path)
    with pytest.raises(CommandError, match="gzip file is truncated"):
        read(path)
