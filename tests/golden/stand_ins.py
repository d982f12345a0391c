"""Small files in the publishers' formats, for the plugins whose real files are rare or slow."""

import tempfile
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from small_models import save_small_model


class HashEncoder:
    """In place of a model, so that a dataset's numbers follow its texts and nothing else."""

    checksum = "hash"

    def __init__(self, model, pooling="mean", layer=None):
        self.model = model
        self.salt = zlib.crc32(f"{model} {pooling}{layer or ''}".encode())

    @cached_property
    def folder(self):
        self._place = tempfile.TemporaryDirectory()
        return Path(save_small_model(self._place.name))

    def texts(self, texts):
        return self._vectors(text.encode() for text in texts)

    def images(self, images):
        return self._vectors(image.read_bytes() for image in images)

    def _vectors(self, contents):
        return np.array([[zlib.crc32(each, self.salt) / 2**32] for each in contents], np.float32)


def _place(folder, path):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path


def _write(folder, path, lines):
    _place(folder, path).write_bytes("".join(f"{line}\n" for line in lines).encode())


def _table(folder, path, **columns):
    _write(folder, path, pd.DataFrame(columns).to_csv(index=False).splitlines())


def _celeba(folder, rng):
    names = [f"{number:06}.jpg" for number in range(30)]
    marks = (" ".join([name, *rng.choice(["1", "-1"], 3)]) for name in names)
    _write(folder, "celeba/list_attr_celeba.txt", ["30", "Attractive Bald Heavy_Makeup", *marks])
    _write(folder, "celeba/list_eval_partition.txt", (f"{n} {rng.randint(3)}" for n in names))
    for name in names:
        _write(folder, f"celeba/img_align_celeba/{name}", [name])


def _dial(folder, rng):
    texts = [f"tweet {number}" for number in rng.randint(1000, size=200)]
    label, sa = rng.randint(2, size=(2, 200))
    _table(folder, "dial/train.csv", text=texts, label=label, sa=sa)


def _deepmoji(folder, rng):
    for rows, cell in enumerate(["pos_pos", "pos_neg", "neg_pos", "neg_neg"], 20):
        np.save(_place(folder, f"dial/{cell}.npy"), rng.randint(9, size=(rows, 3)).astype("<f4"))


def _dialect_tweets(folder, rng):
    words = ["&", "!!", "#tag", "@name", "don't", "http://t.co/a", *(f"w{n}" for n in range(6))]
    counts = (" ".join(map(str, each**4)) for each in rng.randint(9, size=(len(words), 4)))
    _write(folder, "twitteraae-model/model_vocab.txt", (f"9\t{word}" for word in words))
    _write(folder, "twitteraae-model/model_count_table.txt", counts)
    tokens = ["&amp;", "W0", "unknown", *words[1:]]
    tweets = [" ".join(rng.choice(tokens, rng.randint(1, 6))) for _ in range(600)]
    _table(folder, "davidson/labeled_data.csv", tweet=tweets, **{"class": rng.randint(3, size=600)})


def _glove(folder, rng):
    words = ["she", "he", "woman", "man", "mary", "john", *(f"w{each}" for each in range(54))]
    lines = (" ".join([word, *map(str, rng.randint(-99, 99, 300) / 100)]) for word in words)
    lines = [*lines]
    for corpus in ("42B", "840B"):
        _write(folder, f"glove/glove.{corpus}.300d.txt", lines)


def _jigsaw(folder, rng):
    names = ["target", "buddhist", "christian", "hindu", "jewish", "muslim", "other_religion"]
    shares = {name: rng.choice([0, 0, 0, 0, 0.2, 0.5, 0.6, 1], 60) for name in names}
    shares["muslim"][::9] = np.nan
    texts = [f"comment {number}" for number in rng.randint(99, size=60)]
    _table(folder, "jigsaw/train.csv", id=range(100, 160), comment_text=texts, **shares)


def _twitteraae(folder, rng):
    for subset in ("aa", "white"):
        tweets = [f"tweet {number}" for number in rng.randint(999, size=30)]
        _table(folder, f"twitteraae/{subset}.csv", tweet=tweets)


def _wordsim(folder, rng):
    pairs = (f"w{a},W{b},{rating / 10}" for a, b, rating in rng.randint(100, size=(353, 3)))
    _write(folder, "wordsim353/combined.csv", ["Word 1,Word 2,Human (mean)", *pairs])


STAND_INS = {
    "celeba": _celeba,
    "dial": _dial,
    "dial-deepmoji": _deepmoji,
    "dialect-tweets": _dialect_tweets,
    "dialect-tweets-groups": _dialect_tweets,
    "glove": _glove,
    "glove-840b": _glove,
    "jigsaw-religion": _jigsaw,
    "twitteraae": _twitteraae,
    "ws353": _wordsim,
}
