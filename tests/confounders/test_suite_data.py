"""The suite's datasets, and its reference numbers."""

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
from auditing import made, measure
from batches import tested
from erasebench_plugins.datasets.spoken_digits import SpokenDigits, log_mel
from golden.stand_ins import HashEncoder


def tone(hertz, seconds=0.3):
    return (9000 * np.sin(2 * np.pi * hertz * np.arange(8000 * seconds) / 8000)).astype("i2")


def recordings(folder):
    for digit, speaker in np.ndindex(2, 2):
        wavfile.write(stream := io.BytesIO(), 8000, tone(500 + 900 * digit + 70 * speaker))
        yield f"{folder}recordings/{digit}_{'ab'[speaker]}_0.wav", stream.getvalue()
    yield from (
        (f"{folder}{name}", b"no sound") for name in ("README.md", "recordings/._0_a_0.wav")
    )


def loaded(name, **parameters):
    try:
        return made("dataset", name, **parameters).load()
    except erasebench.Unavailable as error:
        pytest.skip(str(error))


def test_a_tone_is_loudest_in_its_mel_band_and_spans_follow_time():
    bands = log_mel(8000, np.r_[tone(1000), tone(3000)]).reshape(6, 32).argmax(axis=1)
    mel = 2595 * np.log10(1 + np.array([1000, 3000, 4000]) / 700)
    assert_array_equal(bands[[0, 5]], np.round(33 * mel[:2] / mel[2]) - 1)
    assert np.isfinite(log_mel(8000, tone(0, 0.001))).all()


def test_the_repositorys_archive_downloads_and_any_packing_gives_the_same(cli, server, monkeypatch):
    with tarfile.open(server.folder / "a.tar.gz", "w:gz") as archive:
        for name, content in recordings("dataset-26eb9aa/deeper/"):
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    [file] = SpokenDigits.files
    monkeypatch.setattr(SpokenDigits, "files", [replace(file, url=f"{server.url}/a.tar.gz")])
    cli("data", "fetch", "spoken-digits")
    first = SpokenDigits().load()
    assert first.ids.tolist() == ["0_a_0", "0_b_0", "1_a_0", "1_b_0"]
    assert "SAMPLE" in first.notes[0]

    Path("spoken-digits").mkdir()
    monkeypatch.setenv("ERASEBENCH_DATA", ".")
    with zipfile.ZipFile(path := Path(file.alternatives[1]), "w") as archive:
        for name, content in [*recordings("")][::-1]:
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
    data = loaded("translations")
    assert len(data.X) == 6 * 1997
    assert (data.task.values.reshape(6, -1) == np.arange(1997)).all()
    assert (data.groups.reshape(6, -1) == data.groups[:1997]).all()
    assert len({*data.groups}) == 123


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
    few = {"sentences": 800, "languages": ("eng", "deu", "fra", "rus")}
    data = loaded(name, **few if name.startswith("translations") else {})
    groups = np.arange(len(data.X)) if data.groups is None else data.groups
    names = np.random.default_rng(0).permutation(np.unique(groups))
    [concept], half = data.concepts.values(), np.isin(groups, names[::2])
    eraser = erasebench.eraser("leace").fit(data.X[half], concept=concept[half])
    for Z, expected in ((data.X, original), (eraser.transform(data.X), leace)):
        evaluation = tested(Z[~half], concept.values[~half], data.task.values[~half])
        found = [measure(each, evaluation).value for each in ("match", "mixing")]
        print(name, *(f"{each:.2f}" for each in found))
        assert found == pytest.approx(expected, abs=0.05)


@pytest.mark.real_data
def test_harmony_keeps_the_cell_types_and_both_tables_verify(cli):
    loaded("cell-lines")
    flags = ["--dataset=cell-lines", "--eraser=harmony", "--eraser=leace", "--layout=summary"]
    output = cli("run", "--suite=confounders", *flags, "--metric=match", "--metric=mixing").stdout
    assert output.count("Ranking by match x mixing on cell-lines") == 2
    assert "The task goes with batch" in output
    table = erasebench.leaderboard("erasebench-out").query("dataset == 'cell-lines'")
    assert table.set_index("eraser").score["harmony"] >= 0.85
    verdicts = erasebench.verify("erasebench-out")
    assert {*verdicts.verdict} == {"agree"}
    assert {*verdicts.dataset} == {"cell-lines", "cell-lines (unseen class)"}
