"""What the repository publishes follows from the stored results."""

import gzip
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import erasebench
from erasebench.results.packs import read_results
from toys import ROOT

PUBLISHED = ROOT / "leaderboards"


def generated(folder):
    """A figure's bytes change with matplotlib's version, so only its name counts."""
    tables = {path.parent.name: path.read_text("utf-8") for path in folder.glob("*/README.md")}
    return tables, {path.relative_to(folder) for path in folder.glob("*/*.svg")}


def test_the_committed_tables_are_current(tmp_path, monkeypatch):
    """The figures are left blank, since drawing them is most of the work."""
    # `canvas` goes last, or the others could import the blank one and keep it for later tests.
    for module in ("trade_off", "curve_panels", "canvas"):
        monkeypatch.setattr(f"erasebench.render.figures.{module}.rendered", lambda draw, form: b"")
    monkeypatch.setattr(sys, "argv", ["tables.py", str(PUBLISHED), str(tmp_path)])
    runpy.run_path(ROOT / "scripts/tables.py", run_name="__main__")
    assert generated(PUBLISHED) == generated(tmp_path), "Run leaderboards/tables.sh."


@pytest.mark.slow
def test_one_command_makes_every_table_and_figure(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([PUBLISHED / "tables.sh", tmp_path], env=os.environ | {"PATH": path}, check=True)
    assert generated(PUBLISHED) == generated(tmp_path), "Run leaderboards/tables.sh."
    assert all("</svg>" in each.read_text("utf-8") for each in tmp_path.glob("*/*.svg"))


def test_a_submission_adds_its_rows_and_replaces_none(toy_run, cli):
    toy_run("--eraser=leace")
    cli("pack", "--out=part/results.jsonl.gz")
    toy_run("--eraser=leace", "--eraser=inlp", "--seeds=2", "--out=mine")
    cli("pack", "mine", "--out=part/mine.jsonl.gz")
    results = runpy.run_path(ROOT / "scripts/tables.py")["read_part"](Path("part"))
    ours = read_results([Path("part/results.jsonl.gz")])
    assert [each for each in results if each.eraser.label != "inlp"] == ours
    assert len(results) == len(ours) + 2


def test_no_published_result_names_a_local_folder():
    for pack in PUBLISHED.glob("*/*.gz"):
        text = gzip.decompress(pack.read_bytes()).decode()
        # Bootstrap draws are in base64, which has slashes and no dots.
        assert not re.findall(r'[" ](/\w+/[^" .]*\.\w+)', text), pack


def test_the_manuals_scores_of_confounders_are_the_leaderboards():
    frame = erasebench.leaderboard(PUBLISHED / "confounders").set_index(["dataset", "eraser"])
    page = (ROOT / "docs/confounders.md").read_text(encoding="utf-8").partition("## Results")[2]
    datasets, _, *rows = (e.strip("| ").split(" | ") for e in re.findall(r"^\|.*", page, re.M))
    assert len(rows) == 7
    for name, *cells in rows:
        found = (frame.loc[each.strip("`"), name.split()[0]] for each in datasets[1:])
        assert cells == [f"{each.score:.2f}" + ", harm" * int(each.does_harm) for each in found]


def test_the_manuals_scores_of_drop_in_are_the_leaderboards():
    frame = erasebench.leaderboard(PUBLISHED / "best").set_index(["dataset", "eraser"]).score
    page = (ROOT / "docs/drop-in.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w-]+)` \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|", page, re.M)
    assert len(rows) == 4
    for dataset, *cells in rows:
        names = ("drop-in", "transport", "mimic" + " (tuned)" * (dataset == "minilm-words"))
        assert cells == [f"{frame[dataset, name]:.2f}" for name in names]


def test_the_readmes_headline_is_the_leaderboards(cli):
    table = cli("leaderboard", PUBLISHED / "best", "--format=md").stdout
    table = table.partition("### minilm-words")[2].partition("###")[0]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|", readme, re.M)
    assert len(rows) == 6
    for name, *numbers in rows:
        cells = "".join(rf"\| +{number} [^|]*" for number in numbers)
        assert re.search(rf"^\| {re.escape(name)} +\|[^|]+{cells}", table, re.M), name
