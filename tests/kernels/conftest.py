import pytest

from stedc.kernels import runtime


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
    names, launch = [], runtime.launch

    def recording(kernel, *arguments, **options):
        names.append(kernel.name)
        launch(kernel, *arguments, **options)

    monkeypatch.setattr(runtime, "launch", recording)
    return names
