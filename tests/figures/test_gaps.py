import numpy as np
import pytest

import figures
from divergences.models.examples import example_4, example_5
from figures.gaps import SEQUENCE_DIVERGENCES
from figures.surfaces import counterexample_gap, sequence_gap


def test_the_counter_example_is_negative_even_near_the_origin():
    surface = counterexample_gap(np.array([1e-6, 1e-4, 0.1, 0.5, 0.9, 0.9999]))
    assert (surface.values < 0).all()
    assert surface.values[2, 4] == pytest.approx(-0.008476651257277772)
    assert figures.counterexample(9).axes[0].collections[0].zmax < 0


@pytest.mark.parametrize("name", SEQUENCE_DIVERGENCES)
@pytest.mark.parametrize(
    ("family", "axis"), [(example_4, np.linspace(-4, 4, 7)), (example_5, np.linspace(0.1, 0.9, 7))]
)
def test_sequence_gaps_vanish_only_on_the_diagonal(name, family, axis):
    assert (np.sign(sequence_gap(family, axis, name).values) == 1 - np.eye(7)).all()


def test_x_is_horizontal():
    assert sequence_gap(example_4, np.array([0.0, 2.0]), "kl").values[1, 0] == pytest.approx(
        0.07833065626277977
    )


def test_fourteen_labelled_panels():
    panels = [axes for axes in figures.autoregressive(5).axes if axes.get_title()]
    assert len({axes.get_title() for axes in panels}) == 14
    assert all(
        axes.get_xlabel() and axes.get_ylabel() and axes.collections[0].colorbar for axes in panels
    )


def test_command(command, tmp_path):
    command("figures", "counterexample", "--out", "pictures", "--format", "pdf")
    assert (tmp_path / "pictures" / "counterexample.pdf").read_bytes().startswith(b"%PDF")
    assert "'autoregressive'" in command("figures", "other", "--out", ".", status=2).stderr
