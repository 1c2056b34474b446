import pytest

from stedc.kernels import runtime
from tests.routes import fresh_programs, launched, route  # noqa: F401


@pytest.fixture(autouse=True)
def no_programs_from_forced_routes(request):
    request.getfixturevalue("fresh_programs")


@pytest.fixture(params=["forward", "reversed"])
def either_order(request, cuda, monkeypatch):
    """The stand-in runs its threads both ways, which shows a missing barrier. A GPU runs once."""
    if hasattr(runtime, "REVERSED"):
        monkeypatch.setattr(runtime, "REVERSED", request.param == "reversed")
    elif request.param == "reversed":
        pytest.skip("only the stand-in can reverse its threads")
