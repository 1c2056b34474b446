"""A figure's title and frame are enough to make its image other than blank."""

import numpy as np
import pytest
from matplotlib.figure import Figure


@pytest.fixture
def saved_figures(monkeypatch):
    figures, save = [], Figure.savefig

    def save_noting(figure, *arguments, **options):
        save(figure, *arguments, **options)
        figures.append(figure)

    monkeypatch.setattr(Figure, "savefig", save_noting)
    return figures


def marks(axes):
    """How many points and bars of data lie within the axes. Lines across them are not data."""
    points = [line.get_xydata() for line in axes.lines if line.get_transform() is axes.transData]
    points += [dots.get_offsets() for dots in axes.collections]
    points += [[bar.get_center()] for bar in axes.patches if bar.get_width() and bar.get_height()]
    x, y = np.concatenate([np.empty((0, 2)), *points]).T
    (left, right), (bottom, top) = axes.get_xbound(), axes.get_ybound()
    return np.count_nonzero((left <= x) & (x <= right) & (bottom <= y) & (y <= top))
