"""A built-in dataset is identified by the content of its rows, and by nothing else."""

import json
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import erasebench
from erasebench_plugins.datasets.group_forms import HateXplainGroups
from erasebench_plugins.datasets.hatexplain import HateXplain, held_out_ids
from erasebench_plugins.datasets.loading.checksums import checksum_of
from erasebench_plugins.datasets.loading.records import EncodedDataset, RecordDataset, Records
from golden.stand_ins import HashEncoder
from publishers import among_other_posts, made_up_posts

# The last record has no label, and so never becomes a row.
RECORDS = Records(
    inputs=np.array(["ab", "c", "d", "e", "unused"], object),
    concept=erasebench.Concept(["x", "y", "x", "y", None]),
    task=erasebench.Concept([0.5, 1.5, 2.5, 3.5, 4.5]),
    ids=np.array(["1", "2", "3", "4", "5"]),
    groups=np.array([0, 0, 1, 2, 3]),
    splits=np.array(["train", "train", "train", "test", "test"]),
)


@pytest.fixture(autouse=True)
def _no_real_encoder(monkeypatch):
    """Replace the encoder by one that only hashes."""
    monkeypatch.setattr(erasebench, "Encoder", HashEncoder)


def checksum_with(base=EncodedDataset, **changes):
    """Return the checksum of a dataset that has `RECORDS` with these changes."""

    class Changed(base):
        name = "changed"
        concepts: ClassVar = {"letter": "categorical"}

        def _read_records(self):
            return replace(RECORDS, **changes)

    return Changed().load().checksum


def test_every_part_of_a_row_counts():
    changes = [
        {},
        {"inputs": np.array(["a", "bc", "d", "e", "unused"], object)},
        {"inputs": RECORDS.inputs[[1, 0, 2, 3, 4]]},
        {"concept": erasebench.Concept(["y", "x", "x", "y", None])},
        {"concept": erasebench.Concept(["x", "z", "x", "z", None])},
        {"concept": erasebench.Concept(["x", "y", "x", "y", "x"])},
        {"task": erasebench.Concept([0.5, 1.5, 2.5, 3.5 + 1e-12, 4.5])},
        {"task": None},
        {"ids": None},
        {"groups": np.array([0, 1, 1, 2, 3])},
        {"splits": np.array(["train", "train", "test", "test", "test"])},
        {"twins": RECORDS.groups},
        {"whole_groups": True},
        {"probed_classes": ("x", "y")},
    ]
    assert len({checksum_with(**change) for change in changes}) == len(changes)


def test_a_record_that_is_no_row_does_not_count():
    assert checksum_with(inputs=np.array(["ab", "c", "d", "e", "other"], object)) == checksum_with()


def test_the_encoder_counts_but_not_how_it_rounds(monkeypatch):
    checksum = checksum_with()
    monkeypatch.setattr(HashEncoder, "texts", lambda _, texts: np.ones((len(texts), 1)))
    assert checksum_with() == checksum
    monkeypatch.setattr(HashEncoder, "checksum", "another model")
    assert checksum_with() != checksum


def test_computed_vectors_count_by_their_originals():
    numbers = np.arange(10).reshape(5, 2)
    checksum = checksum_with(RecordDataset, inputs=numbers / 3, originals=numbers)
    assert checksum_with(RecordDataset, inputs=numbers / 3 + 1e-6, originals=numbers) == checksum
    assert checksum_with(RecordDataset, inputs=numbers / 3, originals=numbers + 1) != checksum


def test_how_a_system_lays_out_an_array_does_not_count():
    numbers = np.arange(6).reshape(2, 3)
    layouts = [numbers.astype("<i8"), numbers.astype(">i4"), np.asfortranarray(numbers)]
    assert len({checksum_of(layout) for layout in layouts}) == 1
    assert checksum_of(numbers.reshape(3, 2)) != checksum_of(numbers)
    assert checksum_of(np.array(["é", "b"])) == checksum_of(np.array(["é", "b"], object))


def load_posts(dataset, posts, monkeypatch, **layout):
    """Return the data of one of HateXplain's datasets, from a file with these posts."""
    path = Path("data/hatexplain/posts.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(posts, **layout), newline="\r\n")
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    return dataset.load()


@pytest.mark.parametrize("dataset_class", [HateXplain, HateXplainGroups])
def test_hatexplain_takes_the_same_posts_from_any_file_that_has_them(dataset_class, monkeypatch):
    held_out = made_up_posts(held_out_ids())
    larger = among_other_posts(held_out, total=4000)

    of_held_out = load_posts(dataset_class(), held_out, monkeypatch)
    of_larger = load_posts(dataset_class(), larger, monkeypatch, indent=1)
    of_all = dataset_class(posts="all").load()

    assert len(held_out) == 3846
    assert of_larger.ids.tolist() == of_held_out.ids.tolist() == held_out_ids()
    assert of_larger.checksum == of_held_out.checksum != of_all.checksum
    assert "SAMPLE" not in " ".join(of_larger.notes + of_held_out.notes)
    assert "3,846 validation and test posts" in of_larger.notes[0]
    assert of_all.ids.tolist() == list(larger)
    assert "SAMPLE: the file has 4,000 records, of 20,148" in " ".join(of_all.notes)


def test_a_hatexplain_file_that_lacks_held_out_posts_says_so(monkeypatch):
    data = load_posts(HateXplain(), made_up_posts(held_out_ids()[:20]), monkeypatch)
    assert "SAMPLE: the file has 20 records, of 3,846" in " ".join(data.notes)

    with pytest.raises(erasebench.Unavailable, match=r"none of the held-out posts.*posts=all"):
        load_posts(HateXplain(), made_up_posts(["other"]), monkeypatch)
