"""The metrics of an erasure's price, against closed forms and independent oracles."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import recall_score
from sklearn.neighbors import NearestNeighbors

import erasebench
from auditing import make_evaluation, measure
from erasebench_plugins.metrics.instruments import group_gaps, task_models
from erasebench_plugins.metrics.instruments.groupings import Grouping


def evaluate(Z, concept, task=None, X=None):
    """Return an evaluation whose last quarter of rows are the test rows."""
    evaluation = make_evaluation(Z if X is None else X, Z, concept, attackers=[])
    if task is None:
        return evaluation
    task = task if isinstance(task, erasebench.Concept) else erasebench.Concept(task)
    half, three_quarters = len(Z) // 2, 3 * len(Z) // 4
    return replace(
        evaluation,
        train=replace(evaluation.train, task=task[:half]),
        holdout=replace(evaluation.holdout, task=task[half:three_quarters]),
        test=replace(evaluation.test, task=task[three_quarters:]),
    )


def hints(rows, accuracy_by_group, label_shares, seed=0):
    """Return a frame with a group, a label, and a hint that is the label as often as given.

    A wrong hint is the next label. Any good model then predicts the hint.
    """
    rng = np.random.default_rng(seed)
    group = rng.choice(list(accuracy_by_group), rows)
    label = rng.choice(len(label_shares), rows, p=label_shares)
    is_wrong = rng.random(rows) > pd.Series(group).map(accuracy_by_group).to_numpy()
    hint = (label + is_wrong) % len(label_shares)
    return pd.DataFrame({"group": group, "label": label, "hint": hint})


def as_vectors(frame):
    """Return the hints as an output of one column."""
    return frame[["hint"]].to_numpy(np.float32)


def rows_for_test(frame):
    """Return the rows that `evaluate` makes the test rows."""
    return frame[3 * len(frame) // 4 :]


def recall_gaps(frame):
    """Return, for each label, how far scikit-learn's recalls of the groups lie apart."""
    recalls = [
        recall_score(rows.label, rows.hint, average=None) for _, rows in frame.groupby("group")
    ]
    return np.ptp(recalls, axis=0)


def test_the_accuracy_is_that_of_the_bayes_rule_for_plain_accuracy_in_any_units():
    rng = np.random.default_rng(0)
    is_rare = rng.random(6000) < 0.15
    Z = rng.normal(size=(6000, 3))
    Z[:, 0] += 1.5 * is_rare
    concept = rng.integers(2, size=6000)
    threshold = 0.75 + np.log(0.85 / 0.15) / 1.5
    best = 0.85 * norm.cdf(threshold) + 0.15 * norm.sf(threshold - 1.5)

    score = measure("downstream-accuracy", evaluate(Z, concept, is_rare))
    assert score.value == pytest.approx(best, abs=0.02)
    assert best - norm.cdf(0.75) > 0.09  # A model for balanced accuracy would be far off.
    assert score.floor == pytest.approx(1 - is_rare[4500:].mean())
    assert np.std(score.draws) == pytest.approx((best * (1 - best) / 1500) ** 0.5, rel=0.2)

    rescaled = measure("downstream-accuracy", evaluate(Z * [1e-9, 1e6, 1], concept, is_rare))
    assert rescaled.value == pytest.approx(score.value, abs=0.003)


def test_an_output_of_few_values_gets_the_commonest_label_of_each():
    rng = np.random.default_rng(0)
    code = rng.integers(60, size=4000)
    label = rng.integers(40, size=60)[code]  # No smooth function of the code gives this.
    evaluation = evaluate(code[:, None].astype(np.float32), code % 2, label.astype(str))
    assert measure("downstream-accuracy", evaluation).value == 1


def test_a_constant_output_scores_what_guessing_does_and_has_no_gaps():
    frame = hints(800, {"a": 1, "b": 1}, [0.3, 0.7])
    evaluation = evaluate(np.ones((800, 2), np.float32), frame.group, frame.label)
    accuracy = measure("downstream-accuracy", evaluation)
    assert accuracy.value == accuracy.floor == rows_for_test(frame).label.mean()
    assert measure("parity-gap", evaluation).value == 0
    assert measure("opportunity-gap", evaluation).value == 0
    own_class = measure("own-class-share", evaluation)
    assert own_class.value == pytest.approx(own_class.floor)


def test_a_numeric_task_has_the_error_of_its_noise_and_the_gap_of_its_shift():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=4000)
    Z = rng.normal(size=(4000, 2))
    Z[:, 0] += 2 * group  # Its variance is now 2, and that of the task 3 million.
    evaluation = evaluate(Z, group, 1000 * (Z[:, 0] + rng.normal(size=4000)) + 1e6)
    assert measure("downstream-error", evaluation).value == pytest.approx(1000, rel=0.06)
    assert measure("downstream-r2", evaluation).value == pytest.approx(2 / 3, abs=0.04)
    assert measure("parity-gap", evaluation).value == pytest.approx(2 / 3**0.5, abs=0.1)


def test_the_gaps_of_three_groups_equal_an_oracle_and_share_one_model(monkeypatch):
    fits = []
    predict = task_models.predict_linearly
    monkeypatch.setattr(task_models, "predict_linearly", lambda p: fits.append(p) or predict(p))
    frame = hints(4000, {"a": 0.95, "b": 0.85, "c": 0.7}, [0.6, 0.4])
    evaluation = evaluate(as_vectors(frame), frame.group, frame.label.map({0: "no", 1: "yes"}))
    test = rows_for_test(frame)

    assert measure("downstream-accuracy", evaluation).value == (test.hint == test.label).mean()
    rates = test.groupby("group").hint.mean()
    assert measure("parity-gap", evaluation).value == pytest.approx(np.ptp(rates))
    opportunity = measure("opportunity-gap", evaluation)
    by_label = opportunity.details["by-attribute"][""].details["by-label"]
    assert [by_label["no"].value, by_label["yes"].value] == pytest.approx(recall_gaps(test))
    assert opportunity.value == pytest.approx(recall_gaps(test).max())
    assert len(fits) == 1


def test_many_labels_give_the_root_mean_square_and_missing_labels_are_left_out():
    frame = hints(4000, {"a": 0.95, "b": 0.7}, [0.2] * 5)
    has_label = np.arange(4000) % 3 > 0
    evaluation = evaluate(as_vectors(frame), frame.group, frame.label.where(has_label))
    test = rows_for_test(frame)
    labelled = test[has_label[3000:]]

    accuracy = (labelled.hint == labelled.label).mean()
    assert measure("downstream-accuracy", evaluation).value == accuracy
    expected = np.sqrt(np.square(recall_gaps(labelled)).mean())
    assert measure("opportunity-gap", evaluation).value == pytest.approx(expected)
    rates = pd.crosstab(test.group, test.hint, normalize="index")
    assert measure("parity-gap", evaluation).value == pytest.approx(np.ptp(rates, axis=0).max())


def test_a_number_is_compared_by_its_quarters():
    rng = np.random.default_rng(0)
    age = rng.random(4000)
    hint = rng.random(4000) < age
    gap = measure("parity-gap", evaluate(hint[:, None].astype(np.float32), age, hint))
    rates = pd.Series(hint[3000:]).groupby(pd.qcut(age[3000:], 4), observed=True).mean()
    assert gap.value == pytest.approx(np.ptp(rates))


def test_a_group_without_a_label_has_no_gap_for_it_and_a_note_says_so():
    frame = hints(1200, {"a": 0.9, "b": 0.9}, [0.5, 0.5])
    frame.loc[frame.group == "b", "label"] = 0
    gap = measure("opportunity-gap", evaluate(as_vectors(frame), frame.group, frame.label))
    assert list(gap.details["by-attribute"][""].details["by-label"]) == ["0"]
    assert gap.notes == [
        "The opportunity gap for 1 is undefined, since these have under 20 test rows with that "
        "label: b."
    ]


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (["same"] * 2400, "all train rows have the same"),
        (["a", "b"] * 900 + [None] * 600, "8 test rows with a task label, and there are 0"),
        ([f"id{row}" for row in range(2400)], "over 1,000 labels"),
        (["a", "b"] * 600 + ["c"] * 1200, "no validation row has a label that a train row has"),
    ],
)
def test_a_task_that_cannot_be_learnt_is_undefined_with_the_reason(task, reason):
    evaluation = evaluate(np.ones((2400, 1)), np.arange(2400) % 2, task)
    with pytest.raises(erasebench.Undefined, match=reason):
        measure("downstream-accuracy", evaluation)


@pytest.mark.parametrize("rates", [[0.3, 0.5], [0.4] * 6, [0.2, 0.3, 0.3, 0.5, 0.5]])
def test_a_gap_lies_within_its_noise_floor_of_the_truth(rates):
    """With six equal groups the measured gap is always too high, so this is no plain bootstrap."""
    rng = np.random.default_rng(0)
    codes = np.arange(600) % len(rates)
    grouping = Grouping(codes, list(map(str, range(len(rates)))))
    weights = group_gaps.row_weights(evaluate(np.ones((2400, 1)), np.arange(2400) % 2))
    is_covered = []
    for _ in range(300):
        values = rng.random(600) < np.take(rates, codes)
        gap = group_gaps.estimate_gap([group_gaps.contrast_groups(weights, grouping, values)])
        is_covered.append(abs(gap.value - np.ptp(rates)) <= gap.floor)
    assert np.mean(is_covered) > 0.91
    assert gap.floor < 0.25


def nearest_ten(queries, index):
    """Return each query's ten nearest rows of the index by scikit-learn, without its own row."""
    found = NearestNeighbors(n_neighbors=11, metric="cosine").fit(index).kneighbors(queries)[1]
    return np.array([rows[rows != query][:10] for query, rows in enumerate(found)])


def test_the_search_measures_equal_those_of_a_stock_search():
    rng = np.random.default_rng(0)
    group = rng.choice(3, 2800, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(2800, 8))
    X[:, 0] += 2 * group
    Z = X * [0.3, 1, 1, 1, 1, 1, 1, 1]
    evaluation = evaluate(Z, group, X=X)
    X, Z, group = X[2100:], Z[2100:], group[2100:]

    pairs = zip(nearest_ten(X, X), nearest_ten(Z, X), strict=True)
    recall = np.mean([np.isin(found, wanted).mean() for wanted, found in pairs])
    assert 0.2 < recall < 0.9
    assert measure("index-recall", evaluation).value == pytest.approx(recall)

    share = measure("own-class-share", evaluation)
    assert share.value == pytest.approx((group[nearest_ten(Z, Z)] == group[:, None]).mean())
    assert share.floor == pytest.approx(0.6**2 + 0.3**2 + 0.1**2, abs=0.03)


def test_untouched_queries_find_all_their_results_even_among_duplicates():
    X = np.random.default_rng(0).integers(3, size=(800, 2)).astype(np.float32)
    assert measure("index-recall", evaluate(X, np.arange(800) % 2)).value == pytest.approx(1)
