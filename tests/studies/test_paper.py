"""The measures behind the KRaM paper's studies are right, and each study runs at a small size."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.studies.alignment_measures import AlignmentMeasures
from erasebench_plugins.studies.objectives import _RecordingKRaM
from erasebench_plugins.studies.rival_measures import degree_changes, distances, ksg


@pytest.mark.parametrize("correlation", [0, 0.6, 0.9])
def test_the_ksg_estimator_finds_the_mutual_information_of_gaussians(correlation):
    x, noise = np.random.default_rng(0).standard_normal((2, 1500, 1))
    z = correlation * x + np.sqrt(1 - correlation**2) * noise

    estimate = ksg(distances(x, "chebyshev"), distances(z, "chebyshev"), k=10)

    assert estimate == pytest.approx(-np.log(1 - correlation**2) / 2, abs=0.05)


def test_degree_changes_match_a_calculation_by_hand_on_three_points():
    before = distances(np.array([[0], [1], [3]]), "euclidean")
    after = distances(np.array([[0], [2], [3]]), "euclidean")
    # In the graph of nearest neighbours, the degrees go from (2, 3, 1) to (1, 3, 2). The measures
    # are distances between those, as shares of their sum.
    expected = {"KL": np.log(2) / 6, "L2": np.sqrt(2) / 6, "L1": 1 / 3}

    assert degree_changes(before, after, k=1) == pytest.approx(expected)
    assert degree_changes(before, before, k=1) == {"KL": 0, "L2": 0, "L1": 0}


def test_recording_krams_rates_changes_no_output_and_gives_the_inputs_rate():
    X = np.random.default_rng(0).normal(size=(60, 5))

    plain = KRaM(epochs=3, random_state=0).fit(X, concept=X[:, 0])
    recording = _RecordingKRaM(epochs=3, random_state=0).fit(X, concept=X[:, 0])

    np.testing.assert_array_equal(plain.transform(X), recording.transform(X))

    # KRaM centres its input, and scales it so that the rows have a root mean square length of 2.
    rows = X - X.mean(0)
    rows *= 2 / np.sqrt((rows**2).sum(1).mean())
    factor = 5 / (60 * 0.5)  # This is d / (nε²).
    expected_rate = np.linalg.slogdet(np.eye(5) + factor * rows.T @ rows).logabsdet / 2
    _, _, input_rate = recording.rates_[0]
    assert input_rate == pytest.approx(expected_rate, rel=1e-2)


def run_study(cli, entry):
    """Run a study with one seed, and return the records that it stored as a data frame."""
    cli("study", entry, "--seeds=1")
    [path] = Path("erasebench-out/studies").glob("*.json.gz")
    measurements = json.loads(gzip.decompress(path.read_bytes()))
    return pd.DataFrame(measurements["records"])


def test_alignment_follows_the_truth_in_both_experiments(cli):
    records = run_study(cli, "alignment-measures:rows=200,width=20")

    for _, experiment in records.groupby("experiment"):
        assert experiment["truth"].corr(experiment["A_k, k = 50% of n"]) > 0.7


def test_the_erasure_experiment_ends_before_wide_vectors_run_out_of_directions():
    # Twenty rows are measured and twenty train the classifier, so there are forty directions.
    records = pd.DataFrame(AlignmentMeasures(rows=20, width=60).measure(seed=0))

    assert (records["experiment"] == "Erasure").sum() == 39


@pytest.mark.slow
def test_an_objective_that_subtracts_the_outputs_rate_ends_with_a_lower_one(cli):
    records = run_study(cli, "objectives:rows=200,epochs=20")

    last_records = records.query("epoch == 20 and batch == 100")
    rate_by_objective = last_records.set_index("objective")["R(Z)"]
    assert rate_by_objective["R(Z|K) − R(Z)"] < rate_by_objective["R(Z|K)"]


@pytest.mark.slow
def test_in_two_dimensions_an_output_on_a_line_may_still_leak(cli):
    records = run_study(cli, "two-dimensions:rows=400,epochs=2")

    # "share" is the share of the variance that lies on the first axis, so 1 means a line.
    audits = records.dropna(subset="share").set_index("vectors")
    assert audits["share"]["original"] == pytest.approx(5 / 6, abs=0.07)
    assert audits["share"][["leace", "original, layer-normed"]].min() > 0.999
    assert audits["leakage"]["leace"] < 0.2
    assert audits["leakage"]["original, layer-normed"] > 0.2


def test_rounding_errors_pass_for_a_good_erasure_until_they_are_scaled_up(cli):
    records = run_study(cli, "rounding-noise:rows=1200")

    exact, rounded, scaled_up = records.itertuples()
    assert exact.left == exact.largest == exact.rank == 0
    assert exact.alignment == pytest.approx(0.5, abs=0.01)
    assert 0 < rounded.largest < 1e-12
    assert rounded.rank > 90
    assert rounded.alignment > 0.7
    assert rounded.error == pytest.approx(1 / 12, abs=0.015)
    assert scaled_up.error < rounded.error / 2


@pytest.mark.slow
def test_the_umap_of_the_input_shows_the_concept(cli):
    records = run_study(cli, "umap:rows=800,epochs=1")

    # "r2" says how well a point's neighbours on the map predict its concept.
    audits = records.dropna(subset="r2").set_index("vectors")
    assert audits["r2"]["original"] > 0.5


@pytest.mark.parametrize("name", ["ablate-lambda", "ablate-r", "ablate-sigma", "kernels"])
def test_what_info_prints_for_each_grid_is_a_suite_file_that_can_be_planned(cli, write, name):
    suite_file = write("copy.yaml", cli("info", name).stdout)
    assert "kram:" in cli("run", "--suite", suite_file, "--dry-run").stdout
