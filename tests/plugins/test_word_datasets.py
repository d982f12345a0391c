import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import erasebench
from erasebench_plugins.datasets.glove import Glove, Glove50d, Glove840B, read_glove
from toys import TOY_PLUGIN, eraser_plugin, values

ODD_WORDS = ['"', "#", "nan", "a\N{NO-BREAK SPACE}b", "x\x85y", "café"]


def glove_text(width):
    """A stand-in in the published format. Gender is the first axis, and `w0` is the most male."""
    words = ["she", "he", *(f"w{i}" for i in range(40)), *ODD_WORDS]
    vectors = np.zeros((len(words), width))
    vectors[:, 0] = [0.01, -0.01, *np.linspace(-2, 2, 40), *[0.2] * len(ODD_WORDS)]
    vectors[:, 1] = 1
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True))
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.mark.parametrize("cls", [Glove, Glove50d])
def test_words_are_labelled_by_the_gender_direction(cls, monkeypatch):
    Path("data/glove").mkdir(parents=True)
    Path("data/glove", cls.member).write_bytes(glove_text(cls.width))
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    data = cls(per_class=2, neutral=True, words=48).load()
    gender = data.concepts["gender"]
    assert dict(zip(data.ids, np.array(gender.classes)[gender.values], strict=True)) == {
        **{"w0": "male", "w1": "male", "w38": "female", "w39": "female"},
        **{"she": "neutral", "he": "neutral"},
    }
    assert_allclose(data.X, data.vocabulary.lookup(data.ids))
    assert all(word in data.vocabulary for word in ODD_WORDS)
    assert cls(per_class=2, words=48).load().concepts["gender"].classes == ("female", "male")
    with pytest.raises(erasebench.InputError, match="24 at most"):
        cls(per_class=25, words=48).load()


def test_packing_line_ends_and_unread_words_change_nothing():
    text = glove_text(5)
    Path("plain.txt").write_bytes(text)
    Path("windows.txt").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    Path("longer.txt.gz").write_bytes(gzip.compress(text + b"more 1 2 3 4 5\n"))
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("other.txt", "")
        archive.writestr("vectors.txt", text)
    expected, checksum = read_glove(Path("plain.txt"), "vectors.txt", 48, 5)
    for name in ("windows.txt", "longer.txt.gz", "all.zip"):
        vocabulary, same = read_glove(Path(name), "vectors.txt", 48, 5)
        assert (vocabulary.words, same) == (expected.words, checksum)
        assert_allclose(vocabulary.vectors, expected.vectors)
    assert read_glove(Path("plain.txt"), "vectors.txt", 47, 5)[1] != checksum


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("short.txt", glove_text(5)[:200], "48 are needed"),
        ("narrow.txt", glove_text(4), "could not convert"),
        ("ragged.txt", glove_text(5).replace(b"w3 ", b"w3 1 "), "more than 5 numbers"),
        ("hole.txt", glove_text(5).replace(b" 1.0 ", b" nan ", 1), "nan"),
        ("cut.txt.gz", gzip.compress(glove_text(5))[:-60], "ended before"),
        ("page.zip", b"<html>", "not a zip file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(erasebench.Unavailable, match=f"{name} is damaged.*{cause}.*Replace it"):
        read_glove(Path(name), "vectors.txt", 48, 5)


def test_a_word_may_hold_spaces():
    Path("cased.txt").write_bytes(
        glove_text(5).replace(b"w3 ", b". . . ").replace(b"w4 ", b"at a@b ")
    )
    Path("plain.txt").write_bytes(glove_text(5))
    spaced, plain = (read_glove(Path(each), "", 48, 5)[0] for each in ("cased.txt", "plain.txt"))
    assert spaced.words[5:7] == (". . .", "at a@b")
    assert_allclose(spaced.vectors, plain.vectors)


def test_840b_prefers_the_whole_file_and_keeps_the_sample_apart(monkeypatch):
    Path("data/glove").mkdir(parents=True)
    monkeypatch.setenv("ERASEBENCH_DATA", "data")
    text = glove_text(300)
    short = b"".join(text.splitlines(keepends=True)[:40])
    Path("data/glove/glove.840B.300d.sample.txt.gz").write_bytes(gzip.compress(short))
    sample = Glove840B(per_class=2, words=48).load()
    Path("data/glove/glove.840B.300d.txt").write_bytes(text)
    whole = Glove840B(per_class=2, words=48).load()
    assert sample.checksum != whole.checksum
    assert ["SAMPLE: 40 words" in " ".join(e.notes) for e in (sample, whole)] == [True, False]
    assert len(whole.concepts["gender"].classes) == 3
    assert whole.probed_classes == ("male", "female")


def test_the_probe_can_leave_out_a_class_that_erasers_fit_on(toy_run, write):
    """The third class lies on top of the first, so only a probe of the others is always right."""
    third = TOY_PLUGIN.replace(
        '"right", "left")', '"right", np.where(X[:, 2] * 1e6 % 2 < 1, "left", "third"))'
    )
    write("spy.py", eraser_plugin("spy", fit="assert len(set(concept.values)) == 3"))
    flags = ["--dataset=blobs:rows=2000,shift=20", "--metric=probe-accuracy", "--plugin=spy.py"]
    found = []
    for probed in ((), ("left", "right")):
        write("toy.py", third.replace("task=", f"probed_classes={probed}, task="))
        toy_run(*flags, "--eraser=spy")
        found += {*values().values()}
    assert found == pytest.approx([0.75, 1], abs=0.05)
    with pytest.raises(erasebench.InputError, match="two or more of"):
        erasebench.Data(np.eye(2), {"a": ["x", "y"]}, probed_classes=["x", "z"])
