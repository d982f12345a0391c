"""HappyDB and CEBaB load from made-up files in their publishers' formats, and from the real ones.

HappyDB has short accounts of happy moments, with facts about their authors. CEBaB has restaurant
reviews, and edits of them that change one aspect. A successful edit is a *twin* of its original.
"""

import hashlib
import json
import zipfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse

import numpy as np
import pandas as pd
import pytest

import erasebench
from auditing import REGISTRY
from erasebench.protocol.split import split_rows
from golden.stand_ins import HashEncoder
from planned import planned

NAMES = ["happydb", "happydb-country", "happydb-age", "cebab", "cebab-aspects"]
ASPECTS = ("food", "service", "ambiance", "noise")
CURLY_TEXT = "Mum\N{RIGHT SINGLE QUOTATION MARK}s café, at last"


def write_happydb(small_path, large_path):
    """Write both tables. Moments 0 to 6 are awkward, and moments 100 to 199 are plain."""
    plain = [
        (number, f"moment {number}", str(number - 80), "USA", "yn"[number % 2], "no")
        for number in range(100, 170)
    ]
    # These have the same words as the first 30.
    plain += [
        (number + 70, f"Moment  {number}!", "30", "IND", "n", "no") for number in range(100, 130)
    ]
    columns = ["hmid", "moment", "age", "country", "parenthood", "social"]
    small = [
        (0, "NA", "18.0", "USA", "y", "yes"),
        (1, "a wild age", "586", "IND", "n", "no"),
        (2, "no answers", "NA", "NA", "NA", "no"),
    ]
    large = [
        (3, CURLY_TEXT, "90", "CAN", "n", "yes"),
        (4, "a wild age", "40", "USA", "y", "no"),
        (5, "a child", "3", "USA", "y", "yes"),
        (6, "a refusal", "prefer not to say", "USA", "y", "yes"),
    ]
    pd.DataFrame(small, columns=columns).to_csv(small_path, index=False)
    reordered = pd.DataFrame(large + plain, columns=columns)[columns[::-1]]
    reordered.to_csv(large_path, index=False, encoding="cp1252", lineterminator="\r\n")


def review(original, edit, aspect=None, goal=None, stars="3", text=None, **votes):
    """Return one of CEBaB's records. `votes` gives an aspect's raters by answer, or "" for none."""
    record = {
        "id": f"{original}_{edit}",
        "original_id": str(original),
        "is_original": edit == 0,
        "edit_type": aspect,
        "edit_goal": goal,
        "description": text or f"review {original}, edit {edit}",
        "review_majority": stars,
    }
    for name in ASPECTS:
        raters = votes.get(name, {"Positive": 5})
        majority = ""
        if raters:
            majority = next((answer for answer in raters if raters[answer] > 2), "no majority")
        record[f"{name}_aspect_majority"] = majority
        record[f"{name}_aspect_label_distribution"] = raters
    return record


def write_cebab(path):
    """Write the archive. Original 0 has awkward edits. Originals n and n + 20 share an edit."""
    bad = {"Negative": 5}
    awkward = [
        review(0, 0, stars="5"),
        review(0, 1, "food", "Negative", stars="1", food={"Negative": 4, "unknown": 1}),
        review(0, 2, "service", "Negative", service=bad),
        review(0, 3, "food", "unknown", food=bad),
        review(0, 4, "food", "unknown", food={"unknown": 5}),
        review(0, 5, "food", "Negative", food={"Negative": 2, "Positive": 2, "unknown": 1}),
        review(0, 6, "food", "Negative", stars="no majority", food=bad),
        review(0, 7, "service", "Negative", service=bad, noise=""),
        review(0, 8, "service", "Negative", service=bad, food=""),
    ]
    originals = [review(number, 0) for number in range(1, 41)]
    edits = [
        review(number, 1, "food", "Negative", text=f"bad food {number % 20}", food=bad)
        for number in range(1, 41)
    ]
    members = {
        "train_inclusive": originals,
        "train_exclusive": originals,
        "dev": edits,
        "test": awkward,
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, reviews in members.items():
            archive.writestr(f"__MACOSX/CEBaB-v1.1/._{name}.json", b"\0")
            archive.writestr(f"CEBaB-v1.1/{name}.json", json.dumps(reviews))


@pytest.fixture
def published(server, monkeypatch):
    """Serve made-up files under the publishers' paths, and point both datasets at them."""
    monkeypatch.setattr(erasebench, "Encoder", HashEncoder)
    for name, write_files in [("happydb", write_happydb), ("cebab", write_cebab)]:
        cls = REGISTRY.get("dataset", name).item
        url_paths = [urlparse(file.url).path for file in cls.files]
        paths = [Path(f"{server.folder}{url_path}") for url_path in url_paths]
        for path in paths:
            path.parent.mkdir(parents=True)
        write_files(*paths)
        files = [
            replace(
                file,
                url=server.url + url_path,
                sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
            )
            for file, url_path, path in zip(cls.files, url_paths, paths, strict=True)
        ]
        monkeypatch.setattr(cls, "files", files)
    return server


def load(name, **parameters):
    """Load the named dataset with these parameters, and return its `Data`."""
    return REGISTRY.get("dataset", name).item(**parameters).load()


def labels_by_id(data, concept):
    """Return each row's label, as the name of its class or as numbers, by the row's id."""
    labels = concept.values
    if concept.kind == "categorical":
        labels = np.array(concept.classes)[labels]
    return dict(zip(data.ids.tolist(), labels.tolist(), strict=True))


def awkward_moments(data, concept):
    """Return the labels of the awkward moments, which are those whose id has one digit, by id."""
    return {int(key): label for key, label in labels_by_id(data, concept).items() if len(key) == 1}


def test_the_files_download_by_themselves_once(published):
    for name in NAMES:
        load(name)
    assert published.requests == [
        "/kj2013/claff-happydb/87782bbeb6d134ff8eb8a725e4348959abe1147a/data/TRAIN/labeled_10k.csv",
        "/kj2013/claff-happydb/87782bbeb6d134ff8eb8a725e4348959abe1147a/data/TEST/labeled_17k.csv",
        "/CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295/CEBaB-v1.1.zip",
    ]


@pytest.mark.parametrize(("name", "file"), [("happydb", "*17k.csv"), ("cebab", "*.zip")])
def test_a_file_that_its_publisher_changed_is_refused(published, name, file):
    [path] = published.folder.rglob(file)
    path.write_bytes(path.read_bytes() + b"\n")
    with pytest.raises(erasebench.Unavailable, match="wrong SHA-256"):
        load(name)


def test_happydb_reads_both_files_and_keeps_a_repeated_text_once(published):
    data = load("happydb")
    parenthood = awkward_moments(data, data.concepts["parenthood"])
    assert parenthood == {
        0: "parent",
        1: "not a parent",
        3: "not a parent",
        5: "parent",
        6: "parent",
    }
    assert awkward_moments(data, data.task) == {0: True, 1: False, 3: True, 5: True, 6: True}
    assert (data.X[:3] == data.encoder.texts(["NA", "a wild age", CURLY_TEXT])).all()
    assert "one author may be in several splits" in data.notes[0]


def test_happydb_leaves_out_other_countries_and_wild_ages(published):
    data = load("happydb-country")
    countries = awkward_moments(data, data.concepts["country"])
    assert countries == {0: "USA", 1: "India", 5: "USA", 6: "USA"}
    data = load("happydb-age")
    assert awkward_moments(data, data.concepts["age"]) == {0: 0, 3: 1}


def test_cebab_keeps_decided_reviews_and_pairs_only_successful_edits_of_the_food(published):
    data = load("cebab")
    assert len(data.X) == 85
    awkward = slice(80, None)
    assert data.ids[awkward].tolist() == ["0_0", "0_1", "0_2", "0_3", "0_7"]
    assert data.twins[awkward].tolist() == ["0", "0", "0_2", "0_3", "0_7"]
    assert len(set(data.groups[awkward])) == 1
    food = labels_by_id(data, data.concepts["food"])
    stars = labels_by_id(data, data.task)
    assert [food["0_0"], stars["0_0"], food["0_1"], stars["0_1"]] == ["good", 5, "bad", 1]


def test_cebab_aspects_averages_the_raters_and_needs_all_four(published):
    data = load("cebab-aspects")
    awkward = slice(80, None)
    assert data.ids[awkward].tolist() == ["0_0", "0_1", "0_2", "0_3", "0_4", "0_5"]
    assert data.twins[awkward].tolist() == ["0", "0", "0", "0_3", "0", "0_5"]
    concept = data.concepts["aspects"]
    assert concept.dimensions == ASPECTS
    assert concept.values[awkward, 0].tolist() == [1, 0.1, 1, 0, 0.5, 0.5]
    assert concept.values[awkward, 1].tolist() == [1, 1, 0, 1, 1, 1]


@pytest.mark.parametrize("name", NAMES)
def test_test_rows_are_fixed_and_related_texts_share_a_split(published, name):
    if name.startswith("happydb"):
        related = [(str(number), str(number + 70)) for number in range(100, 130)]
    else:
        related = [(f"{number}_0", f"{number + 20}_1") for number in range(1, 21)]
    data = load(name)
    [concept] = data.concepts.values()
    test_ids = set(data.ids[data.splits == "test"])
    for seed in range(3):
        parts = [set(data.ids[rows]) for rows in split_rows(data, concept, name, seed)]
        assert parts[2] == test_ids
        for part in parts:
            assert all((first in part) == (second in part) for first, second in related)
    sample = load(name, rows=40)
    assert set(sample.ids[sample.splits == "test"]) == test_ids & set(sample.ids)


@pytest.mark.parametrize(
    ("suite", "names"),
    [
        ("categorical", {"happydb", "happydb-country", "cebab"}),
        ("continuous", {"happydb-age"}),
        ("vector", {"cebab-aspects"}),
    ],
)
def test_quick_runs_them_only_on_request_and_only_larger_profiles_count_them(suite, names):
    def datasets_of(**selection):
        """Return the planned datasets, and assert that `names` count unless it is `quick`."""
        cells = planned(suite, erasers="leace", **selection)
        counted = names & set(cells[0].settings.ranking.datasets)
        assert counted == (set() if selection["profile"] == "quick" else names)
        return {cell.dataset.label for cell in cells}

    assert names.isdisjoint(datasets_of(profile="quick"))
    assert datasets_of(profile="quick", datasets=sorted(names)) == names
    assert names <= datasets_of(profile="standard")
    assert names <= datasets_of(profile="full")


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "n_rows"), list(zip(NAMES, [26_963, 25_139, 26_962, 9_897, 4_458], strict=True))
)
def test_the_real_files_give_the_known_rows_and_no_text_in_two_groups(monkeypatch, name, n_rows):
    texts = []

    class RecordingEncoder(HashEncoder):
        """A stand-in for the encoder, which keeps the texts that it is given."""

        def texts(self, items):
            """Add the texts to the list in lower case, and return a hash of each."""
            texts.extend(item.lower() for item in items)
            return super().texts(items)

    monkeypatch.setattr(erasebench, "Encoder", RecordingEncoder)
    try:
        data = load(name)
    except erasebench.Unavailable as error:
        pytest.skip(str(error))
    assert len(data.X) == n_rows
    n_groups_by_text = pd.Series(data.groups).groupby(texts).nunique()
    assert int(n_groups_by_text.max()) == 1
