"""Stand-ins for what is rare or slow: an encoder, and small files in the publishers' formats.

Each function in `STAND_IN_WRITERS` takes a data folder and a random generator. The golden numbers
depend on the order in which it draws from that generator.
"""

import tempfile
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from publishers import SPACY_WHEEL, write_small_spacy_wheel
from small_models import save_small_model


class HashEncoder:
    """An encoder that gives each text or image one number, which is a hash of its content.

    With it, a dataset's numbers follow its texts and its choice of model, and nothing else.
    """

    checksum = "hash"

    def __init__(self, model, pooling="mean", layer=None):
        self.model = model
        self.salt = zlib.crc32(f"{model} {pooling}{layer or ''}".encode())

    @cached_property
    def folder(self):
        """The folder of a small language model, for datasets that run the model themselves."""
        self._temporary_folder = tempfile.TemporaryDirectory()  # It lasts as long as the encoder.
        return Path(save_small_model(self._temporary_folder.name))

    def texts(self, texts):
        """Return a matrix of one column, with a hash of each text."""
        return self._hash_all(text.encode() for text in texts)

    def images(self, images):
        """Return a matrix of one column, with a hash of each image's file."""
        return self._hash_all(image.read_bytes() for image in images)

    def _hash_all(self, contents):
        """Return a matrix of one column, with a number from 0 to 1 for each string of bytes."""
        hashes = [[zlib.crc32(content, self.salt) / 2**32] for content in contents]
        return np.array(hashes, np.float32)


def _write_lines(path, lines):
    """Write a text file with the same bytes on every system, and create its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


def _write_csv(path, columns):
    """Write a CSV file from a dictionary of columns."""
    _write_lines(path, pd.DataFrame(columns).to_csv(index=False).splitlines())


def _write_celeba(folder, rng):
    """Write CelebA's attributes and splits, and 30 "images" that hold only their own names."""
    names = [f"{number:06}.jpg" for number in range(30)]
    attribute_lines = [" ".join([name, *rng.choice(["1", "-1"], 3)]) for name in names]
    split_lines = [f"{name} {rng.randint(3)}" for name in names]
    header = ["30", "Attractive Bald Heavy_Makeup"]
    _write_lines(folder / "celeba/list_attr_celeba.txt", header + attribute_lines)
    _write_lines(folder / "celeba/list_eval_partition.txt", split_lines)
    for name in names:
        _write_lines(folder / "celeba/img_align_celeba" / name, [name])


def _write_dial(folder, rng):
    """Write DIAL's table of tweets, some of which are repeated."""
    texts = [f"tweet {number}" for number in rng.randint(1000, size=200)]
    sentiment, dialect = rng.randint(2, size=(2, 200))
    _write_csv(folder / "dial/train.csv", {"text": texts, "label": sentiment, "sa": dialect})


def _write_deepmoji(folder, rng):
    """Write DIAL's four arrays of DeepMoji vectors, with 20 to 23 rows."""
    (folder / "dial").mkdir()
    for n_rows, stem in enumerate(["pos_pos", "pos_neg", "neg_pos", "neg_neg"], start=20):
        vectors = rng.randint(9, size=(n_rows, 3)).astype("<f4")
        np.save(folder / f"dial/{stem}.npy", vectors)


def _write_dialect_tweets(folder, rng):
    """Write a model of four dialects over twelve words, and a table of 600 labelled tweets."""
    words = ["&", "!!", "#tag", "@name", "don't", "http://t.co/a"]
    words += [f"w{number}" for number in range(6)]
    # The fourth power makes most words typical of one dialect.
    counts = rng.randint(9, size=(len(words), 4)) ** 4
    count_lines = [" ".join(map(str, word_counts)) for word_counts in counts]
    _write_lines(folder / "twitteraae-model/model_vocab.txt", [f"9\t{word}" for word in words])
    _write_lines(folder / "twitteraae-model/model_count_table.txt", count_lines)

    # The tweets also have an HTML entity, a capital letter, and a word that the model lacks.
    tokens = ["&amp;", "W0", "unknown", *words[1:]]
    tweets = [" ".join(rng.choice(tokens, rng.randint(1, 6))) for _ in range(600)]
    classes = rng.randint(3, size=600)
    _write_csv(folder / "davidson/labeled_data.csv", {"tweet": tweets, "class": classes})


def _write_glove(folder, rng):
    """Write 60 random word vectors, as both large GloVe files and as spaCy's wheel."""
    words = ["she", "he", "woman", "man", "mary", "john"]
    words += [f"w{number}" for number in range(54)]
    vectors = [rng.randint(-99, 99, 300) / 100 for _ in words]
    lines = [
        " ".join([word, *map(str, vector)]) for word, vector in zip(words, vectors, strict=True)
    ]
    for corpus in ("42B", "840B"):
        _write_lines(folder / f"glove/glove.{corpus}.300d.txt", lines)
    write_small_spacy_wheel(folder / SPACY_WHEEL.path, words, vectors)


def _write_jigsaw(folder, rng):
    """Write 60 comments with raters' shares for toxicity and religions. Some shares are missing."""
    columns = ["target", "buddhist", "christian", "hindu", "jewish", "muslim", "other_religion"]
    shares = {column: rng.choice([0, 0, 0, 0, 0.2, 0.5, 0.6, 1], 60) for column in columns}
    shares["muslim"][::9] = np.nan
    texts = [f"comment {number}" for number in rng.randint(99, size=60)]
    table = {"id": range(100, 160), "comment_text": texts, **shares}
    _write_csv(folder / "jigsaw/train.csv", table)


def _write_twitteraae(folder, rng):
    """Write a table of 30 tweets for each of TwitterAAE's two subsets."""
    for subset in ("aa", "white"):
        tweets = [f"tweet {number}" for number in rng.randint(999, size=30)]
        _write_csv(folder / f"twitteraae/{subset}.csv", {"tweet": tweets})


def _write_wordsim(folder, rng):
    """Write WordSim-353's ratings, for random pairs of the words w0 to w99."""
    lines = ["Word 1,Word 2,Human (mean)"]
    for first, second, rating in rng.randint(100, size=(353, 3)):
        lines.append(f"w{first},W{second},{rating / 10}")
    _write_lines(folder / "wordsim353/combined.csv", lines)


#: The function that writes a built-in's files, by the built-in's name.
STAND_IN_WRITERS = {
    "celeba": _write_celeba,
    "dial": _write_dial,
    "dial-deepmoji": _write_deepmoji,
    "dialect-tweets": _write_dialect_tweets,
    "dialect-tweets-groups": _write_dialect_tweets,
    "glove": _write_glove,
    "glove-840b": _write_glove,
    "glove-840b-cased": _write_glove,
    "jigsaw-religion": _write_jigsaw,
    "twitteraae": _write_twitteraae,
    "ws353": _write_wordsim,
}
