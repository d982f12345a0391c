"""The reference numbers, on the published data."""

import numpy as np
import pytest

import erasebench
from erasebench.registry import Registry
from toys import values

pytestmark = pytest.mark.real_data


def require(role, name):
    try:
        for file in Registry().get(role, name).item.files:
            file.get()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "most_accuracy", "least_alignment"),
    [("glove-50d", 0.64, 0.65), ("minilm-words", 0.62, 0.74)],
)
def test_kram_erases_gender_and_not_by_stalling_the_probe(
    cli, dataset, most_accuracy, least_alignment
):
    require("dataset", dataset)
    probes = ["probe-accuracy", "probe-accuracy:standardise=true"]
    metrics = [f"--metric={metric}" for metric in [*probes, "alignment"]]
    cli("run", "--suite=categorical", f"--dataset={dataset}", "--eraser=kram", *metrics)
    scores = values()
    for probe in probes:
        assert scores[dataset, "original", 0, probe] > 0.99
        assert scores[dataset, "kram", 0, probe] <= most_accuracy
    assert scores[dataset, "kram", 0, "alignment"] >= least_alignment


@pytest.mark.parametrize(("dataset", "expected"), [("glove-50d", 0.503), ("minilm-words", 0.775)])
def test_untouched_vectors_have_their_known_word_similarity(cli, dataset, expected):
    require("dataset", dataset)
    require("metric", "ws353")
    cli("run", "--suite=categorical", f"--dataset={dataset}", "--eraser=original", "--metric=ws353")
    assert values()[dataset, "original", 0, "ws353"] == pytest.approx(expected, abs=0.001)


def scores_of(cli, suite, dataset, *metrics):
    """The original's and KRaM's scores, each by metric."""
    require("dataset", dataset)
    flags = [f"--metric={metric}" for metric in metrics]
    cli("run", f"--suite={suite}", f"--dataset={dataset}", "--eraser=kram", *flags)
    return (
        {metric: values()[dataset, eraser, 0, metric] for metric in metrics}
        for eraser in ("original", "kram")
    )


@pytest.mark.slow
def test_table_1_on_synthetic(cli):
    original, kram = scores_of(cli, "continuous", "synthetic", "probe-mse", "alignment")
    assert original["probe-mse"] == pytest.approx(0.006, rel=0.2)
    assert kram["probe-mse"] >= 0.075
    assert kram["alignment"] >= 0.66


def test_table_1_on_crimes(cli):
    original, kram = scores_of(cli, "continuous", "crimes", "task-mse", "probe-mse", "gdp")
    assert [*original.values()] == pytest.approx([0.046, 0.030, 0.058], rel=0.2)
    assert kram["gdp"] <= original["gdp"] / 2


@pytest.mark.slow
def test_erasing_colour_helps_to_read_digits(cli):
    original, kram = scores_of(cli, "categorical", "colored-mnist", "task-accuracy")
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
    require("dataset", dataset)
    data = Registry().get("dataset", dataset).item().load()
    [concept] = data.concepts.values()
    assert (data.X.shape, (data.splits == "test").sum()) == (shape, test_rows)
    assert np.abs(np.corrcoef(concept.values, data.X.T)[0, 1:]).max() < 0.9
