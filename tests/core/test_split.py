import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from auditing import made
from erasebench import Data, InputError
from erasebench.protocol.split import AUDIT_ROWS, split_rows
from erasebench.results.result import OWN_DATA

SORTED_LABELS = np.repeat(["common", "rare"], [760, 40])


def split(labels=SORTED_LABELS, seed=0, max_rows=None, name="toy", is_tuning=False, **columns):
    data = Data(np.zeros((len(labels), 1)), {"a": labels}, **columns)
    return split_rows(data, data.concepts["a"], name, seed, max_rows, is_tuning=is_tuning)


def test_a_sorted_file_is_shuffled_and_stratified():
    parts = split()
    assert_array_equal(np.sort(parts.rows), np.arange(800))
    assert [(len(rows), (rows >= 760).sum()) for rows in parts] == [(400, 20), (200, 10), (200, 10)]
    assert all((rows[: len(rows) // 2] >= 760).any() for rows in parts)


@pytest.mark.parametrize("groups", [None, np.arange(800) // 3])
def test_a_seed_redraws_all_but_a_datasets_test_rows(groups):
    first, second = (split(seed=seed, groups=groups) for seed in (0, 1))
    assert set(first.test) == set(second.test)
    assert set(first.train) != set(second.train)
    tuning = split(seed=2, groups=groups, max_rows=400, is_tuning=True)
    assert set(tuning.rows).isdisjoint(first.test)


def test_a_seed_redraws_the_test_rows_of_the_users_own_data():
    assert set(split(name=OWN_DATA).test) != set(split(name=OWN_DATA, seed=1).test)


@pytest.mark.parametrize(
    ("name", "small", "large"),
    [("synthetic", {"rows": 300}, {"rows": 900}), ("colored-digits", {"rows": 300}, {})],
)
def test_a_small_sample_never_trains_on_a_large_ones_test_rows(name, small, large):
    def ids(parameters, choose):
        data = made("dataset", name, **parameters).load()
        return set(data.ids[choose(split_rows(data, *data.concepts.values(), name, 5))])

    seen = ids(small, lambda parts: np.r_[parts.train, parts.validation])
    assert len(seen) > 200
    assert seen.isdisjoint(ids(large, lambda parts: parts.test))


def test_splits_stay_the_same_from_release_to_release():
    # Stored results share a table on this promise. A change needs a new protocol.
    assert split(name=OWN_DATA).test[:5].tolist() == [51, 616, 622, 377, 329]


def test_a_continuous_concept_is_stratified_by_decile():
    values = np.linspace(0, 1, 800)
    assert_array_equal(np.bincount(split(values).test // 80), [20] * 10)


def test_rows_without_a_label_are_left_out():
    labels = [None] * 8 + list(SORTED_LABELS)
    assert_array_equal(np.sort(split(labels).rows), np.arange(8, 808))


def test_a_cap_shrinks_the_erasers_rows_in_proportion_and_not_the_audits():
    whole, capped = split(), split(max_rows=400)
    assert [(len(rows), (rows >= 760).sum()) for rows in capped] == [(200, 10), (100, 5), (200, 10)]
    assert set(capped.test) == set(whole.test)
    assert sorted(capped.rows) == sorted(whole.rows)


def test_a_higher_cap_never_gives_attackers_fewer_rows():
    labels, groups = np.arange(100_000) % 2, np.arange(100_000) // 2
    splits = [split(labels, max_rows=cap, groups=groups) for cap in (2000, 10_000, 80_000, None)]
    assert [len(each.rows) for each in splits] == [AUDIT_ROWS, AUDIT_ROWS, 80_000, 100_000]
    assert [len(each.rows) - len(each.test) for each in splits] == [45_000, 45_000, 60_000, 75_000]
    assert set(groups[splits[0].spare]).isdisjoint(groups[splits[0].test])


def test_groups_stay_together():
    groups = np.random.default_rng(0).integers(200, size=800)
    parts = split(groups=groups)
    assert sum(len(set(groups[rows])) for rows in parts) == len(set(groups))
    assert_allclose([len(rows) for rows in parts], [400, 200, 200], atol=50)


def test_fixed_splits_are_kept_and_holdout_comes_from_train():
    names = np.where(np.arange(800) % 4 == 0, "test", "train")
    parts = split(splits=names)
    assert_array_equal(np.sort(parts.test), np.arange(0, 800, 4))
    assert (len(parts.train), len(parts.validation)) == (400, 200)
    names = np.tile(["train", "holdout", "test", "test"], 200)
    assert_array_equal(np.sort(split(splits=names).validation), np.arange(1, 800, 4))


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(InputError, match=r"'tiny' has 2 rows.*Merge"):
        split([*SORTED_LABELS, "tiny", "tiny"])
