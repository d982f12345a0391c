"""Test that finders are planned, stored and reported as erasers are.

A finder estimates from few labels or none which groups a row belongs to. "cav@10" is the finder cav
with ten labels. The datasets "talk" and "contrary" are made-up texts whose pronouns mean opposite
genders, embedded by a server on this machine. A transfer pair is a finder fitted on one dataset and
tested on another. `values()` returns the stored scores by dataset, method, seed and metric.
"""

import functools
import re
import shutil

import pytest

import erasebench
from planned import planned
from talk import TALK_PLUGIN, sentences
from toys import ROOT, fits, flowed, score_rows, sheet, values

SUITE = """
concept_kind: vector
concept: identity
datasets: [talk, contrary]
finders: [cav, bias-subspace]
metrics: [pearson, f1, leakage, retention]
join: {datasets: [talk], finders: [bias-subspace]}
control: original
erasers: [leace]
attackers: [linear]
ranking: {leakage: leakage, retention: retention}
profiles: {quick: {label_counts: [10, 1000], encoders: [{model: ENCODER}]}}
"""
# A finder that logs how many labelled and unlabelled rows it gets. Its name needs escaping.
SPY_PLUGIN = """
import erasebench

class Spy(erasebench.Finder):
    name = "spy <&>"

    def fit(self, search):
        with open("fits.log", "a") as log:
            print(len(search.X), len(search.unlabelled), search.task, file=log)

    def activations(self, X):
        return {"gender/female": X[:, 0]}

@erasebench.hookimpl
def erasebench_finders():
    return [Spy]
"""


@pytest.fixture
def run(cli, write, endpoint):
    """Return a function that runs SUITE with --details, and any further flags."""
    write("talk.py", TALK_PLUGIN)
    write("s.yaml", SUITE.replace("ENCODER", endpoint.encoder))
    return functools.partial(cli, "run", "--suite=s.yaml", "--plugin=talk.py", "--details")


def test_each_group_is_scored_within_a_dataset_and_for_every_transfer_pair(run):
    output = run().stdout
    scores = values()
    assert scores["talk", "cav", 0, "pearson[talk | gender/female]"] > 0.9
    assert scores["talk", "cav", 0, "pearson[contrary | gender/female]"] < -0.9
    assert scores["contrary", "cav", 0, "f1[talk | gender/male]"] < 0.1
    assert scores["talk", "bias-subspace", 0, "pearson"] > 0.5
    assert ("talk", "bias-subspace", 0, "pearson[contrary | gender/male]") not in scores
    assert "f1 of bias-subspace on talk, contrary skipped: It has no threshold" in flowed(output)
    assert "cav@1000 on talk, contrary skipped" in flowed(output)
    assert "bias-subspace had no labels." in flowed(output)
    assert re.search(r"cav[^.]* had the labels of all train rows, and in further", flowed(output))
    assert "cav (T)" in output
    assert max(map(len, output.splitlines())) <= 120
    assert "0 to run" in run().stderr


def test_a_group_without_positives_gives_not_enough_data(run, cli):
    output = run("--finder=cav").stdout

    rows = [row for row in score_rows() if "religion/muslim" in row["metric"]]
    outcomes = {(row["value"], row["status"], row["reason"]) for row in rows}
    assert outcomes == {("", "skipped", "not enough data")}
    assert "not enough data" in next(line for line in output.splitlines() if "/muslim" in line)
    assert "nan" not in output.lower()
    gaps_in_csv = {row["gap"] for row in sheet(cli) if row["group"] == "religion/muslim"}
    assert gaps_in_csv == {"not enough data"}


def test_an_eraser_with_a_discovered_concept_stands_beside_one_with_labels(run):
    run("--eraser=leace")

    leakage = {
        eraser: value for (_, eraser, _, metric), value in values().items() if metric == "leakage"
    }
    assert set(leakage) == {"original", "leace", "leace via bias-subspace"}
    assert max(leakage["leace"], leakage["leace via bias-subspace"]) < leakage["original"] / 2


def test_a_plugins_finder_joins_fits_once_and_sees_only_train_rows(run, cli, write):
    write("spy.py", SPY_PLUGIN)
    run("--plugin=spy.py", "--metric=pearson")

    # On each of the two datasets, it fits with 10 labels and with those of all 200 train rows.
    assert sorted(fits()) == ["10 190 None", "10 190 None", "200 0 None", "200 0 None"]
    assert "spy &lt;&>" in cli("leaderboard", "--format=md").stdout
    assert r"spy \textless{}\&" in cli("leaderboard", "--format=tex").stdout
    assert "0 failed" in cli("check", "spy.py").stdout


def test_edited_terms_rerun_and_workers_change_nothing(run, write):
    write("t.yaml", "gender: {female: [she], male: [he]}")
    flags = ["--finder=bias-subspace:terms=t.yaml", "--finder=cbm", "--metric=auroc"]
    assert "the dataset has no task" in flowed(run(*flags).stdout)
    run(*flags, "--jobs=2", "--out=two")
    assert values() == values("two")

    write("t.yaml", "gender: {female: [he], male: [she]}")
    assert "1 stored, 2 to run" in run(*flags).stderr
    assert values()["talk", "bias-subspace:terms=t.yaml", 0, "auroc"] < 0.2


def test_a_mean_over_fewer_groups_is_marked_and_other_names_are_explained(run, write):
    output = run("--plugin", write("spy.py", SPY_PLUGIN), "--metric=pearson").stdout
    assert "[1/2]" in output
    assert "unknown group" in output

    write("t.yaml", "gender: {women: [she], men: [he]}")
    flags = ["--finder=bias-subspace:terms=t.yaml"]
    assert "knows the groups gender/women" in run(*flags, status=2).stderr

    write("t.yaml", "gender: {female: she}")
    assert "too few groups" in run(*flags, status=2).stderr


def test_further_test_sets_of_a_dataset_are_scored(run, write):
    test_sets = "test_sets={'more': erasebench.Data(X[:50], {'identity': identity[:50]})}"
    write("talk.py", TALK_PLUGIN.replace("encoder=encoder)", f"{test_sets})"))

    frame = erasebench.run("s.yaml", plugins=["talk.py"], finders=["cav"], datasets=["talk"])

    assert set(frame.tested_on) == {"talk", "more"}


def test_the_full_profile_covers_three_model_types_and_both_poolings():
    cells = planned("discovery", profile="full")
    finder_cells = [cell for cell in cells if cell.is_finder]
    assert {(cell.embedding.model_type, cell.embedding.pooling) for cell in finder_cells} == {
        (kind, pooling)
        for kind in ("encoder", "decoder", "embedding")
        for pooling in ("mean", "cls")
    }

    # A finder is tested only on datasets that were embedded in the same way.
    for cell in finder_cells:
        spaces = {
            (target.parameters["encoder"], target.parameters["pooling"])
            for target in cell.transfer_targets.values()
        }
        assert spaces <= {(cell.embedding.encoder, cell.embedding.pooling)}


def test_wrong_finders_metrics_and_datasets_are_refused(cli):
    messages = {
        ("--suite=vector", "--finder=cav"): "has no finders",
        ("--suite=vector", "--metric=f1"): "scores finders",
        ("--suite=discovery", "--finder=cva"): "Did you mean 'cav'",
        ("--suite=discovery", "--finder=cav@x"): "number of labels",
        ("--suite=discovery", "--finder=bias-subspace:terms=no.yaml"): "no.yaml cannot be read",
        ("--suite=discovery", "--dataset=bios"): "erasebench data fetch bios-groups",
    }

    for flags, message in messages.items():
        assert message in cli("run", *flags, status=2).stderr


def test_stored_findings_open_whole(cli):
    shutil.copytree(ROOT / "tests/stored/v1-discovery", "erasebench-out")
    lines = [row for row in sheet(cli) if row["finder"] == "cav" and row["metric"] == "pearson"]
    assert len(lines) == 12
    assert "Pearson r for each transfer pair" in cli("leaderboard").stdout


@pytest.fixture
def text_flags(endpoint):
    """Save texts such as "she said 7" as t.csv, and return the flags that embed them."""
    sentences().to_csv("t.csv", index=False)
    return ["--data=t.csv", "--text=text", f"--encoder={endpoint.encoder}"]


def gender_gap_after_erasing(endpoint):
    """Return how far apart the saved eraser "model" leaves the genders, on texts it never saw.

    The gap is along axis 0, where it is 6 before erasing.
    """
    table = sentences(800)[400:]
    X = erasebench.Encoder(endpoint.encoder).texts(list(table.text))
    Z = erasebench.load("model").transform(X)
    is_female = (table.gender == "F").to_numpy()
    return abs(Z[is_female, 0].mean() - Z[~is_female, 0].mean())


@pytest.mark.parametrize("terms", ["gender", "mine.yaml"])
def test_fit_erases_a_concept_that_has_no_labels(cli, text_flags, endpoint, write, terms):
    write("mine.yaml", "f: [she, her, woman, a woman]\nm: [he, him, man, a man]")
    fit = ["fit", *text_flags, "--eraser=leace", "--out=model", "--concept-terms"]
    assert "discovered, not labelled" in cli(*fit, terms).stdout
    assert gender_gap_after_erasing(endpoint) < 2
    assert "Did you mean 'gender'" in cli(*fit, "gendr", status=2).stderr


def test_a_few_labels_train_a_finder_and_audit_the_result(cli, text_flags, endpoint, fast):
    table = sentences()
    table.assign(gender=table.gender[:120]).to_csv("t.csv", index=False)
    fit = ["fit", *text_flags, "--finder=cav", "--out=model"]
    output = cli(*fit, "--concept=gender", "--eraser=leace", fast).stdout
    assert "Audit of gender (categorical), on 30 test rows" in output
    assert gender_gap_after_erasing(endpoint) < 1.5
    assert "learns from labels" in cli(*fit, "--eraser=leace", status=2).stderr
    assert "vector concepts" in cli(*fit, "--concept=gender", "--eraser=kce", status=2).stderr


def test_a_new_metric_fits_no_finder_again(run, write):
    flags = ["--plugin", write("spy.py", SPY_PLUGIN), "--finder=spy <&>", "--finder=cav"]
    run(*flags, "--metric=pearson")
    before = fits()
    run(*flags, "--metric=f1", "--metric=auroc")
    assert fits() == before
    run(*flags, "--metric=pearson", "--metric=f1", "--metric=auroc", "--out=once")
    assert values() == values("once")


def test_activations_that_depend_on_the_batch_fail_their_cell(run, write):
    write("spy.py", SPY_PLUGIN.replace("X[:, 0]}", "X[:, 0] - X[:, 0].mean()}"))
    assert "on its batch" in flowed(run("--plugin=spy.py", "--finder=spy <&>", status=1).stdout)
