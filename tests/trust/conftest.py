from tests.arrays.conftest import cupy, torch  # noqa: F401
