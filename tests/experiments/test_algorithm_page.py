"""The worked merge of docs/algorithm.md is what the stages compute."""

import re
from pathlib import Path

import numpy as np
import pytest

from stedc.pipeline import merge_level
from stedc.reference.checks.intermediates import run_stage

PAGE = Path(__file__).parents[2] / "docs" / "algorithm.md"


def test_every_number_of_the_worked_merge(stages):
    text = PAGE.read_text(encoding="utf-8").split("## A worked merge")[1]
    d, e = (np.array([re.search(rf" {x} = \((.*?)\)", text)[1].split(",")], float) for x in "de")
    torn = run_stage(stages.tear, stages.device, d, e, 3)
    halves, halves_v = run_stage(stages.leaves, stages.device, torn, True)
    spectrum, merge = run_stage(merge_level, stages.device, halves, torn, stages)
    vector = run_stage(stages.vectors, stages.device, merge, halves_v)[0, :, 0]

    update, deflation, roots, weights, columns = merge
    equation, unit = deflation.equation, 2.0 ** torn.exponent[0]
    assert (unit, update.rho[0] * unit, equation.count[0]) == (8, 2, 3)
    poles, offset = (x[0, :3] * deflation.scale[0] * unit for x in (equation.poles, roots.offset))
    origin = poles[roots.origin[0, :3]]
    u = weights[0, :3] / (poles - origin[0] - offset[0])
    computed = {
        "leaf eigenvalue": halves.w.ravel() * unit,
        "size of its vector at the tear": abs(np.append(halves.ends[0, 1], halves.ends[1, 0])),
        "pole": update.poles[0] * unit,
        "size of z": abs(update.z[0]),
        "slot that takes its z": deflation.survivor[0],
        "surviving pole": poles,
        "surviving z": equation.z[0, :3],
        "origin": origin,
        "offset": offset,
        "ẑ": weights[0, :3],
        "ẑ / (poles − root 0)": u,
        "the same, normalised": u * deflation.scale[0] * unit / columns.norm[0, 0],
        "its slot": columns.slot[0],
        "eigenvalue of T": spectrum.w[0] * unit,
        "vector of 1.2907": vector * np.sign(vector[1]),
    }
    printed = {
        name: [float(cell) for cell in cells.replace("−", "-").split("|")]
        for name, cells in re.findall(r"^\| (.*?) \| (.*) \|$(?!\n\|-)", text, re.MULTILINE)
    }
    assert printed.keys() == computed.keys()
    for name, row in printed.items():
        assert row == pytest.approx(computed[name].tolist(), abs=5e-5), name
