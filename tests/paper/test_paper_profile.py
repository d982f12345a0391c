"""The profile `paper`: which cells it runs, what it prints, and its grid search."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import erasebench
from erasebench.planning.suite import open_suite, read_suite
from erasebench.protocol.split import split_rows
from erasebench.registry import Registry
from erasebench.workflows.tune.grid import share_of_fall
from papers import FLAGS, SUITE, edit_suite, write_toy_paper
from planned import planned
from toys import eraser_plugin, fits, flowed, score_rows

PAPER = [*FLAGS, "--profile=paper"]


@pytest.fixture(autouse=True)
def _toy_paper(_isolated):
    write_toy_paper()


def listed(cli, *flags):
    """Return the cells of a dry run, such as "drop on blobs, seed 0"."""
    lines = cli("run", *PAPER, "--dry-run", *flags).stdout.splitlines()
    return [line.partition(":")[0] for line in lines]


def test_it_prints_the_papers_tables_and_computes_only_what_they_need(cli):
    output = cli("run", *PAPER).stdout

    assert "Table 2 of a paper" in output
    assert "Figure 4 of a paper" in output
    assert "Rare (stand-in: blobs)" in output
    assert re.search(r"\nDrop +\S+% +4\b", output)  # The profile's count, under the paper's name.
    assert "The recipes are the authors'." in output
    assert {row["eraser"] for row in score_rows()} == {"original", "leace", "drop"}
    assert {row["dataset"] for row in score_rows()} == {"blobs"}
    metrics = {row["metric"] for row in score_rows() if "[" not in row["metric"]}
    assert metrics == {"leakage", "retention", "probe-accuracy", "alignment", "rank"}

    cli("pack", "--out=paper.jsonl.gz")
    assert output.startswith(cli("leaderboard", "paper.jsonl.gz", "--table=2").stdout)
    assert "agree" in cli("verify", "paper.jsonl.gz", *FLAGS[1:], "--eraser=drop").output


def test_one_table_costs_only_its_own_erasers_and_metrics(cli):
    output = cli("run", *PAPER, "--table=2").stdout
    assert "Table 2" in output
    assert "Figure 4" not in output
    assert {row["eraser"] for row in score_rows()} == {"original", "drop"}
    assert "alignment" not in {row["metric"] for row in score_rows()}

    cli("run", *PAPER)
    assert "Table 2" not in erasebench.leaderboard(tables="figure-4", format="md")
    assert "Choose from: Figure 4, Table 2" in cli("leaderboard", "--table=5", status=2).stderr


def test_flags_choose_among_datasets_erasers_and_seeds(cli, write):
    assert listed(cli, "--eraser=pca", "--seeds=2") == [
        f"{eraser} on blobs, seed {seed}" for seed in (0, 1) for eraser in ("original", "pca")
    ]
    assert listed(cli, "--dataset=rare", "--table=Table 2") == [
        "original on rare, seed 0",
        "drop on rare, seed 0",
    ]
    write("mine.py", eraser_plugin("mine-too"))
    assert "mine-too on blobs, seed 0" in listed(cli, "--plugin=mine.py")


def test_the_papers_own_dataset_runs_if_it_is_at_hand_or_nothing_stands_in(cli, write, monkeypatch):
    write("data/rare.txt", "here")
    with monkeypatch.context() as patch:
        patch.setenv("ERASEBENCH_DATA", str(Path("data").resolve()))
        assert {cell.split()[2] for cell in listed(cli)} == {"rare,"}

    edit_suite(lambda suite: suite["paper"]["datasets"]["rare"].pop("stand_ins"))
    assert "rare.txt" in cli("run", *PAPER, status=2).output


def test_it_gives_no_overall_rank_and_is_no_rival(cli):
    cli("run", *PAPER, "--dataset=blobs", "--dataset=blobs:rows=400", "--table=2")
    for layout in ("details", "summary"):
        assert "Overall" not in cli("leaderboard", f"--layout={layout}").stdout
    assert "Table 2" in cli("leaderboard", "--layout=summary").stdout
    assert "has no rivals" in cli("run", *FLAGS, "--against=erasebench-out", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--suite=confounders", "--profile=paper"], "declares no paper's tables"),
        (["tune", "--suite=confounders", "--profile=paper"], "declares no paper's tables"),
        (["run", *FLAGS, "--table=2"], "Add --profile paper"),
        (["run", *PAPER, "--table=3"], "Unknown table '3'"),
        (["run", *PAPER, "--dataset=colored-digits"], "Choose from: rare, blobs"),
        (["run", *PAPER, "--against=published"], "takes no --against"),
        (["run", *PAPER, "--data=people.csv", "--concept=gender"], "takes no data of your own"),
        (["tune", *PAPER, "--max-leakage=0.1"], "Leave out --fit-seconds and --max-leakage"),
        (["tune", *PAPER, "--eraser=leace"], "It has one for: drop"),
        (["tune", *PAPER, "--eraser=drop:count=1"], "their names fix all of it"),
    ],
)
def test_what_the_profile_cannot_do_is_refused(cli, table, arguments, message):
    assert message in flowed(cli(*arguments, status=2).stderr)


def test_only_the_paper_profile_takes_a_search(cli):
    edit_suite(lambda suite: suite["profiles"].update(quick=suite["profiles"]["paper"]))
    assert "only the paper profile takes search" in cli("run", *FLAGS, status=2).stderr


@pytest.mark.parametrize("name", ["categorical", "continuous", "vector"])
def test_a_built_in_suite_plans_every_row_and_column_of_its_tables(name):
    paper = open_suite(name, Registry()).paper
    for table in paper.tables:
        for dataset, metrics in table.columns.items():
            cells = planned(name, profile="paper", datasets=[dataset], tables=(table.name,))
            assert table.rows.keys() <= {cell.method.entry.label for cell in cells}
            labels = {metric.label for metric in cells[0].metrics}
            assert labels == {*metrics, "leakage", "retention"}


@pytest.mark.parametrize(
    ("value", "original", "guessing", "share"),
    [
        (0.75, 1.0, 0.5, 0.5),
        (0.4, 1.0, 0.5, 1.0),
        (0.95, 0.9, 0.5, 0.0),
        (0.03, 0.01, 0.09, 0.25),
        (0.17, 0.01, 0.09, 1.0),
        (0.005, 0.01, 0.09, 0.0),
    ],
)
def test_the_fall_of_an_accuracy_or_an_error_runs_from_0_to_1(value, original, guessing, share):
    assert share_of_fall(value, original=original, guessing=guessing) == pytest.approx(share)


def test_the_search_chooses_by_the_papers_measures_and_the_run_uses_its_choice(cli):
    output = cli("tune", *PAPER).stdout

    assert len(fits()) == 3
    assert re.search(r"\ncount=1 .* yes\n", output)
    trials = score_rows("erasebench-out/tuning")
    assert {row["metric"] for row in trials} == {"probe-accuracy", "alignment"}

    # The printed lines, pasted into the profile, say the same as the file that was written.
    lines = output.partition("in its paper profile:\n")[2].partition("\n\n")[0]
    Path("toy.yaml").write_text(SUITE.replace("\npaper:\n", f"\n{lines}\npaper:\n"))
    assert read_suite(Path("toy.yaml")) == read_suite(Path("erasebench-out/tuned.yaml"))

    _program, *suggested = shlex.split(output.splitlines()[-1])
    table = cli(*suggested, "--eraser=drop", "--table=2").stdout
    assert re.search(r"\nDrop +\S+% +5\b", table)
    assert "(tuned)" not in table
    assert "drop has count=1, the best of a grid" in flowed(table)
    # No other profile takes the choice.
    assert "(tuned)" not in cli("run", *FLAGS, "--dry-run", "--dataset=blobs").stdout


def test_a_later_search_keeps_the_suites_choices_for_other_datasets(cli):
    cli("tune", *PAPER, "--dataset=blobs:rows=600")
    Path("erasebench-out/tuned.yaml").replace("toy.yaml")
    cli("tune", *PAPER)
    tuning = read_suite(Path("erasebench-out/tuned.yaml")).tuning_in("paper")
    assert tuning.parameters.keys() == {"blobs:rows=600", "blobs"}


def test_the_search_never_sees_a_test_row(cli):
    # The eraser logs column 1 of all that it transforms, whose values identify the rows.
    log = "print(*X[:, 1], sep='\\n', file=open('seen.txt', 'a'), flush=True); return X["
    Path("drop.py").write_text(Path("drop.py").read_text().replace("return X[", log))
    cli("tune", *PAPER)

    data = Registry([Path("toy.py")]).get("dataset", "blobs").item().load()
    split = split_rows(data, data.concepts["side"], "blobs", 0)
    assert set(np.loadtxt("seen.txt")) == set(data.X[np.r_[split.train, split.validation], 1])
