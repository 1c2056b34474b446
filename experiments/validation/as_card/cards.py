"""The cards that this one can stand in for, and the changes to the solver's modules for each."""

import os
from functools import cache
from types import ModuleType

from experiments.validation.as_card import green
from stedc.kernels.launch.device import Device
from stedc.kernels.launch.source import ROOT

VARIABLE = "STEDC_AS_CARD"
CAPABILITIES, GREEN = {"compute_75": 75, "compute_86": 86}, "green_16"
CARDS = *CAPABILITIES, GREEN


def adapt(module: ModuleType) -> None:
    """`module` is `runtime`, `loader` or `cublas` of `stedc.kernels.launch`, just executed."""
    card, name = os.environ.get(VARIABLE), module.__name__.rpartition(".")[2]
    if card == GREEN:
        green.adapt(name, module)
    elif card and name == "runtime":
        describe = module.describe
        module.describe = cache(lambda index: limited(describe(index), card))
        build_ptx(module.cupy.cuda.compiler, CAPABILITIES[card])


def limited(own: Device, card: str) -> Device:
    from stedc.kernels.tuning.forcing import SM_75, SM_86  # which imports the adapted modules

    limits = {75: SM_75, 86: SM_86}[CAPABILITIES[card]]
    return own.within(limits)._replace(name=f"{own.name} as {card}")


def build_ptx(compiler: ModuleType, capability: int) -> None:
    """Has CuPy build our kernels, and no others, as that card's PTX, which the driver compiles."""
    build, target = compiler._compile_with_cache_cuda, compiler._get_arch_for_options_for_nvrtc

    def build_ours(source: str, options: tuple, arch: str | None, *rest: object) -> object:
        return build(source, options, str(capability) if f"-I{ROOT}" in options else arch, *rest)

    def target_ptx(arch: str | None = None) -> tuple[str, str]:
        return (f"-arch=compute_{arch}", "ptx") if arch == str(capability) else target(arch)

    compiler._compile_with_cache_cuda = build_ours
    compiler._get_arch_for_options_for_nvrtc = target_ptx
