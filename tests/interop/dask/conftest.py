import pytest

dask = pytest.importorskip("dask", reason="needs Dask: install the extra `dask`")


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    """The stand-in runs one kernel at a time. A client, where a test has one, takes over."""
    with dask.config.set(scheduler="synchronous"):
        yield
