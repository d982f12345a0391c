import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from erasebench import Data, InputError
from erasebench.protocol.split import split_rows

SORTED_LABELS = np.repeat(["common", "rare"], [760, 40])


def split(labels=SORTED_LABELS, seed=0, max_rows=None, **columns):
    data = Data(np.zeros((len(labels), 1)), {"a": labels}, **columns)
    return split_rows(data, data.concepts["a"], "toy", seed, max_rows)


def test_a_sorted_file_is_shuffled_and_stratified():
    parts = split()
    assert_array_equal(np.sort(parts.rows), np.arange(800))
    assert [(len(rows), (rows >= 760).sum()) for rows in parts] == [(400, 20), (200, 10), (200, 10)]
    assert all((rows[: len(rows) // 2] >= 760).any() for rows in parts)
    assert set(split(seed=1).test) != set(parts.test)


def test_splits_stay_the_same_from_release_to_release():
    # Stored results share a table on this promise. A change needs a new protocol.
    assert split().test[:5].tolist() == [37, 670, 371, 793, 388]


def test_a_continuous_concept_is_stratified_by_decile():
    values = np.linspace(0, 1, 800)
    assert_array_equal(np.bincount(split(values).test // 80), [20] * 10)


def test_rows_without_a_label_are_left_out():
    labels = [None] * 8 + list(SORTED_LABELS)
    assert_array_equal(np.sort(split(labels).rows), np.arange(8, 808))


def test_a_cap_shrinks_each_split_and_class_in_proportion():
    whole, capped = split(), split(max_rows=400)
    assert [(len(rows), (rows >= 760).sum()) for rows in capped] == [(200, 10), (100, 5), (100, 5)]
    assert set(capped.test) < set(whole.test)


def test_groups_stay_together():
    groups = np.random.default_rng(0).integers(200, size=800)
    parts = split(groups=groups)
    assert sum(len(set(groups[rows])) for rows in parts) == len(set(groups))
    assert_allclose([len(rows) for rows in parts], [400, 200, 200], atol=50)


def test_fixed_splits_are_kept_and_holdout_comes_from_train():
    names = np.where(np.arange(800) % 4 == 0, "test", "train")
    parts = split(splits=names)
    assert_array_equal(np.sort(parts.test), np.arange(0, 800, 4))
    assert (len(parts.train), len(parts.holdout)) == (400, 200)
    names = np.tile(["train", "holdout", "test", "test"], 200)
    assert_array_equal(np.sort(split(splits=names).holdout), np.arange(1, 800, 4))


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(InputError, match=r"'tiny' has 2 rows.*Merge"):
        split([*SORTED_LABELS, "tiny", "tiny"])
