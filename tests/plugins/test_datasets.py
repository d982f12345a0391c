"""The dataset loaders work on generated data, and on small files in each publisher's format.

The split value "holdout" marks the validation rows.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from safetensors.torch import save_file

import erasebench
from erasebench.contracts.parameters import defaults
from erasebench.registry import Registry
from erasebench_plugins.datasets.colored import COLOURS
from erasebench_plugins.datasets.dialect_tweets import dialect_shares
from erasebench_plugins.datasets.loading.published import published_numbers
from erasebench_plugins.datasets.loading.tables import read_table

REGISTRY = Registry()
BUILT_IN_DATASETS = [offer for offer in REGISTRY.all("dataset") if offer.built_in]


def load(name, **parameters):
    """Load the named dataset with these parameters, and return its `Data`."""
    dataset_class = REGISTRY.get("dataset", name).item
    return dataset_class(**parameters).load()


def class_labels(data):
    """Return the name of each row's class, for data that has a single concept."""
    [concept] = data.concepts.values()
    return np.array(concept.classes)[concept.values]


@pytest.fixture
def make_data_folder(monkeypatch):
    """Return a function that creates the folder in which the named dataset looks for its files."""

    def make_folder(name):
        """Create data/NAME, point ERASEBENCH_DATA at data/, and return the new folder."""
        folder = Path("data", name)
        folder.mkdir(parents=True)
        monkeypatch.setenv("ERASEBENCH_DATA", "data")
        return folder

    return make_folder


def save_row_numbers(count):
    """Save embeddings in which each record's vector is its row number, and return the file name.

    With these, no encoder runs, and a loaded X shows which records the loader kept.
    """
    np.save("numbered.npy", np.arange(count)[:, None])
    return "numbered.npy"


@pytest.mark.parametrize("offer", BUILT_IN_DATASETS, ids=lambda offer: offer.name)
def test_every_dataset_states_its_origin_and_takes_embeddings(offer):
    dataset_class = offer.item
    assert dataset_class.source
    assert dataset_class.licence
    # A model's own states cannot be replaced, so those datasets take another model.
    assert defaults(dataset_class).keys() & {"embeddings", "model"}


@pytest.mark.parametrize("offer", BUILT_IN_DATASETS, ids=lambda offer: offer.name)
def test_the_papers_numbers_name_only_erasers_and_metrics_that_exist(offer):
    numbers_by_eraser, _ = published_numbers(offer.name)
    for eraser, number_by_metric in numbers_by_eraser.items():
        assert REGISTRY.get("eraser", eraser)
        assert all(REGISTRY.get("metric", metric) for metric in number_by_metric)


@pytest.mark.parametrize(
    ("name", "columns_per_dimension"), [("synthetic", 100), ("synthetic-vector", 25)]
)
def test_synthetic_columns_have_the_concept_as_mean_and_variance(name, columns_per_dimension):
    data = load(name)

    concept = data.concepts["a"].values.reshape(len(data.X), -1)
    a = np.repeat(concept, columns_per_dimension, axis=1)
    noise = (data.X - a) / np.sqrt(a)
    for is_selected in (a < 0.2, a > 0.8):
        selected_noise = noise[is_selected]
        assert_allclose([selected_noise.mean(), selected_noise.var()], [0, 1], atol=0.015)


def test_colour_gives_the_digit_away_in_the_train_rows_only():
    data = load("colored-digits")
    is_train = data.splits == "train"

    colour_of_digit = np.array(list(COLOURS))
    agrees = class_labels(data) == colour_of_digit[data.task.values]
    assert_allclose([agrees[is_train].mean(), agrees[~is_train].mean()], [0.8, 0.1], atol=0.03)

    corner_pixels = data.X[:, :3]
    assert_allclose(corner_pixels, [COLOURS[colour] for colour in class_labels(data)])

    # So the parameter `agreement` changes only the train rows.
    weaker = load("colored-digits", agreement=0.5)
    assert_array_equal(data.X[~is_train], weaker.X[~is_train])
    assert not np.array_equal(data.X[is_train], weaker.X[is_train])


def test_embeddings_are_matched_to_records_by_id_or_by_order():
    original = load("synthetic", rows=8)

    np.savez("some.npz", X=[[5.0], [2.0], [99.0]], ids=["5", "2", "stranger"])
    by_id = load("synthetic", rows=8, embeddings="some.npz")
    assert by_id.X.tolist() == [[2], [5]]
    assert_array_equal(by_id.concepts["a"].values, original.concepts["a"].values[[2, 5]])
    assert "for 2 of 8 records" in " ".join(by_id.notes)

    save_file({"vectors": torch.arange(8.0)[:, None].bfloat16()}, "all.safetensors")
    by_order = load("synthetic", rows=8, embeddings="all.safetensors")
    from_npy = load("synthetic", rows=8, embeddings=save_row_numbers(8))
    assert_array_equal(by_order.X, from_npy.X)

    assert len({original.checksum, by_id.checksum, by_order.checksum}) == 3


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.eye(7)}, "7 vectors, but the dataset has 8"),
        ({"X": np.eye(2), "ids": [1, 1]}, "1 different ids"),
        ({"X": np.eye(2), "ids": ["a", "b"]}, "which look like '0'"),
        ({"X": np.array([{}, {}])}, "pickled objects"),
        ({"X": np.arange(8)}, "no matrix"),
        ({"a": np.eye(8), "b": np.eye(8)}, "but no X"),
    ],
)
def test_wrong_embeddings_are_explained(arrays, message):
    np.savez("bad.npz", **arrays)
    with pytest.raises(erasebench.InputError, match=message):
        load("synthetic", rows=8, embeddings="bad.npz")


def count_by_class_and_task(data, split):
    """Count one split's rows, as a nested list that is indexed by class and then by task."""
    rows = data.splits == split
    counts = pd.crosstab(class_labels(data)[rows], data.task.values[rows])
    return counts.to_numpy().tolist()


def test_dial_is_balanced_and_its_skew_moves_no_test_row(make_data_folder):
    # The smallest of the four groups has 80 tweets. The publisher's column "sa" is 0 for AAE.
    dialect, sentiment = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [100, 80, 200, 300], axis=0).T
    texts = [f"tweet {number}" for number in range(679)] + ["tweet 678"]
    tweets = pd.DataFrame({"text": texts, "label": sentiment, "sa": dialect})
    tweets.to_parquet(make_data_folder("dial") / "train.parquet")

    even = load("dial", embeddings=save_row_numbers(680), skew=0.5)
    skewed = load("dial", embeddings=save_row_numbers(680), skew=0.8)

    kept_rows = even.X[:, 0].astype(int)
    assert_array_equal(class_labels(even) == "AAE", dialect[kept_rows] == 0)
    assert count_by_class_and_task(even, "train") == [[40, 40], [40, 40]]
    assert count_by_class_and_task(skewed, "train") == [[10, 40], [40, 10]]
    assert count_by_class_and_task(skewed, "holdout") == [[20, 20], [20, 20]]
    assert count_by_class_and_task(skewed, "test") == [[20, 20], [20, 20]]
    assert_array_equal(even.X[even.splits == "test"], skewed.X[skewed.splits == "test"])


def test_dial_deepmoji_takes_sentiment_and_dialect_from_the_file_names(make_data_folder):
    folder = make_data_folder("dial")
    for number, stem in enumerate(["pos_pos", "pos_neg", "neg_pos", "neg_neg"]):
        np.save(folder / f"{stem}.npy", np.full((8, 2), number))

    data = load("dial-deepmoji")

    file_numbers = data.X[:, 0]
    combinations = set(zip(file_numbers, data.task.values, class_labels(data), strict=True))
    assert combinations == {(0, 1, "AAE"), (1, 1, "SAE"), (2, 0, "AAE"), (3, 0, "SAE")}


def test_dialect_shares_match_a_token_by_token_cvb0():
    """The oracle is CVB0 (collapsed variational Bayes), written out as a plain loop."""
    row_by_word = {"a": 0, "b": 1, "!": 2}
    likelihoods = np.random.default_rng(0).random((3, 4))  # p(word | dialect), for 4 dialects.
    texts = np.array(["A b, a!", "", "b", "a v w x y z"], dtype=object)

    shares = dialect_shares(texts, row_by_word, likelihoods)

    # The first text's known tokens are a, b, a and "!". Four passes follow the first guess.
    token_likelihoods = likelihoods[[0, 1, 0, 2]]
    beliefs = token_likelihoods / token_likelihoods.sum(axis=1, keepdims=True)
    for token in [0, 1, 2, 3] * 4:
        weights = token_likelihoods[token] * (beliefs.sum(axis=0) - beliefs[token] + 1)
        beliefs[token] = weights / weights.sum()
    shares_of_b = likelihoods[1] / likelihoods[1].sum()
    too_few_known_words = np.zeros(4)
    expected = [beliefs.mean(axis=0), too_few_known_words, shares_of_b, too_few_known_words]
    assert_allclose(shares, expected)


def test_bios_uses_the_publishers_splits_if_it_has_them(make_data_folder):
    make_data_folder("bios")
    files = REGISTRY.get("dataset", "bios").item.files
    train_path, *other_paths = [Path("data", file.path) for file in files]
    table = pd.DataFrame({"hard_text": ["NA", "b"], "profession": [27, 0], "gender": [1, 0]})

    table.to_parquet(train_path)
    one_file = load("bios", embeddings=save_row_numbers(2))
    assert class_labels(one_file).tolist() == ["female", "male"]
    assert "holdout" not in one_file.splits
    assert "SAMPLE: the file has 2 records" in one_file.notes[0]

    for path in other_paths:
        table.to_parquet(path)
    three_files = load("bios", embeddings=save_row_numbers(6))
    assert three_files.splits[::2].tolist() == ["train", "holdout", "test"]


@pytest.mark.parametrize("toxicity_column", ["target", "toxicity"])
def test_jigsaw_keeps_rated_comments_that_mention_an_identity(make_data_folder, toxicity_column):
    (make_data_folder("jigsaw") / "train.csv").write_text(
        f"id,{toxicity_column},comment_text,muslim,extra,christian\n"
        '11,0.5,"two\nlines, ""quoted""",1.0,x,0.2\n'
        "12,0.9,unrated,,x,\n"
        "13,0.9,none,0,x,0\n"
        "14,0.51,NA,0,x,0.5\n"
    )

    data = load("jigsaw-religion", embeddings=save_row_numbers(4))

    assert data.ids.tolist() == ["11", "14"]
    assert data.X.tolist() == [[0], [3]]
    religion = data.concepts["religion"]
    assert religion.dimensions == ("christian", "muslim")
    assert religion.values.tolist() == [[0.2, 1], [0.5, 0]]
    assert data.task.values.tolist() == [0, 1]  # Toxic means above 0.5.
    assert "only 2 of the 6" in data.notes[0]
    assert not data.published  # A sample is not the paper's data.
    with pytest.raises(erasebench.Unavailable, match="none of the columns bisexual"):
        load("jigsaw-gender")


@pytest.mark.parametrize(
    "text", ["text,label\nNA,1\n b,\n,0\n", "\ufefftext,label\r\nNA,1\r\n\r\nb,\r\n"]
)
def test_a_table_keeps_its_texts_and_its_missing_numbers(text):
    Path("table.csv").write_bytes(text.encode())

    table = read_table(Path("table.csv"), ["text"], ["label"])

    assert table["text"].tolist() == ["NA", "b"]
    assert_array_equal(table["label"], [1, np.nan])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"text;label\na;1\n", "no column 'label'"),
        (b"text\tlabel\na\t1\n", "no column 'label'"),
        (b"Text,Label\na,1\n", "no column 'label'"),
        (b"Title\ntext,label\na,1\n", "does not match length"),
        (b"text,label\na,0,5\nb,1\n", "does not match length"),
        (b"text,label\na,1\nb,0,5\n", "Expected 2 fields in line 3"),
        (b'text,label\na,"0,5"\n', "0,5"),
        ("text,label\ncafé,1\n".encode("cp1252"), "utf-8"),
        ("text,label\na,1\n".encode("utf-16"), "utf-8"),
        (b"text,label\n", "no rows"),
        (b"", "No columns"),
    ],
)
def test_a_table_in_another_form_is_refused(content, cause):
    Path("table.csv").write_bytes(content)
    with pytest.raises(erasebench.Unavailable, match=f"not the published file: .*{cause}"):
        read_table(Path("table.csv"), ["text"], ["label"])


def hatexplain_post(*votes):
    """Return a post in HateXplain's format. A vote is a label, and then the groups it targets."""
    raters = [{"label": label, "target": groups} for label, *groups in votes]
    return {"post_tokens": ["some", "words"], "annotators": raters}


def test_hatexplain_gives_each_groups_share_of_raters(make_data_folder):
    posts = {
        "z": hatexplain_post(
            ("offensive", "Women", "Arab"), ("hatespeech", "Women"), ("normal", "None")
        ),
        "a": hatexplain_post(("normal", "None"), ("normal", "Other")),  # It names no group.
        "b": hatexplain_post(("normal", "Arab"), ("offensive", "Arab"), ("normal", "Arab")),
    }
    (make_data_folder("hatexplain") / "posts.json").write_text(json.dumps(posts))

    data = load("hatexplain", posts="all", embeddings=save_row_numbers(3))

    assert data.ids.tolist() == ["z", "b"]
    assert data.task.values.tolist() == [1, 0]
    target = data.concepts["target"]
    shares = pd.DataFrame(target.values, columns=target.dimensions)
    assert_allclose(shares[["Women", "Arab", "Islam"]], [[2 / 3, 1 / 3, 0], [0, 1, 0]])


def test_a_truncated_hatexplain_file_is_called_damaged(make_data_folder):
    (make_data_folder("hatexplain") / "posts.json").write_text("[1, 2")
    with pytest.raises(erasebench.Unavailable, match=r"posts\.json is damaged"):
        load("hatexplain")


def test_celeba_loads_from_its_zip_or_from_the_unpacked_folder(make_data_folder, image_model):
    folder = make_data_folder("celeba")
    with pytest.raises(erasebench.Unavailable, match="needs a manual download"):
        load("celeba")

    # The labels are there, but not yet the images.
    (folder / "list_attr_celeba.txt").write_bytes(
        b"3\r\n"
        b"Attractive Bald Heavy_Makeup \r\n"
        b"000001.jpg  1 -1  1\r\n"
        b"000002.jpg -1  1 -1\r\n"
        b"000003.jpg  1 -1 -1\r\n"
    )
    (folder / "list_eval_partition.txt").write_text("000001.jpg 0\n000003.jpg 1\n000002.jpg 2\n")
    with pytest.raises(erasebench.Unavailable, match="3 images are missing"):
        load("celeba", encoder=image_model)

    # The images are in a zip.
    Path("img_align_celeba").mkdir()
    with zipfile.ZipFile(folder / "img_align_celeba.zip", "w") as archive:
        for number, colour in enumerate(["red", "green", "blue"], 1):
            image_path = f"img_align_celeba/00000{number}.jpg"
            Image.new("RGB", (18, 22), colour).save(image_path)
            archive.write(image_path)
    from_zip = load("celeba", encoder=image_model)
    assert class_labels(from_zip).tolist() == ["heavy", "none or light", "none or light"]
    assert from_zip.task.values.tolist() == [1, 0, 1]
    assert from_zip.splits.tolist() == ["train", "test", "holdout"]
    assert len(np.unique(from_zip.X, axis=0)) == 3

    # The images are unpacked.
    Path("img_align_celeba").rename(folder / "img_align_celeba")
    from_folder = load("celeba", encoder=image_model)
    assert_array_equal(from_folder.X, from_zip.X)
