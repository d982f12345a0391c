"""Loaders, on generated data and on small stand-ins in each publisher's format."""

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
DATASETS = [offer for offer in REGISTRY.all("dataset") if offer.built_in]


def load(name, **params):
    return REGISTRY.get("dataset", name).item(**params).load()


def labels(data):
    [concept] = data.concepts.values()
    return np.array(concept.classes)[concept.values]


@pytest.fixture
def folder(monkeypatch):
    def folder(name):
        Path("data", name).mkdir(parents=True)
        monkeypatch.setenv("ERASEBENCH_DATA", "data")
        return Path("data", name)

    return folder


def numbered(count):
    """A file of embeddings in which each record's vector is its number."""
    np.save("numbered.npy", np.arange(count)[:, None])
    return "numbered.npy"


@pytest.mark.parametrize("offer", DATASETS, ids=lambda offer: offer.name)
def test_every_dataset_states_its_origin_and_takes_embeddings(offer):
    assert offer.item.source
    assert offer.item.licence
    # A model's own states cannot be replaced, so those datasets take another model.
    assert defaults(offer.item).keys() & {"embeddings", "model"}
    for eraser, numbers in published_numbers(offer.name)[0].items():
        assert REGISTRY.get("eraser", eraser)
        assert all(REGISTRY.get("metric", metric) for metric in numbers)


@pytest.mark.parametrize(("name", "block"), [("synthetic", 100), ("synthetic-vector", 25)])
def test_the_concept_is_the_mean_and_the_variance(name, block):
    data = load(name)
    a = np.repeat(data.concepts["a"].values.reshape(len(data.X), -1), block, axis=1)
    noise = (data.X - a) / np.sqrt(a)
    for rows in (a < 0.2, a > 0.8):
        assert_allclose([noise[rows].mean(), noise[rows].var()], [0, 1], atol=0.015)


def test_colour_gives_the_digit_away_in_training_only():
    data, other = load("colored-digits"), load("colored-digits", agreement=0.5)
    agrees, train = labels(data) == np.array([*COLOURS])[data.task.values], data.splits == "train"
    assert_allclose([agrees[train].mean(), agrees[~train].mean()], [0.8, 0.1], atol=0.03)
    assert_allclose(data.X[:, :3], [COLOURS[name] for name in labels(data)])  # A corner pixel.
    assert_array_equal(data.X[~train], other.X[~train])
    assert not np.array_equal(data.X[train], other.X[train])


def test_embeddings_by_order_or_by_id():
    plain = load("synthetic", rows=8)
    np.savez("some.npz", X=[[5.0], [2.0], [99.0]], ids=["5", "2", "stranger"])
    some = load("synthetic", rows=8, embeddings="some.npz")
    assert some.X.tolist() == [[2], [5]]
    assert_array_equal(some.concepts["a"].values, plain.concepts["a"].values[[2, 5]])
    assert "for 2 of 8 records" in " ".join(some.notes)
    save_file({"vectors": torch.arange(8.0)[:, None].bfloat16()}, "all.safetensors")
    whole = load("synthetic", rows=8, embeddings="all.safetensors")
    assert_array_equal(whole.X, load("synthetic", rows=8, embeddings=numbered(8)).X)
    assert len({plain.checksum, some.checksum, whole.checksum}) == 3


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


def test_dial_is_balanced_and_its_skew_moves_no_test_row(folder):
    sa, label = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [100, 80, 200, 300], axis=0).T
    texts = [f"tweet {number}" for number in range(679)] + ["tweet 678"]
    pd.DataFrame({"text": texts, "label": label, "sa": sa}).to_parquet(
        folder("dial") / "train.parquet"
    )
    even, skewed = (load("dial", embeddings=numbered(680), skew=skew) for skew in (0.5, 0.8))

    def cells(data, split):
        rows = data.splits == split
        return pd.crosstab(labels(data)[rows], data.task.values[rows]).to_numpy().tolist()

    assert_array_equal(labels(even) == "AAE", sa[even.X[:, 0].astype(int)] == 0)
    assert cells(even, "train") == [[40, 40], [40, 40]]
    assert cells(skewed, "train") == [[10, 40], [40, 10]]
    assert cells(skewed, "test") == cells(skewed, "holdout") == [[20, 20], [20, 20]]
    assert_array_equal(even.X[even.splits == "test"], skewed.X[skewed.splits == "test"])


def test_dials_published_vectors(folder):
    place = folder("dial")
    for number, cell in enumerate(["pos_pos", "pos_neg", "neg_pos", "neg_neg"]):
        np.save(place / f"{cell}.npy", np.full((8, 2), number))
    data = load("dial-deepmoji")
    found = set(zip(data.X[:, 0], data.task.values, labels(data), strict=True))
    assert found == {(0, 1, "AAE"), (1, 1, "SAE"), (2, 0, "AAE"), (3, 0, "SAE")}


def test_dialect_shares_match_a_token_by_token_cvb0():
    words, likelihoods = {"a": 0, "b": 1, "!": 2}, np.random.default_rng(0).random((3, 4))
    texts = np.array(["A b, a!", "", "b", "a v w x y z"], dtype=object)
    shares = dialect_shares(texts, words, likelihoods)
    evidence = likelihoods[[0, 1, 0, 2]]
    beliefs = evidence / evidence.sum(axis=1, keepdims=True)
    for token in [0, 1, 2, 3] * 4:
        weights = evidence[token] * (beliefs.sum(axis=0) - beliefs[token] + 1)
        beliefs[token] = weights / weights.sum()
    only_b = likelihoods[1] / likelihoods[1].sum()
    assert_allclose(shares, [beliefs.mean(axis=0), np.zeros(4), only_b, np.zeros(4)])


def test_bios_uses_the_publishers_splits_if_it_has_them(folder):
    folder("bios")
    paths = [Path("data", file.path) for file in REGISTRY.get("dataset", "bios").item.files]
    table = pd.DataFrame({"hard_text": ["NA", "b"], "profession": [27, 0], "gender": [1, 0]})
    table.to_parquet(paths[0])
    sample = load("bios", embeddings=numbered(2))
    assert labels(sample).tolist() == ["female", "male"]
    assert "holdout" not in sample.splits
    assert "SAMPLE: the file has 2 records" in sample.notes[0]
    for path in paths[1:]:
        table.to_parquet(path)
    assert load("bios", embeddings=numbered(6)).splits[::2].tolist() == ["train", "holdout", "test"]


@pytest.mark.parametrize("toxicity", ["target", "toxicity"])
def test_jigsaw_keeps_rated_comments_that_mention_an_identity(folder, toxicity):
    (folder("jigsaw") / "train.csv").write_text(
        f"id,{toxicity},comment_text,muslim,extra,christian\n"
        '11,0.5,"two\nlines, ""quoted""",1.0,x,0.2\n12,0.9,unrated,,x,\n'
        "13,0.9,none,0,x,0\n14,0.51,NA,0,x,0.5\n"
    )
    data = load("jigsaw-religion", embeddings=numbered(4))
    religion = data.concepts["religion"]
    assert (data.ids.tolist(), data.X.tolist()) == (["11", "14"], [[0], [3]])
    assert religion.dimensions == ("christian", "muslim")
    assert (religion.values.tolist(), data.task.values.tolist()) == ([[0.2, 1], [0.5, 0]], [0, 1])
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


def test_hatexplain_gives_each_groups_share_of_raters(folder):
    def post(*votes):
        raters = [{"label": label, "target": target} for label, *target in votes]
        return {"post_tokens": ["some", "words"], "annotators": raters}

    posts = {
        "z": post(("offensive", "Women", "Arab"), ("hatespeech", "Women"), ("normal", "None")),
        "a": post(("normal", "None"), ("normal", "Other")),
        "b": post(("normal", "Arab"), ("offensive", "Arab"), ("normal", "Arab")),
    }
    path = folder("hatexplain") / "dataset.json"
    path.write_text(json.dumps(posts))
    data = load("hatexplain", embeddings=numbered(3))
    target = pd.DataFrame(
        data.concepts["target"].values, columns=data.concepts["target"].dimensions
    )
    assert (data.ids.tolist(), data.task.values.tolist()) == (["z", "b"], [1, 0])
    assert_allclose(target[["Women", "Arab", "Islam"]], [[2 / 3, 1 / 3, 0], [0, 1, 0]])
    path.write_text("[1, 2")
    with pytest.raises(erasebench.Unavailable, match=r"dataset\.json is damaged"):
        load("hatexplain")


def test_celeba_from_a_folder_or_its_zip(folder, image_model):
    place = folder("celeba")
    with pytest.raises(erasebench.Unavailable, match="needs a manual download"):
        load("celeba")
    (place / "list_attr_celeba.txt").write_bytes(
        b"3\r\nAttractive Bald Heavy_Makeup \r\n"
        b"000001.jpg  1 -1  1\r\n000002.jpg -1  1 -1\r\n000003.jpg  1 -1 -1\r\n"
    )
    (place / "list_eval_partition.txt").write_text("000001.jpg 0\n000003.jpg 1\n000002.jpg 2\n")
    with pytest.raises(erasebench.Unavailable, match="3 images are missing"):
        load("celeba", encoder=image_model)
    Path("img_align_celeba").mkdir()
    with zipfile.ZipFile(place / "img_align_celeba.zip", "w") as archive:
        for number, colour in enumerate(["red", "green", "blue"], 1):
            Image.new("RGB", (18, 22), colour).save(f"img_align_celeba/00000{number}.jpg")
            archive.write(f"img_align_celeba/00000{number}.jpg")
    zipped = load("celeba", encoder=image_model)
    assert labels(zipped).tolist() == ["heavy", "none or light", "none or light"]
    assert zipped.task.values.tolist() == [1, 0, 1]
    assert zipped.splits.tolist() == ["train", "test", "holdout"]
    assert len(np.unique(zipped.X, axis=0)) == 3
    Path("img_align_celeba").rename(place / "img_align_celeba")
    assert_array_equal(load("celeba", encoder=image_model).X, zipped.X)
