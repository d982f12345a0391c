"""Test the metrics match, mixing and recall-at-1 against plain loops over their definitions.

A row's counterparts have its task label but another class. Match says how well a search finds
them, and mixing whether the classes mingle. `batches` returns made-up vectors, classes and task
labels, and `evaluation_on_all_rows` wraps them as an evaluation in which all rows are test rows.
"""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity

import erasebench
from auditing import measure, rotation
from batches import batches, evaluation_on_all_rows
from erasebench_plugins.metrics.instruments import cosine_search


def scores_by_definition(Z, classes, labels, is_query):
    """Return match, mixing and recall-at-1, computed one query row at a time."""
    similarity = cosine_similarity(Z - Z.mean(axis=0))
    mixed_shares = []
    perfect_shares = []
    precisions = []
    chance_precisions = []
    hits = []
    for row in np.flatnonzero(is_query):
        is_other_row = np.arange(len(Z)) != row
        is_other_class = classes != classes[row]
        has_same_label = labels == labels[row]

        # Mixing compares the share of other classes among the ten nearest rows with that among
        # the rows of the same label, or among all rows if the label is rare.
        nearest = np.flatnonzero(is_other_row)[np.argsort(-similarity[row, is_other_row])[:10]]
        is_peer = has_same_label if has_same_label.sum() >= 10 else np.ones(len(Z), bool)
        mixed_shares.append(is_other_class[nearest].mean())
        perfect_shares.append(is_other_class[is_peer & is_other_row].mean())

        is_counterpart = has_same_label & is_other_class
        if not is_counterpart.any():
            continue
        # Match ranks all rows but those that share both the class and the label.
        is_ranked = is_other_class | ~has_same_label
        is_relevant = is_counterpart[is_ranked]
        precisions.append(average_precision_score(is_relevant, similarity[row, is_ranked]))
        chance_precisions.append(is_relevant.mean())
        # Recall-at-1 asks whether the nearest row of another class is a counterpart.
        hits.append(has_same_label[is_other_class][similarity[row, is_other_class].argmax()])

    chance = np.mean(chance_precisions)
    match = (np.mean(precisions) - chance) / (1 - chance)
    mixing = min(np.mean(mixed_shares) / np.mean(perfect_shares), 1)
    return [match, mixing, np.mean(hits)]


def measure_all(evaluation):
    """Return match, mixing and recall-at-1, as the built-in metrics compute them."""
    return [measure(name, evaluation).value for name in ("match", "mixing", "recall-at-1")]


@pytest.mark.parametrize("labels", [3, 40])
@pytest.mark.parametrize("is_unseen", [False, True])
def test_the_metrics_follow_their_definitions(labels, is_unseen):
    Z, classes, task = batches(200, labels=labels, shift=0.5)
    # These rows get a label that no other class has, and so have no counterpart.
    task[(classes == 0) & (task == 0)] = labels
    is_query = classes == 2 if is_unseen else np.ones(len(Z), bool)
    evaluation = replace(
        evaluation_on_all_rows(Z, classes, task), queries=is_query if is_unseen else None
    )

    expected = scores_by_definition(Z, classes, task, is_query)

    assert 0.05 < min(expected) <= max(expected) < 0.99  # No score is trivially 0 or 1.
    assert measure_all(evaluation) == pytest.approx(expected, abs=1e-4)


def test_only_directions_from_the_mean_count():
    Z, classes, task = batches(200, shift=0.5)
    expected = pytest.approx(measure_all(evaluation_on_all_rows(Z, classes, task)), abs=1e-3)
    for equivalent in (1e150 * Z, 1e-150 * Z, (Z + 50) @ rotation(Z.shape[1])):
        assert measure_all(evaluation_on_all_rows(equivalent, classes, task)) == expected


def test_noise_and_a_constant_score_nothing_and_the_task_alone_scores_one():
    Z, classes, task = batches(600)
    noise = np.random.default_rng(0).normal(size=Z.shape)

    match, _, _ = measure_all(evaluation_on_all_rows(noise, classes, task))
    assert match < 0.02
    assert abs(measure("task-ari", evaluation_on_all_rows(noise, classes, task))) < 0.02

    match, mixing, _ = measure_all(evaluation_on_all_rows(np.full_like(Z, 0.1), classes, task))
    assert [match, mixing] == pytest.approx([0, 1], abs=0.01)

    only_the_task = evaluation_on_all_rows(np.eye(3)[task], classes, task)
    assert measure_all(only_the_task) == pytest.approx([1, 1, 1])
    assert measure("task-ari", only_the_task) == 1


def test_rows_without_a_task_label_take_no_part():
    Z, classes, task = batches(200, shift=0.5)
    task_with_gaps = np.where(np.arange(200) < 150, task, np.nan)
    expected = measure_all(evaluation_on_all_rows(Z[:150], classes[:150], task[:150]))
    assert measure_all(evaluation_on_all_rows(Z, classes, task_with_gaps)) == pytest.approx(
        expected
    )


def test_blocks_change_nothing_and_a_sample_of_queries_is_within_its_interval(monkeypatch):
    Z, classes, task = batches(600, shift=0.5)
    whole = measure_all(evaluation_on_all_rows(Z, classes, task))

    monkeypatch.setattr(cosine_search, "_BLOCK_ENTRIES", 5000)
    assert measure_all(evaluation_on_all_rows(Z, classes, task)) == pytest.approx(whole, abs=1e-4)

    monkeypatch.setattr(cosine_search, "_MOST_QUERIES", 100)
    sampled = measure("match", evaluation_on_all_rows(Z, classes, task))
    whole_match = whole[0]
    assert 0 < abs(sampled.value - whole_match) < 3 * np.std(sampled.draws)


def test_without_a_counterpart_there_is_no_value():
    Z, classes, _ = batches(60)
    with pytest.raises(erasebench.Undefined, match="nothing to match"):
        measure("match", evaluation_on_all_rows(Z, classes, classes))
