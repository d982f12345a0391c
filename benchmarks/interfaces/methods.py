"""The races of erasers, encoders and scrubbers, which users call in Python."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from unittest import mock

import torch
from concept_erasure import LeaceEraser
from sentence_transformers import SentenceTransformer

import erasebench
from benchmarks.interfaces.inputs import embeddings, sentences
from benchmarks.interfaces.race import Feature, Race, Size
from benchmarks.plain import kram as plain_kram
from benchmarks.plain import network as plain_network

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_TRAINED_SHAPES = {"small": (1000, 50), "large": (10_000, 300)}
_EPOCHS = 4
_BARE_NETWORK = f"a bare network, {_EPOCHS} epochs"


def leace(size: Size, seed: int) -> Iterator[Race]:
    """Fit LEACE, without and with a constant column."""
    n_rows, width = {"small": (1000, 64), "large": (100_000, 768)}[size]
    X, labels = embeddings(n_rows, width, seed)
    ours = partial(erasebench.eraser("leace").fit, X, concept=labels)
    theirs = partial(LeaceEraser.fit, torch.from_numpy(X), torch.tensor(labels.values))
    work = f"LEACE's fit, {n_rows:,} × {width}"
    yield Race(work, "Python", ours, "`concept-erasure`", theirs)
    X[:, 0] = 1
    yield Race(f"{work}, a constant column", "Python", ours, "`concept-erasure`", theirs)


def networks(size: Size, seed: int) -> Iterator[Race]:
    """Train each of the slowest neural erasers."""
    n_rows, width = _TRAINED_SHAPES[size]
    X, labels = embeddings(n_rows, width, seed)
    shape = f"{n_rows:,} × {width}"
    bare = partial(plain_network.fit, X, _EPOCHS)
    authors = partial(plain_kram.fit, X, labels.values, lam=0.5, epochs=_EPOCHS)
    for name in ("kram", "farm", "mine", "infonce", "club", "knife"):
        eraser = erasebench.eraser(name, epochs=_EPOCHS, random_state=seed)
        work = f"`{name}`, {_EPOCHS} epochs, {shape}"
        ours = partial(eraser.fit, X, concept=labels)
        if name == "kram":
            yield Race(work, "Python", ours, "its authors' loop", authors)
        else:
            yield Race(work, "Python", ours, _BARE_NETWORK, bare)
    eraser = erasebench.eraser("kce", steps=600, game_steps=5000, random_state=seed)
    ours = partial(eraser.fit, X, concept=labels)
    yield Race(f"`kce` as in the quick profile, {shape}", "Python", ours, _BARE_NETWORK, bare)


def transport(size: Size, seed: int) -> Iterator[Race]:
    """Fit `transport`, and erase rows with it."""
    n_rows, width = {"small": (1000, 50), "large": (13_500, 384)}[size]
    X, labels = embeddings(n_rows, width, seed)
    eraser = erasebench.eraser("transport", random_state=seed)
    yield Race(
        f"`transport`'s fit, {n_rows:,} × {width}",
        "Python",
        partial(eraser.fit, X, concept=labels),
        _BARE_NETWORK,
        partial(plain_network.fit, X, _EPOCHS),
    )

    n_rows, width = _TRAINED_SHAPES[size]
    X, labels = embeddings(n_rows, width, seed)
    eraser.fit(X, concept=labels)
    yield Race(
        f"`transport`'s transform, {n_rows:,} × {width}",
        "Python",
        partial(eraser.transform, X),
        "a bare network",
        partial(plain_network.fit(X, epochs=0), torch.from_numpy(X)),
    )


def drop_in(size: Size, seed: int) -> Iterator[Race]:
    """Erase one row, or many, with `drop-in`."""
    X, labels = embeddings(10_000, 384, seed)
    eraser = erasebench.eraser("drop-in", random_state=seed).fit(X[:5000], concept=labels[:5000])
    rows = X[-1:] if size == "small" else X
    yield Race(
        f"`drop-in`'s transform, {len(rows):,} × 384",
        "Python",
        partial(eraser.transform, rows),
        "its own torch module",
        partial(eraser.to_torch(), torch.from_numpy(rows)),
    )


def encode(size: Size, seed: int) -> Iterator[Race]:
    """Encode texts that the cache does not hold, with a loaded model."""
    texts = sentences({"small": 20, "large": 2000}[size], seed)
    folder = str(erasebench.Encoder(_ENCODER, "model").folder)
    model = SentenceTransformer(folder, device="cpu")
    for pooling in ("mean", "model"):
        encoder = erasebench.Encoder(folder, pooling)
        encoder.texts(["This loads the model."])
        yield Race(
            f"Encoding {len(texts):,} texts, pooling `{pooling}`",
            "Python",
            partial(_encode_anew, encoder, texts),
            "`SentenceTransformer.encode`",
            partial(model.encode, texts),
        )


def _encode_anew(encoder: erasebench.Encoder, texts: list[str]) -> None:
    """Encode the texts into an empty cache."""
    with mock.patch.dict(os.environ, ERASEBENCH_CACHE=tempfile.mkdtemp(dir=".")):
        encoder.texts(texts)


def scrub(size: Size, seed: int) -> Iterator[Race]:
    """Fit LEACE at two layers of a model."""
    texts = sentences({"small": 100, "large": 1000}[size], seed)
    labels = ["the" in text.split() for text in texts]
    encoder = SentenceTransformer(str(erasebench.Encoder(_ENCODER, "model").folder), device="cpu")
    model = encoder.transformers_model
    yield Race(
        f"`scrub` of two layers, {len(texts):,} texts",
        "Python",
        partial(erasebench.scrub, model, encoder.tokenizer, texts, concept=labels, layers=[2, 4]),
        "one pass of the model",
        partial(encoder.encode, texts),
    )


FEATURES: dict[str, Feature] = {
    feature.__name__: feature for feature in (leace, networks, transport, drop_in, encode, scrub)
}
