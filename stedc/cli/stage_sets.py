"""The set of stages that `stedc stages` checks: the stock one with options, or the user's own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from typing import NamedTuple

from stedc.cli.errors import CommandError, about
from stedc.cli.inputs import DeviceKind
from stedc.stages import Stages
from stedc.stock import stock_stages


class SetOptions(NamedTuple):
    own: str | None  # MODULE:NAME
    leaf_size: int | None
    deflation_tolerance: float | None
    max_iterations: int | None
    bandwidth: int | None

    def load_own(self, device: DeviceKind | None) -> Stages | None:
        if self.own is None:
            return None
        with about(f"--stages {self.own}"):
            if any(x is not None for x in self[1:]):
                raise CommandError("a set has its own options: give them to stock_stages there")
            module, _, name = self.own.rpartition(":")
            if not module or not name:
                raise CommandError("expected MODULE:NAME or FILE.py:NAME")
            folder = Path.cwd()
            if module.endswith(".py"):
                file = Path(module).resolve(strict=True)
                folder, module = file.parent, file.stem
            sys.path.insert(0, str(folder))
            with self.running():
                stages = getattr(import_module(module), name)
            if not isinstance(stages, Stages):
                raise CommandError(
                    f"{name} is a {type(stages).__name__}, not a stedc.Stages: make one with "
                    "dataclasses.replace(stedc.stock_stages(), ...)"
                )
            if device not in (None, stages.device):
                raise CommandError(f"these stages run on {stages.device}, but --device is {device}")
        return stages

    def stock(self, device: str) -> Stages:
        try:
            return stock_stages(
                device,
                leaf_size=self.leaf_size,
                deflation_tolerance=self.deflation_tolerance,
                max_iterations=self.max_iterations,
                bandwidth=self.bandwidth,
            )
        except ValueError as error:  # which starts with the option's name
            raise CommandError("--" + str(error).replace("_", "-")) from error

    @contextmanager
    def running(self) -> Iterator[None]:
        """The user's code may print, which must not spoil the report, and may raise anything."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except Exception as error:
            if self.own is None or isinstance(error, CommandError | MemoryError):
                raise
            module = Path(self.own.rpartition(":")[0].removesuffix(".py")).name.rpartition(".")[2]
            frames = [x for x in extract_tb(error.__traceback__) if Path(x.filename).stem == module]
            where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
            told = "; ".join([str(error), *getattr(error, "__notes__", [])])
            raise CommandError(f"{type(error).__name__}: {told}{where}") from error
