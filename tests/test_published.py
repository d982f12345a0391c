"""What the repository publishes follows from the stored results."""

import gzip
import os
import re
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import erasebench
from erasebench.results.packs import read_results
from manual import table_in
from toys import ROOT

PUBLISHED = ROOT / "leaderboards"


def generated(folder):
    """A study's figure changes with matplotlib's version, so only its name counts."""
    pages = [*folder.glob("*/README.md"), *folder.glob("site/**/*.*")]
    texts = {each.relative_to(folder): each.read_text("utf-8") for each in pages}
    return texts, {each.name for each in folder.glob("studies/*.svg")}


def test_the_committed_site_and_tables_are_current(tmp_path, monkeypatch):
    """A figure that would be drawn again comes out blank, since drawing is most of the work."""
    # `canvas` goes last, or the others could import the blank one and keep it for later tests.
    for module in ("by_rows", "trade_off", "curve_panels", "canvas"):
        monkeypatch.setattr(
            f"erasebench.render.figures.{module}.render_figure", lambda draw, form: b""
        )
    shutil.copytree(PUBLISHED / "site", tmp_path / "site")
    monkeypatch.setattr(sys, "argv", ["tables.py", str(PUBLISHED), str(tmp_path)])
    runpy.run_path(ROOT / "scripts/tables.py", run_name="__main__")
    assert generated(PUBLISHED) == generated(tmp_path), "Run leaderboards/tables.sh."


@pytest.mark.slow
def test_one_command_makes_every_table_and_figure(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([PUBLISHED / "tables.sh", tmp_path], env=os.environ | {"PATH": path}, check=True)
    (committed, studies), (made, made_studies) = generated(PUBLISHED), generated(tmp_path)
    assert (committed.keys(), studies) == (made.keys(), made_studies)
    stale = [e for e in committed if e.suffix != ".svg" and committed[e] != made[e]]
    assert not stale, "Run leaderboards/tables.sh."
    assert all("</svg>" in each.read_text("utf-8") for each in tmp_path.rglob("*.svg"))


def test_no_published_result_names_a_local_folder():
    for pack in PUBLISHED.glob("*/*.gz"):
        text = gzip.decompress(pack.read_bytes()).decode()
        # Bootstrap draws are in base64, which has slashes and no dots.
        assert not re.findall(r'[" ](/\w+/[^" .]*\.\w+)', text), pack


def test_each_parts_page_is_short():
    for pack in PUBLISHED.glob("*/results.jsonl.gz"):
        assert pack.with_name("README.md").read_text("utf-8").count("\n") <= 160, pack


def test_the_overview_counts_what_the_packs_hold():
    stated, found = {}, {}
    for name, _, profile, protocol, seeds, cells in table_in("leaderboards/README.md", "Part"):
        stated[re.search("`(.+?)`", name)[1], profile.strip("`"), int(protocol)] = (seeds, cells)
    for pack in PUBLISHED.glob("*/results.jsonl.gz"):
        results = read_results([pack])
        assert not [each for each in results if each.status == "failed"]
        ran = Counter((each.profile, each.protocol) for each in results if each.status == "ok")
        for (profile, protocol), count in ran.items():
            seeds = sorted({each.seed for each in results if each.profile == profile})
            found[pack.parent.name, profile, protocol] = (", ".join(map(str, seeds)), f"{count:,}")
    assert stated == found


@pytest.fixture(scope="module")
def glove():
    """The paper's numbers and ours, by the eraser's name."""
    frames = (
        erasebench.leaderboard(PUBLISHED / "categorical", layout=each, profile="standard")
        for each in ("paper", "details")
    )
    paper, ours = (frame.set_index("eraser") for frame in frames)
    return paper[paper.dataset == "Table 2"].join(ours[ours.dataset == "glove-840b"].leakage)


def test_the_readmes_table_is_the_papers_and_ours(glove):
    rows = table_in("README.md", "Method")
    assert len(rows) == 6
    for name, *cells in rows:
        row = glove.loc[{"RLACE": "rlace-sgd"}.get(name, name.lower())]
        assert cells == [
            *(f"{row[f'probe-accuracy[glove-840b]{e}']:.1%}" for e in ("", " (the paper's)")),
            *(f"{row[f'alignment[glove-840b]{e}']:.2f}" for e in ("", " (the paper's)")),
            f"{row.leakage:.2f}",
        ]


def test_the_manual_gives_our_kce_beside_the_others(glove):
    *_, theirs, ours = (row[-1] for row in table_in("docs/reproduction.md", "Source"))
    found = glove.loc["kce"].filter(like="probe-accuracy[glove-840b]")
    assert [ours, theirs] == [f"{each:.1%}" for each in found]


def test_the_readme_names_the_sites_best_erasers_for_each_job():
    page = (PUBLISHED / "site/index.html").read_text("utf-8").replace("<wbr>", "")
    sections = re.findall(r"<section.*?<h2>(.*?)</h2>(.*?)</ol>", page, re.S)
    best = {job: re.findall(r'<h3>.*?<a href="[^"]*">(.*?)</a>', e, re.S) for job, e in sections}
    rows = table_in("README.md", "Your job")
    assert {
        re.match(r"\[(.*?)\]", row[0])[1]: re.findall("`(.*?)`", row[1]) for row in rows
    } == best
