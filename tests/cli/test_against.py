"""An author ranks an eraser among stored results."""

import json
import re
import shlex
from pathlib import Path

import pytest

import erasebench
from toys import PAPER_SUITE, TOY_PLUGIN, eraser_plugin, fits, score_rows

SUITE = PAPER_SUITE.replace("[absent, blobs, twin]", "[blobs, blobs: {shift: 3}]")
THEIRS = ["--profile=standard", "--first-seed=3", "--seeds=2", "--max-rows=300"]


@pytest.fixture
def against(toy_run, write):
    """The suite has changed since its results were made."""
    write("toy.yaml", SUITE + "profiles: {standard: {datasets: {blobs: {rows: 400}}}}")
    write("rival.py", eraser_plugin("rival", transform="return X[:, 2:]"))
    toy_run(*THEIRS, "--plugin=rival.py", "--out=theirs")
    write("toy.yaml", SUITE.replace("[linear]", "[neighbours]"))
    write("mine.py", eraser_plugin("ours", transform="return X[:, 1:]"))
    Path("fits.log").unlink()
    return lambda *flags, **more: toy_run("--against=theirs", "--plugin=mine.py", *flags, **more)


def test_only_the_new_eraser_runs_and_gets_the_place_of_a_joint_run(against, toy_run, write):
    output = against("--plugin=rival.py").stdout
    assert fits() == ["ours"] * 4
    cells = {(e["eraser"], e["seed"], e["protocol"], e["profile"]) for e in score_rows()}
    assert cells == {("ours", seed, "3", "standard") for seed in "34"}
    write("toy.yaml", SUITE + "profiles: {standard: {datasets: {blobs: {rows: 400}}}}")
    joint = toy_run(*THEIRS, "--plugin=rival.py", "--plugin=mine.py", "--out=theirs").stdout
    found, expected = (re.findall(r"\nours(?: ◄)? +(\d.*\))", each)[-1] for each in (output, joint))
    assert found.split() == expected.split()
    assert output.count("◄") == 2  # In the paper's table too.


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
    for flag in (
        "--profile=quick",
        "--max-rows=200",
        "--seeds=3",
        "--first-seed=9",
    ):
        assert "Leave out" in against(flag, status=2).stderr
    assert "Unknown dataset" in against("--dataset=other", status=2).stderr


def test_other_data_gives_no_place(against, write):
    write("toy.py", TOY_PLUGIN.replace("default_rng(0)", "default_rng(1)"))
    assert "Other data than that of the results" in against(status=2).stderr
    assert not fits()


def test_results_cannot_send_texts_to_a_server(against):
    for path in Path("theirs").rglob("seed-*.json"):
        result = json.loads(path.read_text())
        result["dataset"]["parameters"]["encoder"] = "model@http://127.0.0.1:9/v1"
        path.write_text(json.dumps(result))
    assert "names a server" in against(status=2).stderr


def test_python_gets_the_rivals_rows_too(against):
    frame = erasebench.run("toy.yaml", against="theirs", plugins=["toy.py", "mine.py"])
    assert set(frame.dropna(subset="place").eraser) == {"leace", "inlp", "rival", "ours"}


def test_the_advice_for_a_new_eraser_gives_a_true_place_and_a_table(cli):
    advice = cli("new-plugin", "my-eraser").stdout
    [command] = re.findall(r"erasebench (run .*--against published)", advice)
    # Its own suite has no dataset that is both small and at hand.
    words = [*shlex.split(command), "--suite=categorical", "--dataset=colored-digits", "--seeds=1"]
    assert int(re.findall(r"\nmy-eraser ◄ +(\d+)\b(?!\.)", cli(*words).stdout)[-1]) > 1
    table = cli(*words, "--format=tex", "--bib=my.bib").stdout
    assert r"\cite{belrose2023leace}" in table
    assert "@misc{belrose2023leace," in Path("my.bib").read_text(encoding="utf-8")
