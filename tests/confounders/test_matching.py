"""match, mixing and their companions, against plain loops over the definitions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity

import erasebench
from auditing import measure, rotation
from batches import batches, tested
from erasebench_plugins.metrics.instruments import cosine_search


def by_definition(Z, classes, labels, queries):
    similar, found = cosine_similarity(Z - Z.mean(axis=0)), []
    for row in np.flatnonzero(queries):
        rest = np.arange(len(Z)) != row
        others, alike = classes != classes[row], labels == labels[row]
        nearest = np.flatnonzero(rest)[np.argsort(-similar[row, rest])[:10]]
        peers = alike if alike.sum() >= 10 else np.ones(len(Z), bool)
        figures = [others[nearest].mean(), others[peers & rest].mean(), np.nan, np.nan, np.nan]
        if (wanted := alike & others).any():
            ranked = others | ~alike
            figures[2] = average_precision_score(wanted[ranked], similar[row, ranked])
            figures[3:] = wanted[ranked].mean(), alike[others][similar[row, others].argmax()]
        found.append(figures)
    mixed, perfect, precision, chance, hit = np.nanmean(found, axis=0)
    return [(precision - chance) / (1 - chance), min(mixed / perfect, 1), hit]


def measured(evaluation):
    return [measure(name, evaluation).value for name in ("match", "mixing", "recall-at-1")]


@pytest.mark.parametrize("labels", [3, 40])
@pytest.mark.parametrize("is_unseen", [False, True])
def test_they_follow_their_definitions(labels, is_unseen):
    Z, classes, task = batches(200, labels=labels, shift=0.5)
    task[classes == 0] = np.where(task[classes == 0] == 0, labels, task[classes == 0])  # No match.
    queries = classes == 2 if is_unseen else np.ones(len(Z), bool)
    evaluation = replace(tested(Z, classes, task), queries=queries if is_unseen else None)
    expected = by_definition(Z, classes, task, queries)
    assert 0.05 < min(expected) <= max(expected) < 0.99
    assert measured(evaluation) == pytest.approx(expected, abs=1e-4)


def test_only_directions_from_the_mean_count():
    Z, classes, task = batches(200, shift=0.5)
    expected = pytest.approx(measured(tested(Z, classes, task)), abs=1e-3)
    for same in (1e150 * Z, 1e-150 * Z, (Z + 50) @ rotation(Z.shape[1])):
        assert measured(tested(same, classes, task)) == expected


def test_noise_and_a_constant_score_nothing_and_the_task_alone_scores_one():
    Z, classes, task = batches(600)
    noise = np.random.default_rng(0).normal(size=Z.shape)
    assert measured(tested(noise, classes, task))[0] < 0.02
    assert measured(tested(0 * Z + 0.1, classes, task))[:2] == pytest.approx([0, 1], abs=0.01)
    perfect = tested(np.eye(3)[task], classes, task)
    assert measured(perfect) == pytest.approx([1, 1, 1])
    assert measure("task-ari", perfect) == 1
    assert abs(measure("task-ari", tested(noise, classes, task))) < 0.02


def test_rows_without_a_task_label_take_no_part():
    Z, classes, task = batches(200, shift=0.5)
    holed = np.where(np.arange(200) < 150, task, np.nan)
    expected = measured(tested(Z[:150], classes[:150], task[:150]))
    assert measured(tested(Z, classes, holed)) == pytest.approx(expected)


def test_blocks_change_nothing_and_a_sample_of_queries_is_within_its_interval(monkeypatch):
    Z, classes, task = batches(600, shift=0.5)
    whole = measured(tested(Z, classes, task))
    monkeypatch.setattr(cosine_search, "_BLOCK_ENTRIES", 5000)
    assert measured(tested(Z, classes, task)) == pytest.approx(whole, abs=1e-4)
    monkeypatch.setattr(cosine_search, "_MOST_QUERIES", 100)
    sampled = measure("match", tested(Z, classes, task))
    assert 0 < abs(sampled.value - whole[0]) < 3 * np.std(sampled.draws)


def test_without_a_counterpart_there_is_no_value():
    Z, classes, _ = batches(60)
    with pytest.raises(erasebench.Undefined, match="nothing to match"):
        measure("match", tested(Z, classes, classes))
