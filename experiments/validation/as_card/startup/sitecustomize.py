"""Python runs this as it starts. It imports nothing until the solver's runtime is imported."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

ADAPTED = "stedc.kernels.launch.cupy_runtime"


class Adapter:
    """Finds that module as usual, and has it changed before anything imports from it."""

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name != ADAPTED or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: ModuleType) -> None:
            execute(module)
            from experiments.validation.as_card.cards import adapt

            adapt(module)

        spec.loader.exec_module = execute_and_adapt
        return spec


sys.meta_path.insert(0, Adapter())

others = [x for x in sys.path if Path(x).resolve() != Path(__file__).resolve().parent]
if shadowed := PathFinder.find_spec("sitecustomize", others):
    shadowed.loader.exec_module(module_from_spec(shadowed))
