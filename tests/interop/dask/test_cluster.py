"""Both paths on two worker processes, one of which may die."""

import os
import signal
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, WorkerPlugin, get_task_stream

import stedc
from stedc.reference import matrix, ratios
from tests.support.checks import assert_contract, assert_ratios, assert_same_bits
from tests.support.pencils import assert_pencil

UNEVEN = (70, 41, 64, 25)
START_SECONDS = 120


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        # This long after a kill, the cluster drops that worker for good if it is down again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as started,
    ):
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=START_SECONDS)
        yield connected


def batch(dtype):
    a = matrix("gaussian", 24, batch=sum(UNEVEN), dtype=dtype)
    return a, da.from_array(a, chunks=(UNEVEN, -1, -1))


def tiled(dtype):
    a = matrix("gaussian", sum(UNEVEN), dtype=dtype)
    return a, da.from_array(a, chunks=(UNEVEN, UNEVEN))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("build", [batch, tiled])
@pytest.mark.exhaustive
def test_two_workers_share_a_solve(client, build, dtype):
    a, lazy = build(dtype)
    with get_task_stream(client) as tasks:
        w, v = dask.compute(*stedc.linalg.eigh(lazy))
    assert_contract(a, w, v)
    assert len({task["worker"] for task in tasks.data}) == 2


def test_pencils_and_a_bad_one(client):
    a, lazy = batch("complex64")
    b = matrix("uniform", 24, dtype="complex64") + np.eye(24, dtype="float32") * 48
    w, v = dask.compute(*stedc.eigh(lazy, b))
    assert_ratios(residual=ratios.pencil_residual(a, b, w, v))
    assert_pencil(a, b, w, v)
    signs = np.where(np.arange(len(a)) == 150, -1, 1)[:, None, None]
    with pytest.raises(np.linalg.LinAlgError, match="matrix 150 has a B"):
        stedc.eigvalsh(lazy, signs * b).compute()


@pytest.mark.parametrize(
    ("build", "task"), [(batch, "solve_chunk"), (tiled, "update"), (tiled, "reflect")]
)
@pytest.mark.exhaustive
def test_a_worker_is_killed(client, tmp_path, build, task):
    class KillOnce(WorkerPlugin):
        """Kills the first worker that finishes such a task, with all the results that it holds."""

        def transition(self, key, start, finish, **_):
            if (start, finish) == ("executing", "memory") and task in key_split(key).split("-"):
                try:
                    Path(tmp_path, "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    a, lazy = build("float64")
    expected, workers = dask.compute(*stedc.linalg.eigh(lazy)), set(client.nthreads())
    client.register_plugin(KillOnce(), name="kill")
    try:
        found = dask.compute(*stedc.linalg.eigh(lazy * 1))  # no task of the first run is reused
        assert len(workers - set(client.nthreads())) == 1
    finally:
        client.wait_for_workers(2, timeout=START_SECONDS)
        client.unregister_worker_plugin("kill")
    assert_contract(a, *found)
    for x, y in zip(found, expected, strict=True):
        assert_same_bits(x, y)
