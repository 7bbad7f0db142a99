import pytest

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
