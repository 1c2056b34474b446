"""CuPy's cache of compiled kernels, as far as an error must name it."""

import os
from pathlib import Path


def with_cache_advice(error: OSError) -> OSError:
    """The error itself, unless it is about the cache or a folder on the way there."""
    folder = Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser().absolute()
    file = Path(error.filename).absolute() if isinstance(error.filename, str) else None
    if file is None or not (
        file.parent == folder or (folder.is_relative_to(file) and not file.is_dir())
    ):
        return error
    return OSError(
        f"CuPy cannot write its cache of kernels in {folder} ({error.strerror}): "
        "set CUPY_CACHE_DIR to a folder that can be written to"
    )
