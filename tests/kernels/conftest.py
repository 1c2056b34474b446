import pytest

from stedc.kernels import pieces, runtime


@pytest.fixture(autouse=True)
def no_programs_from_forced_routes():
    pieces.schedule.cache_clear()
    yield
    pieces.schedule.cache_clear()


@pytest.fixture(params=["forward", "reversed"])
def either_order(request, cuda, monkeypatch):
    """The stand-in runs its threads both ways, which shows a missing barrier. A GPU runs once."""
    if hasattr(runtime, "REVERSED"):
        monkeypatch.setattr(runtime, "REVERSED", request.param == "reversed")
    elif request.param == "reversed":
        pytest.skip("only the stand-in can reverse its threads")


@pytest.fixture
def launched(cuda, monkeypatch):
    """The names of the kernels that have run."""
    names, bind = [], runtime.bind_launch

    def bind_noting(launch, words):
        call = bind(launch, words)
        return lambda stream: names.append(launch.kernel.name) or call(stream)

    monkeypatch.setattr(runtime, "bind_launch", bind_noting)
    return names
