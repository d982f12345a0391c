"""`erasebench study` runs a suite file's grid of settings, or a `Study` class from a plugin."""

import gzip
import json
import re
import sys
from pathlib import Path
from statistics import mean

import pytest

import erasebench
from toys import ROOT, TOY_PLUGIN, eraser_plugin, values

STUDIES = Path("erasebench-out/studies")

# The dataset `blobs` comes from TOY_PLUGIN.
GRID_SUITE = """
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

# Its table sums n² + seed over the seeds. With count=3 and two seeds, that gives 1, 3 and 9.
SQUARES_PLUGIN = '''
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


@pytest.fixture
def study_grid(cli, write):
    """Return a function that runs `erasebench study` on a suite file."""
    write("toy.py", TOY_PLUGIN)

    def run_study(*flags, suite=GRID_SUITE, status=0):
        """Write the suite to grid.yaml, run it as a study, and check the exit status."""
        return cli("study", write("grid.yaml", suite), "--plugin=toy.py", *flags, status=status)

    return run_study


@pytest.fixture
def study(cli, write):
    """Return a function that runs `erasebench study` with the plugin that defines `squares`."""

    def run_study(*arguments, plugin=SQUARES_PLUGIN, status=0):
        """Write the plugin's source to a file, run the command, and check the exit status."""
        return cli("study", *arguments, "--plugin", write("squares.py", plugin), status=status)

    return run_study


def test_a_grid_gives_the_means_of_its_cells_beside_the_papers_value(study_grid):
    study_grid("--seeds=2", "--jobs=0")

    scores = values()  # The keys are (dataset, eraser, seed, metric).
    expected = mean(scores["blobs", "noise:strength=1", seed, "alignment"] for seed in (0, 1))
    table = (STUDIES / "grid.md").read_text(encoding="utf-8")
    assert re.search(rf"noise:strength=1 +\| +{expected:.3f} ± [\d.]+ \| +0.120 \|", table)
    assert "A note." in table
    assert "noise" in (STUDIES / "grid.svg").read_text(encoding="utf-8")
    assert (STUDIES / "grid.pdf").read_bytes().startswith(b"%PDF")


def test_run_takes_every_combination_of_a_grid(cli, write):
    suite = """
        description: Two settings of KRaM, with two values each.
        concept_kind: categorical
        control: original
        datasets: [blobs]
        erasers: [noise, kram:epochs=2]
        grid:
          kram:epochs=2: {lam: [0, 1], r: [2, 3]}
        metrics: [alignment]
    """
    write("grid.yaml", suite)
    write("toy.py", TOY_PLUGIN)

    plan = cli("run", "--suite", "grid.yaml", "--plugin=toy.py", "--dry-run").stdout

    combinations = re.findall(r"kram:epochs=2,lam=(\d),r=(\d) on blobs", plan)
    assert sorted(combinations) == [("0", "2"), ("0", "3"), ("1", "2"), ("1", "3")]


def test_a_failed_point_has_no_mean_and_other_plugins_stay_out(study_grid, write):
    write("bystander.py", eraser_plugin("bystander"))
    # R-LACE fails, because the data has far fewer than 999 dimensions to remove.
    suite = GRID_SUITE.replace("leace]", "rlace]")
    suite = suite.replace("grid:", "grid:\n  rlace: {rank: [999]}")

    output = study_grid("--seeds=1", "--jobs=0", "--plugin=bystander.py", suite=suite, status=1)

    assert re.search(r"rlace:rank=999 +failed", output.stdout)
    assert "bystander" not in output.stdout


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
def test_a_wrong_grid_is_explained_before_anything_runs(study_grid, old, new, message):
    output = study_grid(suite=GRID_SUITE.replace(old, new), status=2)

    assert message in output.stderr
    assert not Path("erasebench-out/results").exists()


def test_a_suite_without_a_grid_is_no_study(study_grid):
    before_grid, _, _ = GRID_SUITE.partition("grid:")

    output = study_grid(suite=before_grid + "metrics: [rank]", status=2)

    assert "needs a grid" in output.stderr


def test_a_built_in_grid_takes_no_parameters(cli):
    assert "takes no parameters" in cli("study", "kernels:rows=3", status=2).stderr


def test_a_plugins_study_is_made_again_from_what_it_stored(study):
    first = study("squares:count=3", "--seeds=2")
    assert re.search(r"2 +9\b", first.stdout)
    [measurements] = STUDIES.glob("*.json.gz")
    cannot_measure = SQUARES_PLUGIN.replace("n * n + seed", "1 / 0")

    again = study("squares", "--from", measurements, "--out=again", plugin=cannot_measure)

    assert again.stdout == first.stdout
    for path in set(STUDIES.iterdir()) - {measurements}:
        assert Path("again/studies", path.name).read_bytes() == path.read_bytes()


def test_a_study_may_return_a_series_with_an_index_and_have_one_note(study):
    plugin = SQUARES_PLUGIN.replace(", as_index=False", "")
    plugin = plugin.replace("    name =", "    notes = 'Hi.'\n    name =")

    output = study("squares", "--seeds=1", plugin=plugin)

    assert re.search(r"n +square\n[- ]+\n0 +0\n1 +1\n", output.stdout)
    assert "Hi." in output.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('({"n": n, "square": n * n + seed} for n in range(self.count))', '{"n": 1}', "must yield"),
        ('.groupby("n", as_index=False)', "", "two columns"),
    ],
)
def test_a_wrong_return_value_is_explained(study, old, new, message):
    output = study("squares", plugin=SQUARES_PLUGIN.replace(old, new), status=2)
    assert message in output.stderr


def test_a_fault_in_the_figure_loses_no_measurement(study):
    cannot_draw = SQUARES_PLUGIN.replace("add_subplot", "add_nothing")

    failed = study("squares", plugin=cannot_draw, status=1)
    mended = study("squares", "--from", STUDIES / "squares.json.gz")

    assert "add_nothing" in failed.stderr
    assert "square" in mended.stdout


def test_a_study_that_needs_a_missing_extra_names_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)  # This makes the import fail.
    assert '".[umap]"' in cli("study", "umap", status=2).stderr


def test_without_the_extra_for_plots_the_table_is_still_written(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "erasebench.render.figures.canvas", None)

    output = study("squares")

    assert '".[plots]"' in output.stderr
    assert (STUDIES / "squares.md").exists()


def test_other_files_are_not_taken_for_measurements(study):
    study("squares")
    path = STUDIES / "squares.json.gz"
    content = path.read_bytes()

    assert "from the study squares" in study("umap", "--from", path, status=2).stderr

    path.write_bytes(content[:-9])
    assert "damaged" in study("squares", "--from", path, status=2).stderr

    in_newer_format = json.loads(gzip.decompress(content)) | {"format": 2}
    path.write_bytes(gzip.compress(json.dumps(in_newer_format).encode()))
    assert "format 2" in study("squares", "--from", path, status=2).stderr


def test_measurements_of_format_1_open_whole(study):
    output = study("squares", "--from", ROOT / "tests/stored/v1-study.json.gz")

    assert "squares:count=3" in output.stdout
    table_rows = re.findall(r"^ *(\d) +(\d) *$", output.stdout, re.MULTILINE)
    assert table_rows == [("0", "1"), ("1", "3"), ("2", "9")]


def test_stored_measurements_are_shown_with_their_own_parameters(study):
    count_in_note = SQUARES_PLUGIN.replace(
        "self.count = count", "self.count = count\n        self.notes = f'Of {count}.'"
    )
    study("squares:count=3", plugin=count_in_note)
    from_stored = ["--from", next(STUDIES.glob("*.json.gz"))]

    assert "Of 3." in study("squares", *from_stored, plugin=count_in_note).stdout
    assert "are of squares:count=3" in study("squares:count=4", *from_stored, status=2).stderr
    assert "--seeds has no effect" in study("squares:count=3", *from_stored, "--seeds=1").stderr


def test_python_gets_the_table_of_a_plugins_study_also_from_stored_measurements(write):
    plugins = [write("squares.py", SQUARES_PLUGIN)]

    table = erasebench.study("squares:count=3", seeds=2, plugins=plugins)
    assert table.to_dict("list") == {"n": ["0", "1", "2"], "square": ["1", "3", "9"]}

    from_stored = erasebench.study("squares", stored=next(STUDIES.glob("*.gz")), plugins=plugins)
    assert from_stored.equals(table)


def test_python_gets_the_table_of_a_grid(write):
    plugins = [write("toy.py", TOY_PLUGIN)]

    table = erasebench.study(write("grid.yaml", GRID_SUITE), seeds=1, plugins=plugins)

    assert table.set_index("Method").loc["original", "A_k ↑"] == "1.000"
