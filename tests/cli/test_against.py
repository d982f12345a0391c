"""With `run --against`, an author ranks a new eraser among stored results without rerunning them.

`toy_run` calls `erasebench run` on toy.yaml, and `eraser_plugin` returns the source of an eraser.
`fits()` lists the fits of such erasers. Tables mark the author's eraser with "◄". In CSV files and
data frames, a rank is called `place`.
"""

import json
import re
import shlex
from functools import partial
from pathlib import Path

import pytest

import erasebench
from toys import PAPER_SUITE, TOY_PLUGIN, eraser_plugin, fits, score_rows

SUITE = PAPER_SUITE.replace("[absent, blobs, twin]", "[blobs, blobs: {shift: 3}]")
# The suite and the flags with which the stored results were made: two datasets and two seeds.
THEIR_SUITE = SUITE + "profiles: {standard: {datasets: {blobs: {rows: 400}}}}"
THEIR_FLAGS = ["--profile=standard", "--first-seed=3", "--seeds=2", "--max-rows=300"]


@pytest.fixture
def against(toy_run, write):
    """Store results in the folder `theirs`, and return a function that runs `ours` against them.

    The suite's file has changed since: it has other attackers, and other sizes. A run against the
    results must go by what they record, and not by the file.
    """
    write("toy.yaml", THEIR_SUITE)
    write("rival.py", eraser_plugin("rival", transform="return X[:, 2:]"))
    toy_run(*THEIR_FLAGS, "--plugin=rival.py", "--out=theirs")
    Path("fits.log").unlink()

    write("toy.yaml", SUITE.replace("[linear]", "[neighbours]"))
    write("mine.py", eraser_plugin("ours", transform="return X[:, 1:]"))
    return partial(toy_run, "--against=theirs", "--plugin=mine.py")


def our_ranking_row(output):
    """Return the words that follow `ours` in the last table: its rank, scores and intervals."""
    return re.findall(r"\nours(?: ◄)? +(\d.*\))", output)[-1].split()


def test_only_the_new_eraser_runs_and_gets_the_rank_of_a_joint_run(against, toy_run, write):
    output = against("--plugin=rival.py").stdout

    assert fits() == ["ours"] * 4
    cells = {(row["eraser"], row["seed"], row["protocol"], row["profile"]) for row in score_rows()}
    assert cells == {("ours", "3", "3", "standard"), ("ours", "4", "3", "standard")}
    assert output.count("◄") == 2  # In the ranking and in the paper's table.

    write("toy.yaml", THEIR_SUITE)
    joint_run = toy_run(*THEIR_FLAGS, "--plugin=rival.py", "--plugin=mine.py", "--out=theirs")
    assert our_ranking_row(output) == our_ranking_row(joint_run.stdout)


def test_a_rerun_fits_nothing_and_gives_latex(against):
    against()
    assert r"\textbf{ours}" in against("--format=tex").stdout
    assert fits() == ["ours"] * 4


def test_an_eraser_that_is_there_already_is_marked_and_not_run(against):
    shown = against("--eraser=inlp")
    assert re.search(r"\ninlp ◄ +\d", shown.stdout)
    assert not Path("erasebench-out/results").exists()


def test_datasets_and_seeds_can_be_narrowed_but_not_changed(against):
    assert "audit on blobs:shift=3 (" in against("--dataset=blobs:shift=3", "--seeds=1").stdout
    assert fits() == ["ours"]

    for flag in ("--profile=quick", "--max-rows=200", "--seeds=3", "--first-seed=9"):
        assert "Leave out" in against(flag, status=2).stderr
    assert "Unknown dataset" in against("--dataset=other", status=2).stderr


def test_other_data_gives_no_rank(against, write):
    write("toy.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng(1)"))
    assert "Other data than that of the results" in against(status=2).stderr
    assert not fits()


def test_results_cannot_send_texts_to_a_server(against):
    """Somebody else's results must not choose an encoder that is reached over the network."""
    for path in Path("theirs").rglob("seed-*.json"):
        result = json.loads(path.read_text())
        result["dataset"]["parameters"]["encoder"] = "model@http://127.0.0.1:9/v1"
        path.write_text(json.dumps(result))
    assert "names a server" in against(status=2).stderr


def test_python_gets_the_rivals_rows_too(against):
    frame = erasebench.run("toy.yaml", against="theirs", plugins=["toy.py", "mine.py"])
    assert set(frame.dropna(subset="place").eraser) == {"leace", "inlp", "rival", "ours"}


@pytest.mark.slow
def test_the_command_that_new_plugin_advises_gives_a_true_rank_and_a_table(cli):
    advice = cli("new-plugin", "my-eraser").stdout
    [command] = re.findall(r"erasebench (run .*--against published)", advice)
    # The suite that it advises has no dataset that is both small and at hand.
    words = [*shlex.split(command), "--suite=categorical", "--dataset=colored-digits", "--seeds=1"]

    # The rank is the whole number after the name. A decimal there would be a score.
    rank = re.findall(r"\nmy-eraser ◄ +(\d+)\b(?!\.)", cli(*words).stdout)[-1]
    assert int(rank) > 1

    latex = cli(*words, "--format=tex", "--bib=my.bib").stdout
    assert r"\cite{belrose2023leace}" in latex
    assert "@misc{belrose2023leace," in Path("my.bib").read_text(encoding="utf-8")
