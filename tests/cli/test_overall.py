"""The overall ranking is over the datasets that a suite declares, whoever has run.

`toy_run` calls `erasebench run` on toy.yaml, here with the datasets `blobs` and `blobs:shift=3`.
`sheet(cli, *flags)` returns the leaderboard's CSV rows, where a rank is called `place`.
"""

import json
import re
from pathlib import Path

import pytest

from erasebench.planning.suite import read_suite
from erasebench.results.packs import read_results, write_pack
from toys import RANKED_SUITE, ROOT, column, eraser_plugin, flowed, sheet

SUITE = re.sub("erasers: .*", "erasers: [leace, inlp]", RANKED_SUITE)
SUITES = ROOT / "plugins/erasebench_plugins/suites"
NOT_OVERALL = "not the suite's overall ranking"


def overall(cli, *flags):
    """Return the leaderboard's CSV rows that belong to the overall ranking."""
    return [row for row in sheet(cli, *flags) if row["dataset"] == "(overall)"]


def test_the_declared_datasets_count_in_every_layout_without_the_suite_file(toy_run, write, cli):
    write("toy.yaml", SUITE + "ranked_on: ['blobs:shift=3']")
    summary = flowed(toy_run().stdout)
    assert "Ranking by the audit on blobs:shift=3 (" in summary
    assert "Only in the full tables: blobs." in summary
    assert NOT_OVERALL not in summary
    Path("toy.yaml").unlink()
    uncounted = {row["dataset"] for row in sheet(cli) if "dataset does not count" in row["notes"]}
    assert uncounted == {"blobs"}
    on_dataset = [row for row in sheet(cli) if row["dataset"] == "blobs:shift=3"]
    for name in ("score ↑", "score place"):
        assert column(overall(cli), name) == column(on_dataset, name)
        assert column(sheet(cli, "--layout=summary"), name) == column(on_dataset, name)


def test_an_eraser_that_lacks_a_counted_dataset_has_no_rank_and_changes_none(toy_run, write, cli):
    write("toy.yaml", SUITE)
    write("mine.py", eraser_plugin("ours", transform="return X[:, 1:]"))
    toy_run()
    ranks = column(overall(cli), "score place")
    summary = column(sheet(cli, "--layout=summary"), "score ↑")
    toy_run("--plugin=mine.py", "--eraser=ours", "--dataset=blobs")
    assert column(overall(cli), "score place") == ranks | {"ours": ""}
    assert column(overall(cli), "no place because")["ours"] == "incomplete"
    assert column(sheet(cli, "--layout=summary"), "score ↑") == summary

    # Its author still sees where it stands, under a title that claims no more.
    shown = cli("leaderboard", "--layout=summary", "--highlight=ours").stdout
    assert "Ranking by the audit on blobs (" in shown
    assert re.search(r"\nours ◄ +\d", shown)
    assert f"{NOT_OVERALL}, which is on blobs, blobs:shift=3." in flowed(shown)


def test_a_run_on_other_datasets_is_ranked_on_those_and_says_so(toy_run, write):
    write("toy.yaml", SUITE + "profiles: {quick: {ranked_on: ['blobs:shift=3']}}")
    shown = flowed(toy_run("--dataset=blobs:shift=3").stdout)
    assert NOT_OVERALL not in shown
    write("toy.yaml", SUITE)
    shown = flowed(toy_run("--dataset=blobs").stdout)
    assert "Ranking by the audit on blobs (" in shown
    assert NOT_OVERALL in shown


def test_a_misspelt_dataset_in_ranked_on_is_explained(toy_run, write):
    write("toy.yaml", SUITE + "ranked_on: [blob]")
    assert "ranked_on: Unknown dataset 'blob'. Did you mean 'blobs'" in toy_run(status=2).stderr


def test_the_quick_profile_counts_the_datasets_that_get_every_eraser():
    categorical = read_suite(SUITES / "categorical.yaml")
    assert categorical.counted_datasets("quick", ["colored-digits"]) == ("colored-digits",)
    assert {"adult", "happydb"} <= set(categorical.counted_datasets("standard", []))
    assert read_suite(SUITES / "inside.yaml").counted_datasets("quick", []) == (
        "number-distilgpt2",
    )
    discovery = read_suite(SUITES / "discovery.yaml").model_copy(update={"ranked_on": []})
    assert discovery.counted_datasets("quick", []) == ("bios-groups", "gap", "jigsaw")


@pytest.fixture(scope="module")
def published_quick():
    """Return the published results of the categorical suite at the quick profile."""
    results = read_results([ROOT / "leaderboards/categorical"])
    return [result for result in results if result.profile == "quick"]


def test_the_published_quick_ranking_keeps_its_datasets(published_quick, cli):
    write_pack(Path("quick.jsonl.gz"), published_quick)
    shown = flowed(cli("leaderboard", "quick.jsonl.gz", "--layout=summary").stdout)
    assert "Ranking by the audit on minilm-words, glove-840b, colored-digits (" in shown
    assert NOT_OVERALL not in shown


def test_coloured_digits_never_stand_in_for_tweets(published_quick, cli):
    """These results were stored with coloured digits among DIAL's stand-ins."""

    def summary(*at_hand):
        """Return the summary of a run with only these datasets. Skipped cells have no `data`."""
        results = [
            result
            for result in published_quick
            if result.dataset.name in at_hand or result.data is None
        ]
        Path("offline.jsonl.gz").unlink(missing_ok=True)
        write_pack(Path("offline.jsonl.gz"), results)
        return flowed(cli("leaderboard", "offline.jsonl.gz", "--layout=summary").stdout)

    shown = summary("minilm-words", "colored-digits")
    assert "GloVe (stand-in: minilm-words)" in shown
    assert shown.count("DIAL") == 1
    assert "No results for DIAL, or for like data. Its columns are left out." in shown
    assert "not run" not in shown
    shown = summary("colored-digits")
    assert "DIAL and GloVe, or for like data. Table 2 of the KRaM paper is left out." in shown
    assert "Ranking by the audit on colored-digits (" in shown


def test_no_built_in_suite_lets_made_up_data_or_images_stand_in_for_texts():
    for path in SUITES.glob("*.yaml"):
        paper = read_suite(path).paper
        if paper is None:
            continue
        for dataset in paper.datasets.values():
            assert not [name for name in dataset.stand_ins if re.match("synthetic|colored", name)]


def test_the_site_finds_the_red_team_by_its_role_and_not_by_its_rows(toy_run, write, cli):
    write("toy.yaml", SUITE + "role: red-team")
    toy_run("--dataset=blobs")
    path = next(Path("erasebench-out").rglob("seed-0.json"))
    assert json.loads(path.read_text())["suite_role"] == "red-team"
    cli("leaderboard", "--format=site", "--out=site")
    assert Path("site/red-team.html").exists()
    assert not Path("site/rankings").exists()
