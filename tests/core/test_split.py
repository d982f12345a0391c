"""How a dataset's rows are divided into train (a half), validation and test (a quarter each).

Iterating over a split gives the row numbers of those three parts. A cap on rows (`max_rows`) turns
some train and validation rows into spare rows, which only attackers see. `split.rows` has them all.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from auditing import make_built_in
from erasebench import Data, InputError
from erasebench.protocol.split import AUDIT_ROWS, split_rows
from erasebench.results.result import OWN_DATA

# Of these 800 rows, the last 40 are of the rare class.
FIRST_RARE_ROW = 760
SORTED_LABELS = np.repeat(["common", "rare"], [FIRST_RARE_ROW, 40])


def split(labels=SORTED_LABELS, seed=0, max_rows=None, name="toy", is_tuning=False, **columns):
    """Split a dataset that has these labels. `columns` may give its `groups` or fixed `splits`."""
    data = Data(np.zeros((len(labels), 1)), {"a": labels}, **columns)
    return split_rows(data, data.concepts["a"], name, seed, max_rows, is_tuning=is_tuning)


def count_rare(rows):
    """Return how many of these row numbers belong to the rare class of `SORTED_LABELS`."""
    return (rows >= FIRST_RARE_ROW).sum()


def test_a_sorted_file_is_shuffled_and_stratified():
    parts = split()

    assert_array_equal(np.sort(parts.rows), np.arange(800))
    assert [len(rows) for rows in parts] == [400, 200, 200]
    assert [count_rare(rows) for rows in parts] == [20, 10, 10]
    for rows in parts:
        first_half = rows[: len(rows) // 2]
        assert count_rare(first_half) > 0


@pytest.mark.parametrize("groups", [None, np.arange(800) // 3])
def test_a_datasets_test_rows_are_the_same_for_every_seed_and_unused_in_tuning(groups):
    first = split(seed=0, groups=groups)
    second = split(seed=1, groups=groups)
    tuning = split(seed=2, groups=groups, max_rows=400, is_tuning=True)

    assert set(first.test) == set(second.test)
    assert set(first.train) != set(second.train)
    assert set(tuning.rows).isdisjoint(first.test)


def test_a_seed_redraws_the_test_rows_of_the_users_own_data():
    assert set(split(name=OWN_DATA).test) != set(split(name=OWN_DATA, seed=1).test)


@pytest.mark.parametrize(
    ("name", "small", "large"),
    [("synthetic", {"rows": 300}, {"rows": 900}), ("colored-digits", {"rows": 300}, {})],
)
def test_a_small_sample_never_trains_on_a_large_ones_test_rows(name, small, large):
    """`small` and `large` are parameters of a built-in dataset. Its rows' ids identify them."""

    def load_and_split(parameters):
        data = make_built_in("dataset", name, **parameters).load()
        [concept] = data.concepts.values()
        return data.ids, split_rows(data, concept, name, seed=5)

    small_ids, small_split = load_and_split(small)
    large_ids, large_split = load_and_split(large)

    trained_on = set(small_ids[small_split.train]) | set(small_ids[small_split.validation])
    assert len(trained_on) > 200
    assert trained_on.isdisjoint(large_ids[large_split.test])


def test_splits_stay_the_same_from_release_to_release():
    # Stored results share a table on this promise. A change needs a new protocol.
    assert split(name=OWN_DATA).test[:5].tolist() == [51, 616, 622, 377, 329]


def test_a_continuous_concept_is_stratified_by_decile():
    sorted_values = np.linspace(0, 1, 800)

    deciles_of_test_rows = split(sorted_values).test // 80

    assert_array_equal(np.bincount(deciles_of_test_rows), [20] * 10)


def test_rows_without_a_label_are_left_out():
    labels = [None] * 8 + list(SORTED_LABELS)
    assert_array_equal(np.sort(split(labels).rows), np.arange(8, 808))


def test_a_cap_shrinks_train_and_validation_in_proportion_but_the_audit_keeps_every_row():
    whole = split()
    capped = split(max_rows=400)

    assert [len(rows) for rows in capped] == [200, 100, 200]
    assert [count_rare(rows) for rows in capped] == [10, 5, 10]
    assert set(capped.test) == set(whole.test)
    assert sorted(capped.rows) == sorted(whole.rows)


def test_a_higher_cap_never_gives_attackers_fewer_rows():
    """However low the cap, the audit gets `AUDIT_ROWS` (60,000), a quarter of them for test."""
    labels = np.arange(100_000) % 2
    groups = np.arange(100_000) // 2

    splits = [split(labels, max_rows=cap, groups=groups) for cap in (2000, 10_000, 80_000, None)]

    assert [len(parts.rows) for parts in splits] == [AUDIT_ROWS, AUDIT_ROWS, 80_000, 100_000]
    attackers_row_counts = [len(parts.rows) - len(parts.test) for parts in splits]
    assert attackers_row_counts == [45_000, 45_000, 60_000, 75_000]
    smallest = splits[0]
    assert set(groups[smallest.spare]).isdisjoint(groups[smallest.test])


def test_groups_stay_together():
    groups = np.random.default_rng(0).integers(200, size=800)

    parts = split(groups=groups)

    # A group in two parts would be counted twice.
    assert sum(len(set(groups[rows])) for rows in parts) == len(set(groups))
    assert_allclose([len(rows) for rows in parts], [400, 200, 200], atol=50)


def test_fixed_test_rows_are_kept_and_validation_rows_are_drawn_from_train():
    split_names = np.where(np.arange(800) % 4 == 0, "test", "train")

    parts = split(splits=split_names)

    assert_array_equal(np.sort(parts.test), np.arange(0, 800, 4))
    assert len(parts.train) == 400
    assert len(parts.validation) == 200


def test_rows_that_the_data_marks_as_holdout_are_the_validation_rows():
    split_names = np.tile(["train", "holdout", "test", "test"], 200)

    parts = split(splits=split_names)

    assert_array_equal(np.sort(parts.validation), np.arange(1, 800, 4))


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(InputError, match=r"'tiny' has 2 rows.*Merge"):
        split([*SORTED_LABELS, "tiny", "tiny"])
