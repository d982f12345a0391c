"""On the published data, the built-ins reach their reference numbers.

`values()` reads the last run's scores, with the keys (dataset, eraser, seed, metric).
"""

import numpy as np
import pytest

import erasebench
from erasebench.registry import Registry
from toys import values

pytestmark = pytest.mark.real_data


def skip_without_files(role, name):
    """Skip the test unless the files of this dataset or metric are at hand."""
    try:
        for file in Registry().get(role, name).item.files:
            file.get()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


def run_kram(cli, suite, dataset, *metrics):
    """Run KRaM, and return the scores of the untouched vectors and its own, each by metric."""
    skip_without_files("dataset", dataset)
    metric_flags = [f"--metric={metric}" for metric in metrics]
    cli("run", f"--suite={suite}", f"--dataset={dataset}", "--eraser=kram", *metric_flags)
    scores = values()
    original = {metric: scores[dataset, "original", 0, metric] for metric in metrics}
    kram = {metric: scores[dataset, "kram", 0, metric] for metric in metrics}
    return original, kram


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "max_accuracy", "min_alignment"),
    [("glove-50d", 0.64, 0.65), ("minilm-words", 0.62, 0.74)],
)
def test_kram_erases_gender_and_not_by_stalling_the_probe(
    cli, dataset, max_accuracy, min_alignment
):
    # Merely shrinking the vectors would fool the first probe, but not the one that standardises.
    probes = ["probe-accuracy", "probe-accuracy:standardise=true"]

    original, kram = run_kram(cli, "categorical", dataset, *probes, "alignment")

    for probe in probes:
        assert original[probe] > 0.99
        assert kram[probe] <= max_accuracy
    assert kram["alignment"] >= min_alignment


@pytest.mark.parametrize(("dataset", "expected"), [("glove-50d", 0.503), ("minilm-words", 0.775)])
def test_untouched_vectors_have_their_known_word_similarity(cli, dataset, expected):
    skip_without_files("dataset", dataset)
    skip_without_files("metric", "ws353")

    cli("run", "--suite=categorical", f"--dataset={dataset}", "--eraser=original", "--metric=ws353")

    assert values()[dataset, "original", 0, "ws353"] == pytest.approx(expected, abs=0.001)


@pytest.mark.slow
def test_synthetic_comes_near_table_1_of_the_kram_paper(cli):
    original, kram = run_kram(cli, "continuous", "synthetic", "probe-mse", "alignment")

    assert original["probe-mse"] == pytest.approx(0.006, rel=0.2)
    assert kram["probe-mse"] >= 0.075
    assert kram["alignment"] >= 0.66


def test_crimes_comes_near_table_1_of_the_kram_paper(cli):
    original, kram = run_kram(cli, "continuous", "crimes", "task-mse", "probe-mse", "gdp")

    assert original == pytest.approx({"task-mse": 0.046, "probe-mse": 0.030, "gdp": 0.058}, rel=0.2)
    assert kram["gdp"] <= original["gdp"] / 2


@pytest.mark.slow
def test_erasing_colour_helps_to_read_digits(cli):
    original, kram = run_kram(cli, "categorical", "colored-mnist", "task-accuracy")

    assert kram["task-accuracy"] >= original["task-accuracy"] + 0.05


@pytest.mark.parametrize(
    ("dataset", "shape", "test_rows"),
    [
        ("adult", (48842, 105), 16281),
        ("adult-age", (48842, 106), 16281),
        ("crimes", (1994, 121), 200),
    ],
)
def test_tables_load_whole_and_no_feature_copies_the_concept(dataset, shape, test_rows):
    skip_without_files("dataset", dataset)

    data = Registry().get("dataset", dataset).item().load()

    assert data.X.shape == shape
    assert (data.splits == "test").sum() == test_rows
    [concept] = data.concepts.values()
    correlations_with_concept = np.corrcoef(concept.values, data.X.T)[0, 1:]
    assert np.abs(correlations_with_concept).max() < 0.9
