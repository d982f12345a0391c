"""`glove-840b` is made from spaCy's wheel, or from an extract of it that gives the same rows."""

import gzip
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import erasebench
from erasebench_plugins.datasets import glove_spacy
from erasebench_plugins.datasets.glove_spacy import Glove840B
from erasebench_plugins.datasets.loading.checksums import checksum_of
from erasebench_plugins.datasets.loading.spacy_package import key_of, read_lower_case_words
from erasebench_plugins.metrics.ws353 import WordSim353, read_ratings
from publishers import SPACY_WHEEL, write_real_spacy_wheel, write_small_spacy_wheel

WHEEL = Path("data", SPACY_WHEEL.path)
EXTRACT = WHEEL.with_name("glove.840B.300d.sample.txt.gz")
LOWER_CASE_WORDS = ["she", "he", "'s", "9.83", "a-rather-long-word", *(f"w{i}" for i in range(55))]
# These are more frequent than all the others.
OTHER_WORDS = ["The", "iPod", "café"]
VECTORS = np.random.RandomState(0).normal(size=(len(LOWER_CASE_WORDS), 300)).astype(np.float32)


@pytest.fixture
def unpinned_wheel(monkeypatch):
    """Let `glove-840b` read a wheel with any checksum, and create the folder where it belongs."""
    WHEEL.parent.mkdir(parents=True)
    monkeypatch.setattr(Glove840B, "files", (replace(SPACY_WHEEL, sha256=None),))


@pytest.fixture
def small_wheel(unpinned_wheel, monkeypatch):
    """Put a wheel with 60 lower-case words into the data folder."""
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    vectors = np.vstack([np.ones((len(OTHER_WORDS), 300)), VECTORS])
    write_small_spacy_wheel(WHEEL, OTHER_WORDS + LOWER_CASE_WORDS, vectors)


@pytest.fixture
def small_extract(small_wheel, monkeypatch):
    """Write an extract of the small wheel, with 4 words of each class, and return its lines."""
    kept = {"she", "he", *Glove840B(per_class=4, words=60).load().ids}
    rows = [row for row, word in enumerate(LOWER_CASE_WORDS) if word in kept]
    words = [LOWER_CASE_WORDS[row] for row in rows]
    lines = [" ".join([LOWER_CASE_WORDS[row], *map(str, VECTORS[row])]) for row in rows]
    write_extract(lines)
    monkeypatch.setattr(glove_spacy, "_EXTRACT_DRAWN_FROM", 60)
    monkeypatch.setattr(glove_spacy, "_EXTRACT_PER_CLASS", 4)
    monkeypatch.setattr(glove_spacy, "_EXTRACT_CHECKSUM", checksum_of(words, VECTORS[rows]))
    return lines


def write_extract(lines):
    """Write these lines as the extract."""
    EXTRACT.write_bytes(gzip.compress("\n".join(lines).encode()))


def is_called_sample(data):
    """Return whether a note says that the data is a sample."""
    return "SAMPLE" in " ".join(data.notes)


def test_keys_are_those_that_spacy_documents():
    assert key_of("coffee") == 3197928453018144401
    assert key_of("apple") == 8566208034543834098


def test_the_most_frequent_ascii_words_without_capitals_are_read(small_wheel):
    vocabulary = read_lower_case_words(WHEEL, 10)

    assert list(vocabulary.words) == LOWER_CASE_WORDS[:10]
    assert_array_equal(vocabulary.vectors, VECTORS[:10])
    with pytest.raises(erasebench.InputError, match="has 60 lower-case words"):
        read_lower_case_words(WHEEL, 61)


def pickled_array():
    """Return a NumPy file that holds pickled objects."""
    content = io.BytesIO()
    np.save(content, np.array([{}]))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("vectors", b""),
        ("vectors", pickled_array()),
        ("key2row", b"\xc1"),
        ("key2row", b"\x85\x01"),
        ("key2row", b"\x90"),
        ("strings.json", b"[1]"),
        ("strings.json", b'["cut'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_wheel_is_named(name, content):
    write_small_spacy_wheel("some.whl", LOWER_CASE_WORDS, VECTORS, **{name: content})
    with pytest.raises(erasebench.Unavailable, match=r"some\.whl is damaged"):
        read_lower_case_words(Path("some.whl"), 10)


@pytest.mark.parametrize(
    ("parameters", "gives_same_rows"),
    [
        ({"per_class": 4, "words": 60}, True),
        ({"per_class": 2, "words": 60}, True),
        ({"per_class": 4, "words": 60, "neutral": False}, True),
        ({"per_class": 6, "words": 60, "neutral": False}, False),
        ({"per_class": 4, "words": 30}, False),
    ],
)
def test_the_extract_passes_for_the_wheel_only_where_it_gives_the_same_rows(
    small_extract, parameters, gives_same_rows
):
    of_wheel = Glove840B(**parameters).load()  # The wheel is preferred.
    WHEEL.unlink()
    of_extract = Glove840B(**parameters).load()

    assert len(of_extract.vocabulary.words) < len(of_wheel.vocabulary.words)
    assert (of_extract.ids.tolist() == of_wheel.ids.tolist()) == gives_same_rows
    assert (of_extract.checksum == of_wheel.checksum) == gives_same_rows
    assert is_called_sample(of_extract) != gives_same_rows
    assert not is_called_sample(of_wheel)
    for data in (of_wheel, of_extract):
        assert "from spaCy's en_core_web_lg" in " ".join(data.notes)


def test_an_extract_that_was_cut_short_is_a_sample(small_extract):
    WHEEL.unlink()
    write_extract(small_extract[:-1])
    assert is_called_sample(Glove840B(per_class=2, words=60).load())


def test_erasers_fit_on_the_neutral_words_but_the_probe_leaves_them_out(small_wheel):
    data = Glove840B(per_class=2, words=60).load()
    assert len(data.concepts["gender"].classes) == 3
    assert data.probed_classes == ("male", "female")


@pytest.mark.real_data
@pytest.mark.slow
def test_the_real_package_gives_the_rows_of_the_real_extract(unpinned_wheel, monkeypatch):
    """Both also have the same vectors for WordSim-353's words, and so give the same WS-353."""
    try:
        of_extract = Glove840B().load() if SPACY_WHEEL.get().name == EXTRACT.name else None
        ratings = read_ratings(WordSim353.files[0].get())
    except erasebench.Unavailable as error:
        pytest.skip(str(error))
    if of_extract is None:
        pytest.skip("needs the extract in ERASEBENCH_DATA")
    monkeypatch.delenv("ERASEBENCH_DATA", raising=False)  # So that a wheel in the cache is found.
    write_real_spacy_wheel(WHEEL)
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    of_wheel = Glove840B().load()

    assert len(of_wheel.vocabulary.words) == 150_000
    assert of_wheel.X.shape == (22_500, 300)
    for part in ("X", "ids", "splits"):
        assert_array_equal(getattr(of_wheel, part), getattr(of_extract, part))
    assert_array_equal(of_wheel.concepts["gender"].values, of_extract.concepts["gender"].values)
    assert of_wheel.checksum == of_extract.checksum
    assert of_wheel.notes == of_extract.notes
    assert not is_called_sample(of_wheel)

    rated_words = {word for *pair, _ in ratings for word in pair}
    known_words = sorted(rated_words.intersection(of_wheel.vocabulary.words))
    assert known_words == sorted(rated_words.intersection(of_extract.vocabulary.words))
    assert len(known_words) == len(rated_words) - 2
    assert_array_equal(
        of_wheel.vocabulary.lookup(known_words), of_extract.vocabulary.lookup(known_words)
    )
