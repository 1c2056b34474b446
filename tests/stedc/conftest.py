import numpy as np
import pytest

from stedc.kernels import runtime
from tests.routes import STAND_IN, fresh_programs, launched  # noqa: F401


@pytest.fixture
def uncopied(monkeypatch):
    """The kernels get the caller's own memory and strides, as they do from a CuPy array.

    To a driver, the stand-in's arrays are on the host, and it would solve a copy of them.
    """
    if STAND_IN:
        monkeypatch.setattr(runtime, "to_device", np.asarray)
