"""What the KRaM paper's tables need: quantised erasers, its own numbers, and scores by dimension.

Also tested here are undefined scores, diverging erasers, and a profile's *pairings*, which name the
erasers that run on each dataset. `toy_run` calls `erasebench run` on the made-up dataset `blobs`.
"""

import re

import pytest

from toys import TOY_PLUGIN, TOY_SUITE, eraser_plugin, fits, score_rows, values


def test_table_1_shows_quantised_erasers_and_marks_the_papers_numbers_as_its_own(cli):
    """INLP takes only classes, so the paper's INLP_Q first sorts a continuous concept into bins."""
    flags = ["--dataset=synthetic:rows=400", "--eraser=inlp:bins=4", "--eraser=kce", "--details"]

    output = cli("run", "--suite=continuous", *flags).stdout

    assert re.search(r"Method +MSE \(a\) ↑ +A_k ↑ +Matrix rank ↑ +Fit \(s\) ↓\s", output)
    assert re.search(r"\nINLP_Q:bins=4 .*\n\(paper's INLP_Q\) +0\.084 +0\.850 +100\n", output)
    assert "Basu Roy Chowdhury et al. 2023, Table 1" in output
    assert "kce skipped: It takes no continuous concept." in output

    # The paper's numbers are shown, but never stored among the run's scores.
    assert {row["eraser"] for row in score_rows()} == {"original", "inlp:bins=4", "kce"}
    assert 0.084 not in values().values()
    assert "probe-mse (the paper's)" in cli("leaderboard", "--format=csv").stdout


@pytest.mark.slow
def test_a_vector_concept_gets_a_table_by_dimension_also_from_stored_results(cli):
    flags = ["--suite=vector", "--dataset=synthetic-vector:rows=400", "--eraser=leace", "--details"]

    output = cli("run", *flags).stdout

    assert re.search(r"MSE \(a\) in parts.*\n\nMethod +a1 ↑ +a2 ↑ +a3 ↑ +a4 ↑\n", output)
    scores = {metric: value for (_, name, _, metric), value in values().items() if name == "leace"}
    mean_of_dimensions = sum(scores[f"probe-mse[a{number}]"] for number in (1, 2, 3, 4)) / 4
    assert abs(mean_of_dimensions - scores["probe-mse"]) < 1e-12
    assert cli("run", *flags).stdout == cli("leaderboard").stdout == output


def test_an_undefined_score_gives_its_reason_and_is_not_refitted(toy_run, write):
    # Now no row of the class "left" has a positive task label, so its true positive rate is 0 / 0.
    write("toy.py", TOY_PLUGIN.replace("task=X[:, 1] > 0", "task=right & (X[:, 1] > 0)"))
    write("good.py", eraser_plugin("good"))
    for _ in range(2):
        output = toy_run("--plugin=good.py", "--metric=tpr-gap", "--metric=dp").stdout
        assert re.search(r"\ngood .*undefined", output)
        assert "the group 'left' has no test row with the task label True" in output
    assert fits() == ["good"]
    assert {row["value"] for row in score_rows() if row["metric"] == "tpr-gap"} == {""}


def test_pairings_limit_the_suites_erasers_but_not_a_plugins_or_one_named_by_a_flag(toy_run, write):
    write("toy.yaml", TOY_SUITE + "profiles: {quick: {pairings: {blobs: [leace]}}}")
    write("good.py", eraser_plugin("good"))

    def planned(*flags):
        """Return the erasers that a dry run lists, in lines such as "leace on blobs, seed 0"."""
        lines = toy_run("--dry-run", *flags).stdout.splitlines()
        return [line.split()[0] for line in lines]

    assert planned("--plugin=good.py") == ["original", "leace", "good"]
    assert planned("--eraser=inlp") == ["original", "inlp"]
    assert planned("--profile=full", "--seeds=1") == ["original", "random", "leace", "inlp"]


def test_a_misspelt_eraser_in_pairings_gets_a_suggestion(toy_run, write):
    write("toy.yaml", TOY_SUITE + "profiles: {quick: {pairings: {blobs: [laece]}}}")
    assert "Did you mean 'leace'" in toy_run(status=2).stderr


def test_an_eraser_that_diverges_fails_its_cell_with_a_message(toy_run):
    names = ["kram", "farm", "mine", "club", "infonce", "knife", "ccl", "icvae", "mifr"]
    flags = [f"--eraser={name}:learning_rate=1e30,epochs=5" for name in names]

    output = toy_run(*flags, status=1).stdout
    assert "Training diverged" in output
    assert not re.search(r"\bnan\b", output, re.IGNORECASE)
    assert {row["status"] for row in score_rows() if row["eraser"] != "original"} == {"failed"}
