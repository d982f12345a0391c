"""Test the confounder suite's datasets, and its reference numbers on the real data."""

import io
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import wavfile

import erasebench
from auditing import make_built_in, measure
from batches import evaluation_on_all_rows
from erasebench_plugins.datasets.spoken_digits import SpokenDigits, log_mel
from golden.stand_ins import HashEncoder


def tone(hertz, seconds=0.3):
    """Return a sine tone as 16-bit samples, 8,000 a second."""
    return (9000 * np.sin(2 * np.pi * hertz * np.arange(8000 * seconds) / 8000)).astype(np.int16)


def recordings(folder):
    """Return the content of a small archive of spoken digits, by each file's path.

    Two speakers say two digits. Two further files are no recordings, and must be passed over.
    """
    files = {}
    for digit, speaker in np.ndindex(2, 2):
        stream = io.BytesIO()
        wavfile.write(stream, 8000, tone(500 + 900 * digit + 70 * speaker))
        files[f"{folder}recordings/{digit}_{'ab'[speaker]}_0.wav"] = stream.getvalue()
    files[f"{folder}README.md"] = b"no sound"
    files[f"{folder}recordings/._0_a_0.wav"] = b"no sound"
    return files


def load_or_skip(name, **parameters):
    """Load the built-in dataset, or skip the test if its files are not at hand."""
    try:
        return make_built_in("dataset", name, **parameters).load()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


def test_a_tone_is_loudest_in_its_mel_band_and_spans_follow_time():
    # The features are 32 mel bands for each of six spans of time.
    features = log_mel(8000, np.concatenate([tone(1000), tone(3000)]))
    loudest_bands = features.reshape(6, 32).argmax(axis=1)

    # The bands' centres divide the mel scale up to 4,000 Hz into 33 equal steps.
    mel = 2595 * np.log10(1 + np.array([1000, 3000, 4000]) / 700)
    expected_first_and_last = np.round(33 * mel[:2] / mel[2]) - 1
    assert_array_equal(loudest_bands[[0, 5]], expected_first_and_last)


def test_a_short_silence_has_finite_features():
    assert np.isfinite(log_mel(8000, tone(0, 0.001))).all()


def test_the_repositorys_archive_downloads_and_any_packing_gives_the_same(cli, server, monkeypatch):
    with tarfile.open(server.folder / "a.tar.gz", "w:gz") as archive:
        for name, content in recordings("dataset-26eb9aa/deeper/").items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    [file] = SpokenDigits.files
    monkeypatch.setattr(SpokenDigits, "files", [replace(file, url=f"{server.url}/a.tar.gz")])
    cli("data", "fetch", "spoken-digits")
    first = SpokenDigits().load()
    assert first.ids.tolist() == ["0_a_0", "0_b_0", "1_a_0", "1_b_0"]
    assert "SAMPLE" in first.notes[0]

    Path("spoken-digits").mkdir()
    monkeypatch.setenv("ERASEBENCH_DATA", ".")
    path = Path(file.alternatives[1])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in reversed(recordings("").items()):
            archive.writestr(name, content)
    second = SpokenDigits().load()
    assert_array_equal(first.X, second.X)
    assert first.checksum == second.checksum

    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(erasebench.Unavailable, match="is damaged"):
        SpokenDigits().load()


@pytest.mark.real_data
def test_a_sentences_translations_share_its_label_and_its_article(monkeypatch):
    monkeypatch.setattr(erasebench, "Encoder", HashEncoder)
    data = load_or_skip("translations")

    # There are six languages, and 1,997 sentences from 123 articles.
    assert len(data.X) == 6 * 1997
    assert (data.task.values.reshape(6, -1) == np.arange(1997)).all()
    assert (data.groups.reshape(6, -1) == data.groups[:1997]).all()
    assert len(set(data.groups)) == 123


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "original", "leace"),
    [
        ("cell-lines", (0.99, 0.18), (0.14, 0.65)),
        ("spoken-digits", (0.04, 0.05), (0.33, 0.30)),
        pytest.param("translations", (0.70, 0.50), (0.90, 0.94), marks=pytest.mark.slow),
        pytest.param("translations-aligned", (0.96, 1.00), (0.96, 1.00), marks=pytest.mark.slow),
    ],
)
def test_a_split_in_halves_gives_the_reference_numbers(name, original, leace):
    """`original` and `leace` are the expected (match, mixing) before and after erasing."""
    parameters = {}
    if name.startswith("translations"):
        parameters = {"sentences": 800, "languages": ("eng", "deu", "fra", "rus")}
    data = load_or_skip(name, **parameters)
    [concept] = data.concepts.values()
    groups = np.arange(len(data.X)) if data.groups is None else data.groups
    shuffled_groups = np.random.default_rng(0).permutation(np.unique(groups))
    is_train = np.isin(groups, shuffled_groups[::2])
    is_test = ~is_train

    eraser = erasebench.eraser("leace").fit(data.X[is_train], concept=concept[is_train])

    for Z, expected in ((data.X, original), (eraser.transform(data.X), leace)):
        evaluation = evaluation_on_all_rows(
            Z[is_test], concept.values[is_test], data.task.values[is_test]
        )
        scores = [measure(metric, evaluation).value for metric in ("match", "mixing")]
        print(name, *(f"{score:.2f}" for score in scores))
        assert scores == pytest.approx(expected, abs=0.05)


@pytest.mark.real_data
def test_harmony_keeps_the_cell_types_and_both_tables_verify(cli):
    load_or_skip("cell-lines")
    flags = ["--dataset=cell-lines", "--eraser=harmony", "--eraser=leace", "--layout=summary"]
    output = cli("run", "--suite=confounders", *flags, "--metric=match", "--metric=mixing").stdout
    assert output.count("Ranking by match x mixing on cell-lines") == 2
    assert "The task goes with batch" in output
    table = erasebench.leaderboard("erasebench-out").query("dataset == 'cell-lines'")
    assert table.set_index("eraser").score["harmony"] >= 0.85
    verdicts = erasebench.verify("erasebench-out")
    assert set(verdicts.verdict) == {"agree"}
    assert set(verdicts.dataset) == {"cell-lines", "cell-lines (unseen class)"}
