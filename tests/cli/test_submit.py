"""An author adds an eraser to the published leaderboards."""

import json
import re
import shutil
from pathlib import Path

import pytest

from erasebench.results.packs import read_results, write_pack
from erasebench.workflows.publication import board_of, publish, read_parts
from toys import RANKED_SUITE, eraser_plugin, flowed
from upgrades import installing

FOLDER, OUT = Path("leaderboards"), Path("erasebench-out")
SUITE = re.sub("erasers: .*", "erasers: [leace]", RANKED_SUITE)


def files():
    return {each: each.read_bytes() for each in FOLDER.rglob("*") if each.is_file()}


def republished():
    return publish(board_of(parts := read_parts(FOLDER)), parts, FOLDER)


@pytest.fixture
def run(toy_run, write, monkeypatch):
    """Two parts are published, and it runs the author's eraser against the first."""
    for module in ("trade_off", "by_rows"):  # Drawing would be most of the work.
        monkeypatch.setattr(
            f"erasebench.render.figures.{module}.render_figure", lambda *_: b"<svg/>"
        )
    for name in ("other", "toy"):
        write("toy.yaml", f"{SUITE}name: {name}")
        toy_run("--seeds=2")  # The second reuses the first's scores.
        write_pack(
            FOLDER / name / "results.jsonl.gz", [e for e in read_results([OUT]) if e.suite == name]
        )
    republished()
    write("mine.py", eraser_plugin("ours", transform="return X[:, 1:]"))
    return lambda *flags, **more: toy_run("--plugin=mine.py", "--out=mine", *flags, **more)


@pytest.fixture
def submit(cli):
    plugins = ["--plugin=toy.py", "--plugin=mine.py"]
    return lambda *flags, **more: cli("submit", "mine", *plugins, *flags, **more)


def test_only_the_tables_that_gain_a_row_change(run, submit):
    before = files()
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3")
    done = submit()
    changed = {path for path, content in files().items() if before.get(path) != content}
    assert {each.as_posix().removeprefix("leaderboards/") for each in changed} <= {
        *("toy/eraser-ours.jsonl.gz", "toy/README.md", "site/.erasebench-site"),
        *(f"site/{each}.html" for each in ("index", "leaderboards", "methods", "rankings/toy")),
        *(f"site/methods/{each}.html" for each in ("ours", "leace")),
        *(e.relative_to(FOLDER).as_posix() for e in FOLDER.glob("site/datasets/blobs-shift-3*")),
    }
    assert {str(each) for each in changed if each.suffix} <= {*done.stdout.split()}
    assert "ours on blobs:shift=3 (suite toy, profile quick, protocol 3): score" in done.stdout
    assert "gives the same scores" in done.stderr
    assert done.stderr.count("Drawing") == 2
    assert "Only in the full tables: ours." in (FOLDER / "toy/README.md").read_text("utf-8")
    assert republished() == []


def test_results_on_one_dataset_leave_the_overall_ranking_and_the_front_page(run, submit):
    def ranking():
        page = (FOLDER / "toy/README.md").read_text("utf-8")
        return re.findall(r"^(?:###|\|).*", page, re.M)

    def front_page():
        return re.findall(r"<h3>.*?</dl>", (FOLDER / "site/index.html").read_text("utf-8"), re.S)

    before = ranking(), front_page()
    assert "on blobs, blobs:shift=3 (" in before[0][0]
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3")
    # Nor can the results bring a declaration of their own.
    for path in Path("mine").rglob("seed-*.json"):
        result = json.loads(path.read_text())
        result["ranking"]["datasets"] = ["blobs:shift=3"]
        path.write_text(json.dumps(result | {"suite_role": "red-team"}))
    submit("--rerun=0")
    assert (ranking(), front_page()) == before
    pages = FOLDER.glob("site/datasets/blobs-shift-3*.html")
    assert any(">ours<" in page.read_text("utf-8") for page in pages)

    run("--against=leaderboards/toy")
    submit("--rerun=0")
    assert any(line.startswith("| ours ") for line in ranking())


def test_a_submission_replaces_no_published_row_and_only_its_own_cells(run, submit, cli):
    run("--seeds=2", "--dataset=blobs")
    submit("--rerun=0")
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3", "--out=more")
    cli("pack", "more", "--out=more.jsonl.gz")
    for _ in range(2):
        cli("submit", "more.jsonl.gz", "--rerun=0")
    pack = read_results([FOLDER / "toy/eraser-ours.jsonl.gz"])
    assert [each.eraser.name for each in pack] == ["ours"] * 4
    # A pack that was added by hand may hold the control too.
    expected = read_parts(FOLDER)
    cli("pack", "mine", "more", "--out=leaderboards/toy/eraser-ours.jsonl.gz")
    assert read_parts(FOLDER) == expected


def test_results_that_cannot_be_compared_are_refused(run, submit):
    before = files()
    for flags, cause in {
        "--seeds=1": "has the seeds 0, and the table has 0, 1",
        "--attacker=neighbours": "met other attackers",
        "--metric=rank": "lacks a metric",
        "--max-rows=200": "No published table",
        "--eraser=leace": "add no row",
    }.items():
        run("--dataset=blobs", "--seeds=2", flags)
        assert cause in flowed(submit(status=2).stderr)
        shutil.rmtree("mine")
    assert files() == before


def test_a_failure_a_false_score_and_a_missing_plugin_change_nothing(run, submit, cli, write):
    before = files()
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3")
    assert "--plugin" in cli("submit", "mine", "--plugin=toy.py", status=2).stderr
    assert "--into" in submit("--into=elsewhere", status=2).stderr
    [path] = Path("mine").rglob("seed-0.json")
    result = json.loads(path.read_text())
    result["scores"][1]["value"] -= 0.1
    path.write_text(json.dumps(result))
    assert "another retention" in submit(status=1).stderr
    result["ranking"]["control"] = "leace"
    path.write_text(json.dumps(result))
    assert "ranked by another rule" in submit(status=2).stderr
    result["ranking"]["control"] = "original"
    path.write_text(json.dumps(result))
    write("mine.py", eraser_plugin("ours", fit="raise ValueError('no')"))
    run("--against=leaderboards/toy", status=1)
    assert "only the scores of an earlier run" in submit("--rerun=0", status=2).stderr
    shutil.rmtree("mine")
    run("--against=leaderboards/toy", "--dataset=blobs", status=1)
    assert "failed: ValueError: no" in submit(status=2).stderr
    assert files() == before


def test_other_versions_serve_as_rivals_and_a_skip_replaces_no_submitted_cell(
    run, submit, write, monkeypatch
):
    with installing(monkeypatch) as install:
        install("torch", "99.0")
        assert "4 cells: 0 stored, 4 to run" in run("--against=leaderboards/toy").stderr
    assert "gives the same scores" in submit().stderr

    shutil.rmtree("mine")
    skips = "if X[:, 0].mean() < 1.75: raise erasebench.Unavailable('Not this one.')"
    write("mine.py", eraser_plugin("ours", fit=skips, transform="return X[:, 1:]"))
    assert "2 ok, 2 skipped" in run("--against=leaderboards/toy").stderr
    submit("--rerun=0")
    pack = read_results([FOLDER / "toy/eraser-ours.jsonl.gz"])
    assert [result.status for result in pack] == ["ok"] * 4
