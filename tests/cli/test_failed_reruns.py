"""A rerun that fails is reported, and replaces nothing that was good.

`toy_run` calls `erasebench run` on the made-up dataset `blobs`, and the control `original` always
runs too. `fits()` lists the fits of the eraser `p` so far, and `values()` returns the successful
scores by (dataset, eraser, seed, metric). The exit status is 1 if a cell failed.
"""

from pathlib import Path

import pytest

from erasebench import InputError
from erasebench.formats.writers.dispatch import write_tables
from toys import (
    RANKED_SUITE,
    TOY_PLUGIN,
    TOY_SUITE,
    eraser_plugin,
    fits,
    flowed,
    score_rows,
    values,
)

# The source of two versions of the eraser `p`.
GOOD = eraser_plugin("p", transform="return X[:, :2]")
BROKEN = eraser_plugin("p", fit="1 / 0")
KEPT = "Kept from an earlier run, since the rerun failed or was skipped"

# A plugin whose metric is always 7, but fails on an output of three columns.
METRIC = """
import erasebench

class Narrow(erasebench.Metric):
    name = "narrow"
    higher_is_better = True

    def score(self, evaluation):
        assert evaluation.test.Z.shape[1] != 3
        return 7

@erasebench.hookimpl
def erasebench_metrics():
    return [Narrow]
"""


@pytest.fixture
def run(toy_run, write):
    """Return a function that writes the given source of the eraser `p`, and runs that eraser."""

    def run(source, *flags, status=0):
        write("p.py", source)
        return toy_run("--plugin=p.py", "--eraser=p", *flags, status=status)

    return run


def reasons():
    """Return the `reason` that scores.csv gives for each score of the eraser `p`, by metric."""
    return {row["metric"]: row["reason"] for row in score_rows() if row["eraser"] == "p"}


def test_a_good_result_is_kept_with_a_note_and_never_passes_for_that_of_the_new_code(run, cli):
    run(GOOD)
    scores_before = values()

    for _ in range(2):  # The second run must try again, and not take the kept result as its own.
        failed = run(BROKEN, status=1)
        assert "1 stored, 1 to run" in failed.stderr
        assert "failed: ZeroDivisionError" in flowed(failed.stdout)

    traceback_file = next(Path().rglob("p/*.traceback.txt"))
    assert "1 / 0" in traceback_file.read_text()
    assert values() == scores_before
    assert set(reasons().values()) == {f"{KEPT}: ZeroDivisionError: division by zero"}
    assert f"p: {KEPT}: ZeroDivisionError" in flowed(cli("leaderboard").stdout)
    assert "from an earlier run" in cli("pack", "--out=all.jsonl.gz").stderr

    # With the old code back, the kept fit and scores hold again, and the notes go.
    assert "2 have a stored fit" in run(GOOD, "--metric=alignment:k=3").stderr
    assert "0 to run" in run(GOOD).stderr
    assert fits() == ["p"] * 3  # The good fit, and the two that failed.
    assert set(reasons().values()) == {""}
    assert not list(Path().rglob("*.traceback.txt"))


def test_a_mended_plugin_replaces_the_kept_result(run):
    run(GOOD)
    run(BROKEN, status=1)
    run(eraser_plugin("p"))
    assert values()["blobs", "p", 0, "rank"] == 6
    assert set(reasons().values()) == {""}


@pytest.mark.parametrize(
    ("eraser", "dataset", "status"),
    [
        (eraser_plugin("p", fit="raise erasebench.Unavailable('No GPU.')"), TOY_PLUGIN, 0),
        (GOOD, TOY_PLUGIN.replace("X = np", "1 / 0; X = np"), 1),
    ],
    ids=["skipped", "dataset fails"],
)
def test_a_good_result_also_outlasts_a_skip_or_a_broken_dataset(
    run, write, eraser, dataset, status
):
    run(GOOD)
    before = values()
    write("toy.py", dataset)
    run(eraser, status=status)
    assert values() == before
    assert reasons()["rank"].startswith(KEPT)


def test_a_metric_that_fails_keeps_its_score_and_mixes_no_fits(run, write):
    flags = ["--plugin", write("m.py", METRIC), "--metric=narrow", "--metric=rank"]
    run(GOOD, *flags)
    scores_before = values()

    # `narrow` fails on a new fit. That fit's rank of 3 must not be stored beside the old `narrow`.
    three_columns = GOOD.replace(":2", ":3")
    result = run(three_columns, *flags, status=1)
    assert "no room" not in result.stderr  # The new fit is dropped, but not for lack of space.
    assert values() == scores_before

    # An edited `narrow` fails on the old fit.
    write("m.py", METRIC.replace("return 7", "return 1 / 0"))
    run(GOOD, *flags, status=1)
    assert values() == scores_before
    assert reasons() == {"narrow": f"{KEPT}: ZeroDivisionError: division by zero", "rank": ""}


def test_a_failure_replaces_no_cell_of_a_pack(run, cli):
    run(GOOD)
    cli("pack", "--out=all.jsonl.gz")
    before = Path("all.jsonl.gz").read_bytes()
    run(BROKEN, "--out=other", status=1)
    assert "only as failed" in cli("pack", "other", "--out=all.jsonl.gz", status=2).stderr
    assert Path("all.jsonl.gz").read_bytes() == before


def test_a_rivals_older_copy_does_not_stand_in_for_a_failure(run, write):
    write("toy.yaml", RANKED_SUITE)
    run(GOOD, "--dataset=blobs", "--out=rivals")
    shown = run(BROKEN, "--against=rivals", "--details", status=1).stdout
    assert "p failed: ZeroDivisionError" in flowed(shown)


def test_a_study_keeps_its_files_if_a_cell_or_its_figure_fails(cli, write, monkeypatch):
    def run_study(source, status):
        plugins = ["--plugin", write("toy.py", TOY_PLUGIN), "--plugin", write("p.py", source)]
        return cli("study", "grid.yaml", *plugins, "--seeds=1", status=status)

    def rendered_files():
        # Every file of the study but its measurements, which are in grid.json.gz.
        return {path: path.read_bytes() for path in Path().glob("*/studies/grid.[!j]*")}

    erasers = "erasers: [p, noise]\ngrid: {noise: {strength: [1]}}"
    write("grid.yaml", TOY_SUITE.replace("erasers: [random, leace, inlp]", erasers))
    render_figure = "erasebench.render.figures.canvas.render_figure"
    monkeypatch.setattr(render_figure, lambda *_: b"A figure")
    run_study(GOOD, status=0)
    files_before = rendered_files()
    measurements_file = Path("erasebench-out/studies/grid.json.gz")
    measurements_before = measurements_file.read_bytes()

    assert "failed" in run_study(BROKEN, status=1).stdout
    assert len(rendered_files()) == 3
    assert rendered_files() == files_before
    assert measurements_file.read_bytes() == measurements_before

    monkeypatch.setattr(render_figure, lambda *_: 1 / 0)
    run_study(eraser_plugin("p"), status=1)
    assert rendered_files() == files_before


def test_a_failed_rerun_leaves_the_report_on_own_data_as_it_was(cli, write, table, fast):
    flags = ["--data=people.csv", "--concept=gender", fast, "--eraser=p", "--report=report.md"]
    cli("run", *flags, "--plugin", write("p.py", GOOD))
    before = Path("report.md").read_bytes()

    result = cli("run", *flags, "--plugin", write("p.py", BROKEN), status=1)

    assert "report.md is left as it was" in result.stderr
    assert Path("report.md").read_bytes() == before


def test_an_export_that_fails_halfway_can_be_made_again(cli, toy_run, monkeypatch):
    def write_only_train(path, *arguments):
        if path.stem != "train":
            raise InputError("The disk is full.")
        write_tables(path, *arguments)

    export = ["export", "--suite=toy.yaml", "--plugin=toy.py", "--dataset=blobs", "--out=rows"]
    with monkeypatch.context() as patch:
        patch.setattr("erasebench.workflows.export.write_tables", write_only_train)
        assert "The disk is full" in cli(*export, status=2).stderr
    assert list(Path("rows").iterdir()) == []
    cli(*export)
    assert {path.stem for path in Path("rows").iterdir()} == {"train", "erase", "manifest"}
