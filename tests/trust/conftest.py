from tests.arrays.conftest import cupy, torch  # noqa: F401
from tests.routes import fresh_programs, launched, route  # noqa: F401
