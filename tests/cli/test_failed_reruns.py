"""A rerun that fails is reported, and replaces nothing that was good."""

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

GOOD = eraser_plugin("p", transform="return X[:, :2]")
BROKEN = eraser_plugin("p", fit="1 / 0")
KEPT = "Kept from an earlier run, since the rerun failed or was skipped"
METRIC = """
import erasebench

class Narrow(erasebench.Metric):
    name, higher_is_better = "narrow", True

    def score(self, evaluation):
        assert evaluation.test.Z.shape[1] != 3
        return 7

@erasebench.hookimpl
def erasebench_metrics():
    return [Narrow]
"""


@pytest.fixture
def run(toy_run, write):
    def run(source, *flags, **options):
        return toy_run("--plugin", write("p.py", source), "--eraser=p", *flags, **options)

    return run


def reasons():
    return {row["metric"]: row["reason"] for row in score_rows() if row["eraser"] == "p"}


def test_the_good_result_stays_but_never_passes_for_the_new_codes(run, cli):
    run(GOOD)
    before = values()
    for _ in range(2):
        failed = run(BROKEN, status=1)
        assert "1 stored, 1 to run" in failed.stderr
        assert "failed: ZeroDivisionError" in flowed(failed.stdout)
    assert "1 / 0" in next(Path().rglob("p/*.traceback.txt")).read_text()
    assert values() == before
    assert set(reasons().values()) == {f"{KEPT}: ZeroDivisionError: division by zero"}
    assert f"p: {KEPT}: ZeroDivisionError" in flowed(cli("leaderboard").stdout)
    assert "from an earlier run" in cli("pack", "--out=all.jsonl.gz").stderr

    assert "2 have a stored fit" in run(GOOD, "--metric=alignment:k=3").stderr
    assert "0 to run" in run(GOOD).stderr
    assert fits() == ["p"] * 3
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
def test_it_also_outlasts_a_skip_or_a_broken_dataset(run, write, eraser, dataset, status):
    run(GOOD)
    before = values()
    write("toy.py", dataset)
    run(eraser, status=status)
    assert values() == before
    assert reasons()["rank"].startswith(KEPT)


def test_a_metric_that_fails_keeps_its_score_and_mixes_no_fits(run, write):
    flags = ["--plugin", write("m.py", METRIC), "--metric=narrow", "--metric=rank"]
    run(GOOD, *flags)
    before = values()
    told = run(GOOD.replace(":2", ":3"), *flags, status=1).stderr
    assert "no room" not in told
    assert values() == before

    write("m.py", METRIC.replace("return 7", "return 1 / 0"))
    run(GOOD, *flags, status=1)
    assert values() == before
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
    def study(source, status):
        plugins = ["--plugin", write("toy.py", TOY_PLUGIN), "--plugin", write("p.py", source)]
        shown = cli("study", "grid.yaml", *plugins, "--seeds=1", status=status)
        return shown, {path: path.read_bytes() for path in Path().glob("*/studies/grid.[!j]*")}

    erasers = "erasers: [p, noise]\ngrid: {noise: {strength: [1]}}"
    write("grid.yaml", TOY_SUITE.replace("erasers: [random, leace, inlp]", erasers))
    monkeypatch.setattr("erasebench.render.figures.canvas.render_figure", lambda *_: b"A figure")
    _, before = study(GOOD, 0)
    measurements = Path("erasebench-out/studies/grid.json.gz").read_bytes()
    shown, after = study(BROKEN, 1)
    assert "failed" in shown.stdout
    assert (len(after), after) == (3, before)
    assert Path("erasebench-out/studies/grid.json.gz").read_bytes() == measurements

    monkeypatch.setattr("erasebench.render.figures.canvas.render_figure", lambda *_: 1 / 0)
    assert study(eraser_plugin("p"), 1)[1] == before


def test_the_report_on_own_data_stays(cli, write, table, fast):
    flags = ["--data=people.csv", "--concept=gender", fast, "--eraser=p", "--report=report.md"]
    cli("run", *flags, "--plugin", write("p.py", GOOD))
    before = Path("report.md").read_bytes()
    told = cli("run", *flags, "--plugin", write("p.py", BROKEN), status=1).stderr
    assert "report.md is left as it was" in told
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
