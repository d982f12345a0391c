"""The speaker in recordings of spoken digits."""

import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.io import wavfile
from scipy.signal import stft

import erasebench
from erasebench_plugins.datasets.loading.records import RecordDataset, Records
from erasebench_plugins.raw_files import damaged
from erasebench_plugins.types import Array

_REPOSITORY = "https://github.com/Jakobovski/free-spoken-digit-dataset"
_RECORDING = re.compile(r"(?:.*/)?recordings/(\d_[^_/]+_\d+)\.wav")
_RATE, _BANDS, _SPANS = 8000, 32, 6
# 32 ms, every 10 ms.
_WINDOW, _HOP = 256, 80


class SpokenDigits(RecordDataset):
    """The Free Spoken Digit Dataset: six speakers say each digit 50 times.

    A vector is 32 log-mel bands, averaged over 6 equal spans of time. The task is the digit.
    """

    name = "spoken-digits"
    concepts: ClassVar = {"speaker": "categorical"}
    source = _REPOSITORY
    licence = "CC BY-SA 4.0"
    citation = "Zohar Jackson and others 2018. Free Spoken Digit Dataset. Zenodo."
    files = (
        erasebench.DataFile(
            path="spoken-digits/free-spoken-digit-dataset.tar.gz",
            url=f"{_REPOSITORY}/archive/26eb9aaf76e81b692f806f9140c2d2777410d7a1.tar.gz",
            sha256=None,  # GitHub packs it anew each time. The recordings are hashed instead.
            megabytes=17,
            alternatives=(
                "spoken-digits/recordings.tar.gz",
                "spoken-digits/free-spoken-digit-dataset.zip",
            ),
        ),
    )

    def _read(self) -> Records:
        path = self.files[0].get()
        try:
            recordings = dict(sorted(_recordings(path)))
            X = np.array([log_mel(*wavfile.read(io.BytesIO(e))) for e in recordings.values()])
        except (OSError, EOFError, ValueError, zlib.error, *_BAD_ARCHIVE) as error:
            raise damaged(path, str(error)) from None
        if not recordings:
            raise damaged(path, "it has no recordings/DIGIT_SPEAKER_INDEX.wav")
        digits, speakers, _ = zip(*(name.split("_") for name in recordings), strict=True)
        content = b"".join(name.encode() + each for name, each in recordings.items())
        return Records(
            X,
            erasebench.Concept(speakers),
            hashlib.sha256(content).hexdigest(),
            task=erasebench.Concept(digits),
            ids=np.array([*recordings]),
            whole=3000,
        )


_BAD_ARCHIVE = (tarfile.TarError, zipfile.BadZipFile)


def _recordings(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each one's name and content, at any depth of the archive."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for name in filter(None, map(_RECORDING.fullmatch, zipped.namelist())):
                yield name[1], zipped.read(name[0])
        return
    with tarfile.open(path) as archive:
        for member in archive:
            found = _RECORDING.fullmatch(member.name)
            if found and (stream := archive.extractfile(member)):
                yield found[1], stream.read()


def log_mel(rate: int, samples: Array) -> Array:
    if rate != _RATE or samples.ndim != 1:
        raise ValueError("a recording is not 8 kHz mono")
    shortest = _WINDOW + _SPANS * _HOP
    signal = np.pad(samples / 2**15, (0, max(shortest - len(samples), 0)))
    hertz, _, frames = stft(signal, rate, nperseg=_WINDOW, noverlap=_WINDOW - _HOP, boundary=None)
    # Triangles, evenly spaced on the mel scale.
    edges = 700 * np.expm1(np.linspace(0, np.log1p(rate / 2 / 700), _BANDS + 2))
    filters = [np.interp(hertz, edges[each : each + 3], [0, 1, 0]) for each in range(_BANDS)]
    bands = np.log(filters @ np.square(np.abs(frames)) + 1e-10)
    spans = np.array_split(bands, _SPANS, axis=1)
    return np.concatenate([span.mean(axis=1) for span in spans], dtype=np.float32)
