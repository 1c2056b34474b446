"""What each task of a Dask computation takes and gives, by Dask's own measure."""

from typing import Any

from dask.callbacks import Callback
from dask.sizeof import sizeof


class TaskSizes(Callback):
    """A context for the synchronous scheduler."""

    def __init__(self) -> None:
        super().__init__()
        self.touched: dict[Any, int] = {}  # by key: bytes of a task's inputs and output together
        self.most_held = 0  # bytes of all results that were alive at once

    def __enter__(self) -> "TaskSizes":
        super().__enter__()
        return self

    def _posttask(self, key: Any, result: Any, graph: Any, state: dict, worker: Any) -> None:
        self.touched[key] = self._inputs + sizeof(result)
        self.most_held = max(self.most_held, sum(map(sizeof, state["cache"].values())))

    def _pretask(self, key: Any, graph: Any, state: dict) -> None:
        self._inputs = sum(sizeof(state["cache"][x]) for x in state["dependencies"][key])
