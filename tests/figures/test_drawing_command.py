import pytest

import divergences as dv
import figures
from figures.__main__ import NAMES, draw


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_formats(tmp_path, kind, start):
    draw(tmp_path, ["levels-of-detail"], kind=kind)
    assert (tmp_path / f"levels-of-detail.{kind}").read_bytes().startswith(start)


def test_every_name_is_a_function():
    assert {name.replace("-", "_") for name in NAMES} <= set(dir(figures))


def test_command(command, tmp_path):
    command("figures", "bfs", "--out", "pictures", "--format", "svg")
    assert [path.name for path in (tmp_path / "pictures").iterdir()] == ["bfs.svg"]
    assert "'autoregressive'" in command("figures", "other", "--out", ".", status=2).stderr


def test_a_notebook_shows_the_picture():
    assert figures.levels_of_detail()._repr_png_().startswith(b"\x89PNG")


def test_a_live_model_is_drawn_as_ours_is():
    asia = dv.load("asia")
    changed = asia.with_tables({"smoke": [0.2, 0.8]})
    ours, theirs = (
        figures.divergence_graph(asia, q, "kl").as_png() for q in (changed, dv.to_pgmpy(changed))
    )
    assert theirs == ours
