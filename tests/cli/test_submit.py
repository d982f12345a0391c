"""With `erasebench submit`, an author adds an eraser's results to the published leaderboards.

The folder `leaderboards` has a *part* for each suite: a folder with packs of results and a README.
It also has the site. `submit` checks the new results, reruns some of them (none with `--rerun=0`),
adds a pack, and writes the pages again. It exits with 1 if a rerun differs, and 2 if it refuses.
"""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

from erasebench.results.packs import read_results, write_pack
from erasebench.workflows.publication import board_of, publish, read_parts
from toys import RANKED_SUITE, eraser_plugin, flowed
from upgrades import installing

FOLDER = Path("leaderboards")
OUT = Path("erasebench-out")
# It ranks LEACE on two made-up datasets, `blobs` and `blobs:shift=3`.
SUITE = re.sub("erasers: .*", "erasers: [leace]", RANKED_SUITE)


def published_files():
    """Return the bytes of every file in the leaderboards' folder, by path."""
    return {path: path.read_bytes() for path in FOLDER.rglob("*") if path.is_file()}


def republish():
    """Write all pages from the packs in the leaderboards' folder, and return the changed paths."""
    parts = read_parts(FOLDER)
    return publish(board_of(parts), parts, FOLDER)


@pytest.fixture
def run(toy_run, write):
    """Publish the parts `toy` and `other`, and return a function that runs the author's eraser.

    That eraser is called `ours`. It runs in the suite `toy`, and its results go to `mine`.
    """
    for name in ("other", "toy"):
        write("toy.yaml", f"{SUITE}name: {name}")
        toy_run("--seeds=2")  # The second suite reuses the first one's scores.
        results = [result for result in read_results([OUT]) if result.suite == name]
        write_pack(FOLDER / name / "results.jsonl.gz", results)
    republish()
    write("mine.py", eraser_plugin("ours", transform="return X[:, 1:]"))
    return partial(toy_run, "--plugin=mine.py", "--out=mine")


@pytest.fixture
def submit(cli):
    """Return a function that submits the results in `mine`, with the plugins to rerun them."""
    return partial(cli, "submit", "mine", "--plugin=toy.py", "--plugin=mine.py")


def test_only_the_tables_that_gain_a_row_change(run, submit):
    before = published_files()
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3")

    result = submit()

    may_change = {
        FOLDER / "toy/eraser-ours.jsonl.gz",
        FOLDER / "toy/README.md",
        FOLDER / "site/.erasebench-site",
        FOLDER / "site/index.html",
        FOLDER / "site/leaderboards.html",
        FOLDER / "site/methods.html",
        FOLDER / "site/rankings/toy.html",
        FOLDER / "site/methods/ours.html",
        FOLDER / "site/methods/leace.html",
        *FOLDER.glob("site/datasets/blobs-shift-3*"),
        *FOLDER.glob("site/downloads/datasets/blobs-shift-3*"),
        *FOLDER.glob("site/downloads/rankings/toy.*"),
        # These quote that dataset's ranks and its range of noise floors.
        *FOLDER.glob("site/downloads/leaderboards.*"),
        *FOLDER.glob("site/downloads/methods/*"),
    }
    changed = {path for path, content in published_files().items() if before.get(path) != content}
    assert changed <= may_change
    # The command lists every changed file but the site's hidden manifest, which has no suffix.
    assert {str(path) for path in changed if path.suffix} <= set(result.stdout.split())
    assert "ours on blobs:shift=3 (suite toy, profile quick, protocol 3): score" in result.stdout
    assert "gives the same scores" in result.stderr
    assert "Only in the full tables: ours." in (FOLDER / "toy/README.md").read_text("utf-8")
    assert republish() == []
    [page] = FOLDER.glob("site/datasets/blobs-shift-3*-quick.html")
    assert '"../../toy/eraser-ours.jsonl.gz"' in page.read_text("utf-8")


def test_results_on_one_dataset_change_neither_the_overall_ranking_nor_the_front_page(run, submit):
    def ranking_lines():
        """Return the titles and the table rows in the part's README."""
        page = (FOLDER / "toy/README.md").read_text("utf-8")
        return re.findall(r"^(?:###|\|).*", page, re.M)

    def front_page_cards():
        """Return the HTML of the front page's cards, which show the best erasers."""
        page = (FOLDER / "site/index.html").read_text("utf-8")
        return re.findall(r"<h3>.*?</dl>", page, re.S)

    ranking_before = ranking_lines()
    cards_before = front_page_cards()
    assert "on blobs, blobs:shift=3 (" in ranking_before[0]
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3")
    # Nor can the results bring their own declaration of the ranking's datasets or the suite's role.
    for path in Path("mine").rglob("seed-*.json"):
        result = json.loads(path.read_text())
        result["ranking"]["datasets"] = ["blobs:shift=3"]
        result["dataset"]["position"] = -1  # A run on one dataset has it first in its list.
        path.write_text(json.dumps(result | {"suite_role": "red-team"}))

    submit("--rerun=0")

    assert ranking_lines() == ranking_before
    assert front_page_cards() == cards_before
    dataset_pages = FOLDER.glob("site/datasets/blobs-shift-3*.html")
    assert any(">ours<" in page.read_text("utf-8") for page in dataset_pages)

    # With results on both datasets, the eraser enters the overall ranking.
    run("--against=leaderboards/toy")
    submit("--rerun=0")
    assert any(line.startswith("| ours ") for line in ranking_lines())


def test_a_submission_replaces_no_published_row_and_only_its_own_cells(run, submit, cli):
    run("--seeds=2", "--dataset=blobs")
    submit("--rerun=0")
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3", "--out=more")
    cli("pack", "more", "--out=more.jsonl.gz")
    for _ in range(2):
        cli("submit", "more.jsonl.gz", "--rerun=0")
    pack = read_results([FOLDER / "toy/eraser-ours.jsonl.gz"])
    assert [result.eraser.name for result in pack] == ["ours"] * 4  # Two datasets and two seeds.
    # A pack that was added by hand may hold the control too.
    expected = read_parts(FOLDER)
    cli("pack", "mine", "more", "--out=leaderboards/toy/eraser-ours.jsonl.gz")
    assert read_parts(FOLDER) == expected


def test_results_that_cannot_be_compared_are_refused(run, submit):
    before = published_files()
    cause_by_flag = {
        "--seeds=1": "has the seeds 0, and the table has 0, 1",
        "--attacker=neighbours": "met other attackers",
        "--metric=rank": "lacks a metric",
        "--max-rows=200": "No published table",
        "--eraser=leace": "add no row",
    }

    for flag, cause in cause_by_flag.items():
        run("--dataset=blobs", "--seeds=2", flag)
        assert cause in flowed(submit(status=2).stderr)
        shutil.rmtree("mine")

    assert published_files() == before


def test_a_failure_a_false_score_and_a_missing_plugin_change_nothing(run, submit, cli, write):
    before = published_files()
    run("--against=leaderboards/toy", "--dataset=blobs:shift=3")

    # The eraser's plugin is missing, or the leaderboards' folder is.
    assert "--plugin" in cli("submit", "mine", "--plugin=toy.py", status=2).stderr
    assert "--into" in submit("--into=elsewhere", status=2).stderr

    # A score is false.
    [path] = Path("mine").rglob("seed-0.json")
    result = json.loads(path.read_text())
    result["scores"][1]["value"] -= 0.1
    path.write_text(json.dumps(result))
    assert "another retention" in submit(status=1).stderr

    # The result names another control than the published ones do.
    result["ranking"]["control"] = "leace"
    path.write_text(json.dumps(result))
    assert "ranked by another rule" in submit(status=2).stderr
    result["ranking"]["control"] = "original"
    path.write_text(json.dumps(result))

    # The eraser now fails: first with its earlier scores kept, and then in an empty folder.
    write("mine.py", eraser_plugin("ours", fit="raise ValueError('no')"))
    run("--against=leaderboards/toy", status=1)
    assert "only the scores of an earlier run" in submit("--rerun=0", status=2).stderr
    shutil.rmtree("mine")
    run("--against=leaderboards/toy", "--dataset=blobs", status=1)
    assert "failed: ValueError: no" in submit(status=2).stderr

    assert published_files() == before


def test_other_versions_serve_as_rivals_and_a_skip_replaces_no_submitted_cell(
    run, submit, write, monkeypatch
):
    with installing(monkeypatch) as install:
        install("torch", "99.0")
        assert "4 cells: 0 stored, 4 to run" in run("--against=leaderboards/toy").stderr
    assert "gives the same scores" in submit().stderr

    shutil.rmtree("mine")
    # The first column's mean is about 2 in `blobs`, and 1.5 in `blobs:shift=3`, which is skipped.
    skips = "if X[:, 0].mean() < 1.75: raise erasebench.Unavailable('Not this one.')"
    write("mine.py", eraser_plugin("ours", fit=skips, transform="return X[:, 1:]"))
    assert "2 ok, 2 skipped" in run("--against=leaderboards/toy").stderr
    submit("--rerun=0")
    pack = read_results([FOLDER / "toy/eraser-ours.jsonl.gz"])
    assert [result.status for result in pack] == ["ok"] * 4
