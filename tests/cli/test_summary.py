"""What `run` prints by default, the paper's layout, and the filters of `leaderboard`."""

import re
from pathlib import Path

import pytest

import erasebench
from toys import PAPER_SUITE, ROOT, TOY_PLUGIN, column, eraser_plugin, flowed, sheet, values

ABSENT = """
class Absent(Blobs):
    name = "absent"
    files = [erasebench.DataFile(path="a/b", url="https://a.invalid/b", sha256=None, megabytes=500)]

class Twin(Blobs):
    name = "twin"
"""


@pytest.fixture
def run(toy_run, write):
    offered = TOY_PLUGIN.replace("return [Blobs]", "return [Blobs, Absent, Twin]")
    write("toy.py", offered + ABSENT)
    write("toy.yaml", PAPER_SUITE)
    return toy_run


def rows(output, title):
    """Of the first table whose title starts so, each split into its cells."""
    body = re.search(rf"^{title}.*?\n-[- ]+\n(.*?)(\n\n|\Z)", output, re.M | re.S)[1]
    return [cells for line in body.splitlines() if len(cells := re.split(" {2,}", line)) > 1]


def test_a_run_prints_the_papers_table_one_ranking_and_what_was_skipped(run):
    output = run().stdout
    lines = output.splitlines()
    assert len(lines) <= 70
    assert max(map(len, lines)) <= 100
    assert [line[:9] for line in lines if "(suite toy" in line] == ["Table 1 o", "Ranking b"]
    ranking = rows(output, "Ranking by the audit on blobs, twin")
    assert [each[1] == "control" for each in ranking] == [False, False, True, True]
    scores = [float(each[2].split()[0]) for each in ranking[:2]]
    assert scores == sorted(scores, reverse=True)
    skipped = "Skipped 4 of 12 cells. To get the data: erasebench data fetch absent --plugin=toy.py"
    assert lines[-2] == skipped
    report = Path(lines[-1].removeprefix("Full report: ")).read_text(encoding="utf-8")
    assert all(each in report for each in ("Table 2 of", "Fit (s)", "https://a.invalid/b"))
    assert "Fit (s)" in run("--details").stdout


def test_the_papers_table_has_its_order_its_names_its_values_and_ours(run):
    output = run("--layout=paper").stdout
    assert re.search(r"Real \(stand-in: +Other\n +blobs\)\nMethod +Near ↑ +Dim ↑ +Near ↑\n", output)
    found, ours = rows(output, "Table 1"), values()
    names = ["Raw", "(paper)", "Nullspace", "(paper)", "Closed form", "(paper)"]
    assert [each[0] for each in found] == names
    near = [f"{ours[each, 'leace', 0, 'alignment']:.2f}" for each in ("blobs", "twin")]
    assert [cell.split()[0] for cell in found[4][1:]] == [near[0], "5", near[1]]
    assert found[5][1:] == ["0.11", "7"]
    assert "Not run, and left out: Unrun." in output
    assert "(" not in "".join(found[0])  # A control gets no mark.
    best = max(("inlp", "leace"), key=lambda name: ours["blobs", name, 0, "alignment"])
    assert found[2 if best == "inlp" else 4][1].endswith("(1)")
    assert "(paper)" not in run("--layout=paper", "--no-paper-values").stdout


@pytest.mark.parametrize("form", ["md", "csv", "tex", "html"])
def test_every_format_has_the_papers_layout_without_the_suite(run, cli, form):
    run()
    cli("pack", "--out=all.jsonl.gz")
    Path("toy.yaml").unlink()
    output = cli("leaderboard", "all.jsonl.gz", "--layout=paper", f"--format={form}").stdout
    assert all(each in output for each in ("Table 1", "Table 2", "stand-in: blobs", "0.11"))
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
    assert len(rows(output, "Ranking by the audit on twin ")) == 4
    assert "Only in the full tables: blobs." in output


def test_failing_on_a_dataset_wins_no_place_on_the_others(run, write):
    write("toy.yaml", PAPER_SUITE.replace("blobs, twin]", "blobs, twin: {rows: 240}]"))
    write("p.py", eraser_plugin("picky", fit="assert len(X) == 100", transform="return X[:, 1:]"))
    output = run("--plugin=p.py", status=1).stdout
    ranking = {each[0]: each[1] for each in rows(output, "Ranking by the audit on blobs, twin")}
    assert ranking["picky"] == "failed"
    assert "picky failed on twin:rows=240: AssertionError" in output


def test_a_long_ranking_is_cut_to_the_screen_and_keeps_its_controls(run):
    names = [f"--eraser=leace:tolerance={number / 1000}" for number in range(11, 41)]
    output = run("--dataset=blobs", *names).stdout
    assert len(output.splitlines()) <= 70
    assert "lower rows are not shown" in output
    assert re.search(r"\noriginal +control", output)


def test_every_eraser_runs_on_the_first_dataset_that_is_at_hand(run, write, monkeypatch):
    pairings = "pairings: {absent: [], blobs: [], twin: []}"
    budget = f"profiles: {{quick: {{everyone_on: [absent, blobs, twin], {pairings}}}}}"
    write("toy.yaml", PAPER_SUITE + budget)

    def led(*flags):
        return re.findall(r"^inlp on (\w+)", run("--dry-run", *flags).stdout, re.M)

    assert led() == ["blobs"]
    assert led("--dataset=twin") == ["twin"]
    write("data/a/b", "")
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    assert led() == ["absent"]
    assert led("--shard=1/1") == ["blobs"]


def test_an_eraser_with_no_rival_gets_no_place_and_is_told_how_to_get_one(run, cli):
    output = run("--eraser=leace").stdout
    assert re.search(r"\nleace +no rival", output)
    assert "--against published" in flowed(output)
    assert set(column(sheet(cli), "score place").values()) == {""}


def test_filters_choose_rows_columns_and_datasets_and_keep_true_places(run, cli):
    run()
    every = {(e["dataset"], e["eraser"]): e["score place"] for e in sheet(cli)}
    some = sheet(cli, "--eraser=inlp", "--dataset=twin", "--metric=rank", "--highlight=inlp")
    assert column(some, "score place") == {"original": "", "inlp": every["twin", "inlp"]}
    assert column(some, "highlighted") == {"original": "", "inlp": "True"}
    assert [name for name in some[0] if name.endswith("↑")] == ["rank ↑", "score ↑"]
    marks = {
        "terminal": "inlp ◄",
        "md": "**inlp** ◄",
        "tex": r"\textbf{inlp}",
        "html": "row marked",
    }
    for form, mark in marks.items():
        assert mark in cli("leaderboard", "--highlight=inlp", f"--format={form}").stdout
        assert mark not in cli("leaderboard", f"--format={form}").stdout
    for flag in ("--eraser=inpl", "--highlight=inpl", "--dataset=twins", "--metric=rnak"):
        assert "Did you mean" in cli("leaderboard", flag, status=2).stderr


def test_the_papers_table_counts_the_seeds_of_all_its_datasets(run, cli):
    run("--dataset=blobs")
    run("--dataset=twin", "--seeds=2")
    assert "means of 1 to 2 seeds" in cli("leaderboard", "--layout=paper").stdout


def test_the_published_results_fill_the_papers_tables(cli):
    output = cli("leaderboard", ROOT / "leaderboards", "--layout=paper").stdout
    titles = ("Table 1 of", "Table 2 of", "Table 3 of", "Figure 4 of", "Table 6 of")
    assert all(each in output for each in (*titles, "GloVe (stand-in: glove-840b)"))
    assert rows(output, "Table 1")[11] == [
        "(paper)",
        *["0.109", "0.67", "100", "0.069", "0.104", "0.001", "0.59"],
    ]
    assert max(map(len, output.splitlines())) <= 100


def test_no_cell_shows_an_interval_of_no_width(cli):
    output = cli("leaderboard", ROOT / "leaderboards/continuous").stdout
    assert re.search(r"\d ± \S+ \(\S+–\S+\)", output)
    assert not re.search(r"\((\S+)–\1\)", output)


def test_older_results_get_the_installed_suites_tables(cli):
    cli(
        "run",
        "--suite=continuous",
        "--dataset=synthetic:rows=400",
        "--eraser=inlp",
        "--metric=rank",
    )
    for path in Path("erasebench-out").rglob("seed-0.json"):
        path.write_text(path.read_text().replace('"paper":', '"unknown":'))
    assert "Synthetic (synthetic:rows=400)" in cli("leaderboard", "--layout=paper").stdout


def test_two_versions_of_a_dataset_never_meet_in_one_summary(run, cli, write):
    run("--dataset=blobs", "--out=old")
    write("toy.py", Path("toy.py").read_text().replace("default_rng(0)", "default_rng(1)"))
    newest = run("--dataset=blobs", "--out=new").stdout
    merged = cli("leaderboard", "old", "new", "--layout=summary").stdout
    assert "another version of this data" in flowed(merged)
    assert [rows(merged, e) for e in ("Table", "Rank")] == [
        rows(newest, e) for e in ("Table", "Rank")
    ]


def test_a_dataset_filter_keeps_a_finders_figures_for_that_test_set(cli):
    place = ROOT / "tests/stored/v1-discovery"
    every = [each for each in sheet(cli, place) if each["finder"]]
    name = every[0]["tested_on"]
    found = [each["value"] for each in sheet(cli, place, f"--dataset={name}") if each["finder"]]
    assert found == [each["value"] for each in every if each["tested_on"] == name]
