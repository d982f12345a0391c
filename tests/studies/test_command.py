"""`erasebench study`, with grids and with a plugin's class."""

import gzip
import json
import re
import sys
from pathlib import Path
from statistics import mean

import pytest

import erasebench
from toys import ROOT, TOY_PLUGIN, eraser_plugin, values

GRID = """
description: Two strengths of noise.
concept_kind: categorical
control: original
datasets: [blobs]
erasers: [noise, leace]
grid:
  noise: {strength: [0.5, 1]}
metrics: [alignment]
study:
  notes: [A note.]
  published: {blobs: {"noise:strength=1": {alignment: 0.12}}}
"""

SQUARES = '''
import pandas as pd
import erasebench

class Squares(erasebench.Study):
    """Squares of numbers."""

    name = "squares"

    def __init__(self, count: int = 2):
        self.count = count

    def measure(self, seed):
        return ({"n": n, "square": n * n + seed} for n in range(self.count))

    def table(self, measured):
        return measured.groupby("n", as_index=False)["square"].sum()

    def draw(self, measured, figure):
        figure.add_subplot(title="Parabola").plot(measured["n"], measured["square"])

@erasebench.hookimpl
def erasebench_studies():
    return [Squares]
'''
STUDIES = Path("erasebench-out/studies")


@pytest.fixture
def grid(cli, write):
    write("toy.py", TOY_PLUGIN)

    def grid(*flags, text=GRID, command=("study",), **more):
        return cli(*command, write("g.yaml", text), "--plugin=toy.py", *flags, **more)

    return grid


@pytest.fixture
def squares(cli, write):
    def squares(*arguments, source=SQUARES, **more):
        return cli("study", *arguments, "--plugin", write("s.py", source), **more)

    return squares


def test_a_grid_gives_the_means_of_its_cells_beside_the_papers_value(grid):
    grid("--seeds=2", "--jobs=0")
    scores, table = values(), (STUDIES / "g.md").read_text(encoding="utf-8")
    expected = mean(scores["blobs", "noise:strength=1", seed, "alignment"] for seed in (0, 1))
    assert re.search(rf"noise:strength=1 +\| +{expected:.3f} ± [\d.]+ \| +0.120 \|", table)
    assert "A note." in table
    assert "noise" in (STUDIES / "g.svg").read_text(encoding="utf-8")
    assert (STUDIES / "g.pdf").read_bytes().startswith(b"%PDF")


def test_run_takes_every_combination_of_a_grid(grid):
    text = GRID.partition("study:")[0].replace("leace]", "kram:epochs=2]")
    text = text.replace("noise: {strength: [0.5, 1]}", "kram:epochs=2: {lam: [0, 1], r: [2, 3]}")
    planned = grid("--dry-run", text=text, command=("run", "--suite")).stdout
    points = re.findall(r"kram:epochs=2,lam=(\d),r=(\d) on blobs", planned)
    assert sorted(points) == [("0", "2"), ("0", "3"), ("1", "2"), ("1", "3")]


def test_a_failed_point_has_no_mean_and_other_plugins_stay_out(grid, write):
    write("p.py", eraser_plugin("bystander"))
    text = GRID.replace("leace]", "rlace]").replace("grid:", "grid:\n  rlace: {rank: [999]}")
    shown = grid("--seeds=1", "--jobs=0", "--plugin=p.py", text=text, status=1).stdout
    assert re.search(r"rlace:rank=999 +failed", shown)
    assert "bystander" not in shown


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  noise: {", "  nois: {", "Did you mean"),
        ("[0.5, 1]", "2", "should be a list"),
        ("[0.5, 1]", "[]", "the list is empty"),
        ("[0.5, 1]", "[0.5, 1, 2]", "strength"),
        ("strength=1", "strength=3", "noise:strength=3"),
        ("notes:", "note:", "notes"),
        ("{blobs:", "{blob:", "'blob'"),
        ("{alignment:", "{alignmnt:", "'alignmnt'"),
    ],
)
def test_a_wrong_grid_is_explained_before_anything_runs(grid, old, new, message):
    assert message in grid(text=GRID.replace(old, new), status=2).stderr
    assert not Path("erasebench-out/results").exists()


def test_a_suite_without_a_grid_is_no_study(grid, cli):
    assert (
        "needs a grid" in grid(text=GRID.partition("grid:")[0] + "metrics: [rank]", status=2).stderr
    )
    assert "takes no parameters" in cli("study", "kernels:rows=3", status=2).stderr


def test_a_plugins_study_is_made_again_from_what_it_stored(squares):
    first = squares("squares:count=3", "--seeds=2").stdout
    assert re.search(r"2 +9\b", first)
    [stored] = STUDIES.glob("*.json.gz")
    unable = SQUARES.replace("n * n + seed", "1 / 0")
    assert squares("squares", "--from", stored, "--out=again", source=unable).stdout == first
    for path in {*STUDIES.iterdir()} - {stored}:
        assert Path("again/studies", path.name).read_bytes() == path.read_bytes()


def test_a_study_may_return_an_index_and_have_one_note(squares):
    source = SQUARES.replace(", as_index=False", "").replace(
        "    name =", "    notes = 'Hi.'\n    name ="
    )
    shown = squares("squares", "--seeds=1", source=source).stdout
    assert re.search(r"n +square\n[- ]+\n0 +0\n1 +1\n", shown)
    assert "Hi." in shown


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('({"n": n, "square": n * n + seed} for n in range(self.count))', '{"n": 1}', "must yield"),
        ('.groupby("n", as_index=False)', "", "two columns"),
    ],
)
def test_a_wrong_return_value_is_explained(squares, old, new, message):
    assert message in squares("squares", source=SQUARES.replace(old, new), status=2).stderr


def test_a_fault_in_the_figure_loses_no_measurement(squares):
    broken = SQUARES.replace("add_subplot", "add_nothing")
    assert "add_nothing" in squares("squares", source=broken, status=1).stderr
    assert "square" in squares("squares", "--from", STUDIES / "squares.json.gz").stdout


def test_a_missing_extra_is_named(squares, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    assert '".[umap]"' in cli("study", "umap", status=2).stderr
    monkeypatch.setitem(sys.modules, "erasebench.render.figures.canvas", None)
    assert '".[plots]"' in squares("squares").stderr
    assert (STUDIES / "squares.md").exists()


def test_other_files_are_not_taken_for_measurements(squares):
    squares("squares")
    path = STUDIES / "squares.json.gz"
    assert "from the study squares" in squares("umap", "--from", path, status=2).stderr
    whole = path.read_bytes()
    newer = json.dumps(json.loads(gzip.decompress(whole)) | {"format": 2}).encode()
    for content, message in [(whole[:-9], "damaged"), (gzip.compress(newer), "format 2")]:
        path.write_bytes(content)
        assert message in squares("squares", "--from", path, status=2).stderr


def test_measurements_of_format_1_open_whole(squares):
    shown = squares("squares", "--from", ROOT / "tests/stored/v1-study.json.gz").stdout
    assert "squares:count=3" in shown
    assert re.findall(r"^ *(\d) +(\d) *$", shown, re.M) == [("0", "1"), ("1", "3"), ("2", "9")]


def test_stored_measurements_are_shown_with_their_own_parameters(squares):
    noted = SQUARES.replace("self.count = count", "self.count, self.notes = count, f'Of {count}.'")
    squares("squares:count=3", source=noted)
    stored = ["--from", next(STUDIES.glob("*.json.gz"))]
    assert "Of 3." in squares("squares", *stored, source=noted).stdout
    assert "are of squares:count=3" in squares("squares:count=4", *stored, status=2).stderr
    assert "--seeds has no effect" in squares("squares:count=3", *stored, "--seeds=1").stderr


def test_python_gets_the_table(write):
    plugins = [write("s.py", SQUARES), write("toy.py", TOY_PLUGIN)]
    table = erasebench.study("squares:count=3", seeds=2, plugins=plugins)
    assert table.to_dict("list") == {"n": ["0", "1", "2"], "square": ["1", "3", "9"]}
    assert erasebench.study("squares", stored=next(STUDIES.glob("*.gz")), plugins=plugins).equals(
        table
    )
    table = erasebench.study(write("g.yaml", GRID), seeds=1, plugins=plugins)
    assert table.set_index("Method").loc["original", "A_k ↑"] == "1.000"
