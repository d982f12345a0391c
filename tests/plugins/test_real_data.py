"""The reference numbers, on the published vectors."""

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
