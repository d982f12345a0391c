"""The summary that `run` prints by default, the paper's layout, and the filters of `leaderboard`.

The tests run `PAPER_SUITE`, which mirrors two tables of a made-up paper. It has the erasers
original, random, leace and inlp, and the datasets absent, blobs and twin. `blobs` stands in for
`absent` in the paper's tables. Those rename things: original is "Raw", inlp "Nullspace", leace
"Closed form", alignment "Near" and the matrix rank "Dim".

`sheet(cli, *flags)` returns the leaderboard's CSV rows, where a rank is called `place`.
"""

import re
from pathlib import Path

import pytest

import erasebench
from toys import PAPER_SUITE, ROOT, TOY_PLUGIN, column, eraser_plugin, flowed, sheet, values

# Two copies of the dataset `blobs`. `absent` needs a file that is too large to fetch unasked.
MORE_DATASETS = """
class Absent(Blobs):
    name = "absent"
    files = [erasebench.DataFile(path="a/b", url="https://a.invalid/b", sha256=None, megabytes=500)]

class Twin(Blobs):
    name = "twin"
"""


@pytest.fixture
def run(toy_run, write):
    """Return a function that calls `erasebench run` on the made-up paper's suite."""
    plugin = TOY_PLUGIN.replace("return [Blobs]", "return [Blobs, Absent, Twin]")
    write("toy.py", plugin + MORE_DATASETS)
    write("toy.yaml", PAPER_SUITE)
    return toy_run


def table_rows(output, title):
    """Return the rows of the first printed table whose title starts so, as lists of fields."""
    # The body lies between the line of dashes under the headings and the next blank line.
    body = re.search(rf"^{title}.*?\n-[- ]+\n(.*?)(\n\n|\Z)", output, re.M | re.S)[1]
    rows = [re.split(" {2,}", line) for line in body.splitlines()]
    return [fields for fields in rows if len(fields) > 1]


def test_a_run_prints_the_papers_table_one_ranking_and_what_was_skipped(run):
    output = run().stdout

    lines = output.splitlines()
    assert len(lines) <= 70
    assert max(len(line) for line in lines) <= 100
    titles = [line for line in lines if "(suite toy" in line]
    assert [title[:9] for title in titles] == ["Table 1 o", "Ranking b"]

    # A row of the ranking starts with the eraser, its rank and its score.
    ranking = table_rows(output, "Ranking by the audit on blobs, twin")
    assert [row[1] == "control" for row in ranking] == [False, False, True, True]
    scores = [float(row[2].split()[0]) for row in ranking[:2]]
    assert scores == sorted(scores, reverse=True)

    skipped = "Skipped 4 of 12 cells. To get the data: erasebench data fetch absent --plugin=toy.py"
    assert lines[-2] == skipped

    # What the summary leaves out is in the full report, and in --details.
    report = Path(lines[-1].removeprefix("Full report: ")).read_text(encoding="utf-8")
    for text in ("Table 2 of", "Fit (s)", "https://a.invalid/b"):
        assert text in report
    assert "Fit (s)" in run("--details").stdout


def test_the_papers_table_has_its_order_its_names_its_values_and_ours(run):
    output = run("--layout=paper").stdout

    assert re.search(r"Real \(stand-in: +Other\n +blobs\)\nMethod +Near ↑ +Dim ↑ +Near ↑\n", output)
    rows = table_rows(output, "Table 1")
    names = ["Raw", "(paper)", "Nullspace", "(paper)", "Closed form", "(paper)"]
    assert [row[0] for row in rows] == names
    assert "Not run, and left out: Unrun." in output

    def alignment(dataset, eraser):
        return values()[dataset, eraser, 0, "alignment"]

    control_row, _, inlp_row, _, leace_row, papers_leace_row = rows
    assert [field.split()[0] for field in leace_row[1:]] == [
        f"{alignment('blobs', 'leace'):.2f}",
        "5",
        f"{alignment('twin', 'leace'):.2f}",
    ]
    assert papers_leace_row[1:] == ["0.11", "7"]

    assert "(" not in "".join(control_row)  # A control gets no mark.
    is_inlp_best = alignment("blobs", "inlp") >= alignment("blobs", "leace")
    best_row = inlp_row if is_inlp_best else leace_row
    assert best_row[1].endswith("(1)")

    assert "(paper)" not in run("--layout=paper", "--no-paper-values").stdout


@pytest.mark.parametrize("form", ["md", "csv", "tex", "html"])
def test_every_format_has_the_papers_layout_without_the_suite(run, cli, form):
    run()
    cli("pack", "--out=all.jsonl.gz")
    Path("toy.yaml").unlink()
    output = cli("leaderboard", "all.jsonl.gz", "--layout=paper", f"--format={form}").stdout

    for text in ("Table 1", "Table 2", "stand-in: blobs", "0.11"):
        assert text in output
    assert "Leakage" not in output


def test_python_gets_the_papers_table_as_a_frame(run):
    run()
    frame = erasebench.leaderboard(layout="paper", erasers="leace")
    [row] = frame.query("dataset == 'Table 1' and eraser == 'leace'").to_dict("records")
    assert row["alignment[blobs]"] == values()["blobs", "leace", 0, "alignment"]
    assert row["alignment[blobs] (the paper's)"] == 0.11


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.11, 7]", "[0.11]", "leace has 1 numbers, and metrics lists 2"),
        ("absent: [alignment, rank]", "absent: [alignmnet]", "Did you mean 'alignment'"),
        ("stand_ins:", "standins:", "Did you mean 'stand_ins'"),
        ("format: .0f", "format: q", "paper, metrics, rank, format"),
    ],
)
def test_a_wrong_declaration_is_explained(run, write, old, new, cause):
    write("toy.yaml", PAPER_SUITE.replace(old, new))
    assert cause in run(status=2).stderr


def test_the_ranking_takes_most_erasers_and_only_datasets_that_all_of_them_ran(run, write):
    write("toy.yaml", PAPER_SUITE + "profiles: {quick: {pairings: {blobs: [leace]}}}")
    output = run().stdout
    assert len(table_rows(output, "Ranking by the audit on twin ")) == 4
    assert "Only in the full tables: blobs." in output


def test_failing_on_a_dataset_wins_no_rank_on_the_others(run, write):
    write("toy.yaml", PAPER_SUITE.replace("blobs, twin]", "blobs, twin: {rows: 240}]"))
    # The eraser accepts the 100 train rows of `blobs`, and fails on the 120 of `twin`.
    write("p.py", eraser_plugin("picky", fit="assert len(X) == 100", transform="return X[:, 1:]"))
    output = run("--plugin=p.py", status=1).stdout

    ranking = table_rows(output, "Ranking by the audit on blobs, twin")
    rank_by_eraser = {eraser: rank for eraser, rank, *_ in ranking}
    assert rank_by_eraser["picky"] == "failed"
    assert "picky failed on twin:rows=240: AssertionError" in output


def test_a_long_ranking_is_cut_to_the_screen_and_keeps_its_controls(run):
    thirty_erasers = [f"--eraser=leace:tolerance={number / 1000}" for number in range(11, 41)]

    output = run("--dataset=blobs", *thirty_erasers).stdout
    assert len(output.splitlines()) <= 70
    assert "lower rows are not shown" in output
    assert re.search(r"\noriginal +control", output)


def test_every_eraser_runs_on_the_first_dataset_that_is_at_hand(run, write, monkeypatch):
    """The profile pairs no eraser with any dataset, so only its list `everyone_on` gives cells."""
    pairings = "pairings: {absent: [], blobs: [], twin: []}"
    profiles = f"profiles: {{quick: {{everyone_on: [absent, blobs, twin], {pairings}}}}}"
    write("toy.yaml", PAPER_SUITE + profiles)

    def datasets_of_inlp(*flags):
        return re.findall(r"^inlp on (\w+)", run("--dry-run", *flags).stdout, re.M)

    assert datasets_of_inlp() == ["blobs"]
    assert datasets_of_inlp("--dataset=twin") == ["twin"]

    write("data/a/b", "")  # This is the file that `absent` needs.
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    assert datasets_of_inlp() == ["absent"]
    # Shards must agree on their cells, whatever files each machine has.
    assert datasets_of_inlp("--shard=1/1") == ["blobs"]


def test_an_eraser_with_no_rival_gets_no_rank_and_is_told_how_to_get_one(run, cli):
    output = run("--eraser=leace").stdout
    assert re.search(r"\nleace +no rival", output)
    assert "--against published" in flowed(output)
    assert set(column(sheet(cli), "score place").values()) == {""}


def test_filters_choose_rows_columns_and_datasets_and_keep_true_ranks(run, cli):
    run()
    true_ranks = {(row["dataset"], row["eraser"]): row["score place"] for row in sheet(cli)}

    filtered = sheet(cli, "--eraser=inlp", "--dataset=twin", "--metric=rank", "--highlight=inlp")

    assert column(filtered, "score place") == {"original": "", "inlp": true_ranks["twin", "inlp"]}
    assert column(filtered, "highlighted") == {"original": "", "inlp": "True"}
    assert [heading for heading in filtered[0] if heading.endswith("↑")] == ["rank ↑", "score ↑"]

    highlight_by_format = {
        "terminal": "inlp ◄",
        "md": "**inlp** ◄",
        "tex": r"\textbf{inlp}",
        "html": "row marked",
    }
    for form, highlight in highlight_by_format.items():
        assert highlight in cli("leaderboard", "--highlight=inlp", f"--format={form}").stdout
        assert highlight not in cli("leaderboard", f"--format={form}").stdout

    for misspelt in ("--eraser=inpl", "--highlight=inpl", "--dataset=twins", "--metric=rnak"):
        assert "Did you mean" in cli("leaderboard", misspelt, status=2).stderr


def test_the_papers_table_counts_the_seeds_of_all_its_datasets(run, cli):
    run("--dataset=blobs")
    run("--dataset=twin", "--seeds=2")
    assert "means of 1 to 2 seeds" in cli("leaderboard", "--layout=paper").stdout


def test_the_published_results_fill_the_papers_tables(cli):
    output = cli("leaderboard", ROOT / "leaderboards", "--layout=paper").stdout

    for title in ("Table 1 of", "Table 2 of", "Table 3 of", "Figure 4 of", "Table 6 of"):
        assert title in output
    assert "GloVe (stand-in: glove-840b)" in output
    # One row of the KRaM paper's own Table 1.
    papers_numbers = ["0.109 ≠", "0.67", "100 ≠"]
    assert table_rows(output, "Table 1")[11] == ["(paper)", *papers_numbers]
    assert max(len(line) for line in output.splitlines()) <= 100


def test_no_value_shows_an_interval_of_no_width(cli):
    output = cli("leaderboard", ROOT / "leaderboards/continuous").stdout
    assert re.search(r"\d ± \S+ \(\S+–\S+\)", output)
    assert not re.search(r"\((\S+)–\1\)", output)


def test_older_results_get_the_installed_suites_tables(cli):
    flags = ["--dataset=synthetic:rows=400", "--eraser=inlp", "--metric=rank"]
    cli("run", "--suite=continuous", *flags)
    # Older results do not carry the paper's layout.
    for path in Path("erasebench-out").rglob("seed-0.json"):
        path.write_text(path.read_text().replace('"paper":', '"unknown":'))

    assert "Synthetic (synthetic:rows=400)" in cli("leaderboard", "--layout=paper").stdout


def test_two_versions_of_a_dataset_never_meet_in_one_summary(run, cli, write):
    run("--dataset=blobs", "--out=old")
    write("toy.py", Path("toy.py").read_text().replace("default_rng(0)", "default_rng(1)"))
    newest = run("--dataset=blobs", "--out=new").stdout
    merged = cli("leaderboard", "old", "new", "--layout=summary").stdout
    assert "another version of this data" in flowed(merged)
    assert table_rows(merged, "Table") == table_rows(newest, "Table")
    assert table_rows(merged, "Rank") == table_rows(newest, "Rank")


def test_a_dataset_filter_keeps_a_finders_scores_on_that_test_set(cli):
    """A finder estimates a concept from few labels, and is scored on several test sets."""
    folder = ROOT / "tests/stored/v1-discovery"
    finder_rows = [row for row in sheet(cli, folder) if row["finder"]]
    test_set = finder_rows[0]["tested_on"]
    expected = [row["value"] for row in finder_rows if row["tested_on"] == test_set]

    filtered = sheet(cli, folder, f"--dataset={test_set}")

    assert [row["value"] for row in filtered if row["finder"]] == expected
