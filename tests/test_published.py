"""The pages and numbers that the repository publishes follow from its stored results.

Each *part* of leaderboards/ is a folder with a pack of results and a README. `table_in(page,
heading)` returns the rows of the Markdown table whose first column has that heading.
"""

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
from erasebench.ranking.datasets import rank_datasets
from erasebench.registry import Registry
from erasebench.results.packs import read_results
from erasebench.results.searches import read_searches
from erasebench.workflows.submitted_searches import search_fault
from manual import table_in
from toys import ROOT

PUBLISHED = ROOT / "leaderboards"


def generated_pages(folder):
    """Return the text of each part's README and of each file of the site, by relative path."""
    paths = [*folder.glob("*/README.md"), *folder.glob("site/**/*.*")]
    paths += folder.glob("*/unfinished/README.md")
    return {path.relative_to(folder): path.read_text("utf-8") for path in paths}


def study_figure_names(folder):
    """Return the names of the studies' figures. Their content changes with matplotlib's version."""
    return {path.name for path in folder.glob("studies/*.svg")}


def test_the_committed_site_and_tables_are_current(tmp_path, monkeypatch):
    """The studies' figures come out blank, since drawing them is slow."""
    monkeypatch.setattr("erasebench.render.figures.canvas.render_figure", lambda draw, form: b"")
    shutil.copytree(PUBLISHED / "site", tmp_path / "site")
    monkeypatch.setattr(sys, "argv", ["tables.py", str(PUBLISHED), str(tmp_path)])

    runpy.run_path(ROOT / "scripts/tables.py", run_name="__main__")

    advice = "Run leaderboards/tables.sh."
    assert generated_pages(PUBLISHED) == generated_pages(tmp_path), advice
    assert study_figure_names(PUBLISHED) == study_figure_names(tmp_path), advice


@pytest.mark.slow
def test_one_command_makes_every_table_and_figure(tmp_path):
    this_python_first = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": this_python_first}

    subprocess.run([PUBLISHED / "tables.sh", tmp_path], env=environment, check=True)

    committed = generated_pages(PUBLISHED)
    regenerated = generated_pages(tmp_path)
    assert committed.keys() == regenerated.keys()
    assert study_figure_names(PUBLISHED) == study_figure_names(tmp_path)
    text_pages = [path for path in committed if path.suffix != ".svg"]
    stale_pages = [path for path in text_pages if committed[path] != regenerated[path]]
    assert not stale_pages, "Run leaderboards/tables.sh."
    assert all("</svg>" in figure.read_text("utf-8") for figure in tmp_path.rglob("*.svg"))


def test_no_published_result_names_a_local_folder():
    for pack in PUBLISHED.glob("**/*.gz"):
        text = gzip.decompress(pack.read_bytes()).decode()
        # Bootstrap draws are in base64, which has slashes and no dots.
        assert not re.findall(r'[" ](/\w+/[^" .]*\.\w+)', text), pack


def test_every_tuned_result_had_its_published_search_and_ran_at_that_choice():
    searches = read_searches(PUBLISHED.glob("*/searches.jsonl"))
    rules = {search.suite: search.rules for search in searches}
    packs = [*PUBLISHED.glob("*/unfinished/*.gz")]
    packs += [PUBLISHED / suite / "results.jsonl.gz" for suite in rules]
    datasets = [
        dataset
        for dataset in rank_datasets(read_results(packs))
        if any(method.record.search for method in dataset.methods)
    ]

    assert datasets
    for dataset in datasets:
        # Where doing nothing competes, the control is among the leaders.
        for method in (method for method in dataset.leaders if not method.record.is_control):
            assert not search_fault(method, rules[dataset.series.suite]), method.label
            assert method.record.search in searches or not method.record.search.space


def test_each_result_of_an_earlier_revision_says_so():
    revisions = {offer.name: offer.item.revision for offer in Registry().all("eraser")}

    for result in read_results([PUBLISHED / "continuous"]):
        is_outdated = result.eraser.revision < revisions[result.eraser.name]
        assert ("earlier revision" in result.eraser.remark) == is_outdated, result.cell


def test_each_parts_page_is_short():
    for pack in PUBLISHED.glob("*/results.jsonl.gz"):
        assert pack.with_name("README.md").read_text("utf-8").count("\n") <= 160, pack


def test_the_overview_counts_what_the_packs_hold():
    # Both dicts map (part, profile, protocol) to the seeds and the number of cells, as text.
    stated = {}
    for name, _, profile, protocol, seeds, cells in table_in("leaderboards/README.md", "Part"):
        part = re.search("`(.+?)`", name)[1]
        stated[part, profile.strip("`"), int(protocol)] = (seeds, cells)

    counted = {}
    for pack in PUBLISHED.glob("*/results.jsonl.gz"):
        results = read_results([pack])
        assert not [result for result in results if result.status == "failed"]
        successful = [result for result in results if result.status == "ok"]
        cell_counts = Counter((result.profile, result.protocol) for result in successful)
        for (profile, protocol), count in cell_counts.items():
            seeds = sorted({result.seed for result in results if result.profile == profile})
            listed_seeds = ", ".join(str(seed) for seed in seeds)
            counted[pack.parent.name, profile, protocol] = (listed_seeds, f"{count:,}")

    assert stated == counted


@pytest.fixture(scope="module")
def glove():
    """Return a frame by eraser: the KRaM paper's Table 2, ours beside it, and leakage on GloVe."""

    def published_frame(layout):
        frame = erasebench.leaderboard(PUBLISHED / "paper", layout=layout)
        return frame.set_index(frame.eraser.str.removesuffix(" (tuned)"))

    paper = published_frame("paper")
    details = published_frame("details")
    leakage = details[details.dataset == "glove-840b"].leakage
    return paper[paper.dataset == "Table 2"].join(leakage)


def test_the_readmes_table_has_our_published_numbers_and_the_papers(glove):
    rows = table_in("README.md", "Method")

    assert len(rows) == 6
    for name, *stated in rows:
        eraser = "rlace-sgd" if name == "RLACE" else name.lower()
        scores = glove.loc[eraser]
        assert stated == [
            format(scores["probe-accuracy[glove-840b]"], ".1%"),
            format(scores["probe-accuracy[glove-840b] (the paper's)"], ".1%"),
            format(scores["alignment[glove-840b]"], ".2f"),
            format(scores["alignment[glove-840b] (the paper's)"], ".2f"),
            format(scores["leakage"], ".2f"),
        ]


def test_the_manual_gives_our_accuracy_for_kce_beside_the_papers(glove):
    last_column = [row[-1] for row in table_in("docs/reproduction.md", "Source")]
    papers, ours = last_column[-2:]

    # These are two columns: our accuracy, and then the paper's.
    accuracies = glove.loc["kce"].filter(like="probe-accuracy[glove-840b]")

    assert [ours, papers] == [f"{accuracy:.1%}" for accuracy in accuracies]


def test_the_readme_names_the_sites_best_erasers_for_each_job():
    # A job's first answer is for any kind of data and no limit. It has a card for each pick.
    page = (PUBLISHED / "site/index.html").read_text("utf-8").replace("<wbr>", "")
    best_on_site = {}
    for job, cards in re.findall(r"<section data-job.*?<h2>(.*?)</h2>(.*?)</section>", page, re.S):
        best_on_site[job] = re.findall(r'<h4>.*?<a href="[^"]*">(.*?)</a>', cards, re.S)

    best_in_readme = {}
    for link, erasers, *_ in table_in("README.md", "Your job"):
        job = re.match(r"\[(.*?)\]", link)[1]
        best_in_readme[job] = re.findall("`(.*?)`", erasers)

    assert best_in_readme == {job: best_on_site.get(job) for job in best_in_readme}
