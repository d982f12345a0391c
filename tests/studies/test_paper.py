"""The measures behind the paper's studies, and each study at a small size."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from erasebench_plugins.erasers.kram import KRaM
from erasebench_plugins.studies.objectives import _RecordingKRaM
from erasebench_plugins.studies.rival_measures import degree_changes, distances, ksg


@pytest.mark.parametrize("correlation", [0, 0.6, 0.9])
def test_ksg_finds_the_mutual_information_of_gaussians(correlation):
    x, noise = np.random.default_rng(0).standard_normal((2, 1500, 1))
    z = correlation * x + np.sqrt(1 - correlation**2) * noise
    found = ksg(distances(x, "chebyshev"), distances(z, "chebyshev"), 10)
    assert found == pytest.approx(-np.log(1 - correlation**2) / 2, abs=0.05)


def test_degree_changes_on_three_points():
    x, z = (distances(np.c_[each], "euclidean") for each in ([0, 1, 3], [0, 2, 3]))
    # The degrees go from (2, 3, 1) to (1, 3, 2).
    expected = {"KL": np.log(2) / 6, "L2": np.sqrt(2) / 6, "L1": 1 / 3}
    assert degree_changes(x, z, 1) == pytest.approx(expected)
    assert degree_changes(x, x, 1) == {"KL": 0, "L2": 0, "L1": 0}


def test_watching_kram_changes_nothing_and_sees_the_inputs_rate():
    X = np.random.default_rng(0).normal(size=(60, 5))
    plain, watched = (
        each(epochs=3, random_state=0).fit(X, concept=X[:, 0]) for each in (KRaM, _RecordingKRaM)
    )
    np.testing.assert_array_equal(plain.transform(X), watched.transform(X))
    rows = X - X.mean(0)
    rows *= 2 / np.sqrt((rows**2).sum(1).mean())  # KRaM's input scale.
    b = np.linalg.slogdet(np.eye(5) + 5 / (60 * 0.5) * rows.T @ rows).logabsdet / 2
    assert watched.rates_[0][2] == pytest.approx(b, rel=1e-2)


@pytest.fixture
def measured(cli):
    def measured(name):
        cli("study", name, "--seeds=1")
        [path] = Path("erasebench-out/studies").glob("*.json.gz")
        return pd.DataFrame(json.loads(gzip.decompress(path.read_bytes()))["records"])

    return measured


def test_alignment_follows_the_truth_in_both_experiments(measured):
    for _, records in measured("alignment-measures:rows=200,width=20").groupby("experiment"):
        assert records["truth"].corr(records["A_k, k = 50% of n"]) > 0.7


@pytest.mark.slow
def test_the_objectives_part_ways_on_the_volume(measured):
    last = measured("objectives:rows=200,epochs=20").query("epoch == 20 and batch == 100")
    volume = last.set_index("objective")["R(Z)"]
    assert volume["R(Z|K) − R(Z)"] < volume["R(Z|K)"]


@pytest.mark.slow
def test_in_two_dimensions_a_line_is_no_erasure(measured):
    found = measured("two-dimensions:rows=400,epochs=2").dropna(subset="share").set_index("vectors")
    assert found["share"]["original"] == pytest.approx(5 / 6, abs=0.07)
    assert found["share"][["leace", "original, layer-normed"]].min() > 0.999
    assert found["leakage"]["leace"] < 0.2 < found["leakage"]["original, layer-normed"]


@pytest.mark.slow
def test_the_map_of_the_input_shows_the_concept(measured):
    found = measured("umap:rows=800,epochs=1").dropna(subset="r2").set_index("vectors")
    assert found["r2"]["original"] > 0.5


@pytest.mark.parametrize("name", ["ablate-lambda", "ablate-r", "ablate-sigma", "kernels"])
def test_a_copy_of_each_grid_plans(cli, write, name):
    copy = write("copy.yaml", cli("info", name).stdout)
    assert "kram:" in cli("run", "--suite", copy, "--dry-run").stdout
