"""The GloVe datasets read the publisher's format, and label words by their gender direction."""

import codecs
import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import erasebench
from erasebench_plugins.datasets.glove import Glove, Glove50d, Glove840BCased, read_glove
from toys import TOY_PLUGIN, eraser_plugin, values

# A careless reader would take these for a quote, a comment, a missing value, a space or a line
# end, or would decode them wrongly.
ODD_WORDS = ['"', "#", "nan", "a\N{NO-BREAK SPACE}b", "x\x85y", "café"]


def glove_bytes(width):
    """Return a file in GloVe's format, with 48 words whose vectors have `width` numbers.

    Gender is the first axis. The word `w0` is the most male, and `w39` the most female.
    """
    words = ["she", "he", *(f"w{i}" for i in range(40)), *ODD_WORDS]
    vectors = np.zeros((len(words), width))
    vectors[:, 0] = [0.01, -0.01, *np.linspace(-2, 2, 40), *[0.2] * len(ODD_WORDS)]
    vectors[:, 1] = 1
    lines = []
    for word, vector in zip(words, vectors, strict=True):
        numbers = " ".join(map(str, vector))
        lines.append(f"{word} {numbers}\n")
    return "".join(lines).encode()


def read_small_file(name, member="vectors.txt", count=48):
    """Return the vocabulary of a file that holds `glove_bytes(5)`.

    `member` is the name of the text file within a zip archive.
    """
    return read_glove(Path(name), member, count, width=5)


@pytest.fixture
def glove_folder(monkeypatch):
    """Return an empty folder, in which the GloVe datasets look for their files."""
    folder = Path("data/glove")
    folder.mkdir(parents=True)
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    return folder


@pytest.mark.parametrize("dataset_class", [Glove, Glove50d, Glove840BCased])
def test_words_are_labelled_by_the_gender_direction(dataset_class, glove_folder):
    (glove_folder / dataset_class.member).write_bytes(glove_bytes(dataset_class.width))

    data = dataset_class(per_class=2, neutral=True, words=48).load()

    gender = data.concepts["gender"]
    labels = np.array(gender.classes)[gender.values]
    assert dict(zip(data.ids, labels, strict=True)) == {
        "w0": "male",
        "w1": "male",
        "w38": "female",
        "w39": "female",
        "she": "neutral",
        "he": "neutral",
    }
    assert_allclose(data.X, data.vocabulary.lookup(data.ids))
    assert all(word in data.vocabulary for word in ODD_WORDS)

    without_neutral = dataset_class(per_class=2, neutral=False, words=48).load()
    assert without_neutral.concepts["gender"].classes == ("female", "male")
    with pytest.raises(erasebench.InputError, match="24 at most"):
        dataset_class(per_class=25, neutral=False, words=48).load()


def test_packing_line_ends_and_unread_words_change_nothing():
    content = glove_bytes(5)
    Path("plain.txt").write_bytes(content)
    Path("windows.txt").write_bytes(codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n"))
    Path("longer.txt.gz").write_bytes(gzip.compress(content + b"more 1 2 3 4 5\n"))
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("other.txt", "")
        archive.writestr("vectors.txt", content)
    plain_vocabulary = read_small_file("plain.txt")

    for name in ("windows.txt", "longer.txt.gz", "all.zip"):
        vocabulary = read_small_file(name)
        assert vocabulary.words == plain_vocabulary.words
        assert_allclose(vocabulary.vectors, plain_vocabulary.vectors)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("short.txt", glove_bytes(5)[:200], "48 are needed"),
        ("narrow.txt", glove_bytes(4), "could not convert"),
        ("ragged.txt", glove_bytes(5).replace(b"w3 ", b"w3 1 "), "more than 5 numbers"),
        ("hole.txt", glove_bytes(5).replace(b" 1.0 ", b" nan ", 1), "nan"),
        ("cut.txt.gz", gzip.compress(glove_bytes(5))[:-60], "ended before"),
        ("page.zip", b"<html>", "not a zip file"),
    ],
    # The content is too long for the name of a case.
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(erasebench.Unavailable, match=f"{name} is damaged.*{cause}.*Replace it"):
        read_small_file(name)


def test_a_word_may_hold_spaces():
    content = glove_bytes(5)
    Path("plain.txt").write_bytes(content)
    Path("spaces.txt").write_bytes(content.replace(b"w3 ", b". . . ").replace(b"w4 ", b"at a@b "))

    plain = read_small_file("plain.txt", member="")
    with_spaces = read_small_file("spaces.txt", member="")

    assert with_spaces.words[5:7] == (". . .", "at a@b")
    assert_allclose(with_spaces.vectors, plain.vectors)


def test_the_probe_can_leave_out_a_class_that_erasers_fit_on(toy_run, write):
    """A random half of the class "left" is renamed "third", so no probe can tell those two apart.

    A probe of all three classes is then right on 75% of the rows, and one of "left" and "right"
    on all of them.
    """
    three_classes = TOY_PLUGIN.replace(
        '"right", "left")', '"right", np.where(X[:, 2] * 1e6 % 2 < 1, "left", "third"))'
    )
    write("spy.py", eraser_plugin("spy", fit="assert len(set(concept.values)) == 3"))
    flags = ["--dataset=blobs:rows=2000,shift=20", "--metric=probe-accuracy", "--plugin=spy.py"]

    accuracies = []
    for probed_classes in ((), ("left", "right")):
        write("toy.py", three_classes.replace("task=", f"probed_classes={probed_classes}, task="))
        toy_run(*flags, "--eraser=spy")
        # The spy changes no row, so it and the control have one accuracy.
        accuracies.extend(set(values().values()))

    assert accuracies == pytest.approx([0.75, 1], abs=0.05)


def test_probed_classes_must_be_classes_of_the_concept():
    with pytest.raises(erasebench.InputError, match="two or more of"):
        erasebench.Data(np.eye(2), {"a": ["x", "y"]}, probed_classes=["x", "z"])
