"""The speaker in recordings of spoken digits."""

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
from erasebench_plugins.raw_files import damaged_file_error
from erasebench_plugins.types import Array

_REPOSITORY = "https://github.com/Jakobovski/free-spoken-digit-dataset"
#: Matches a recording at any depth of the archive, and captures its name: DIGIT_SPEAKER_INDEX.
_RECORDING_PATH = re.compile(r"(?:.*/)?recordings/(\d_[^_/]+_\d+)\.wav")
_READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_SAMPLE_RATE = 8000
_BANDS = 32
_SPANS = 6
# In samples: a window of 32 ms starts every 10 ms.
_WINDOW = 256
_HOP = 80
#: The mel scale is in proportion to log(1 + hertz / 700).
_MEL_CORNER_HERTZ = 700


class SpokenDigits(RecordDataset):
    """The Free Spoken Digit Dataset: six speakers say each digit 50 times.

    A vector is 32 log-mel bands, averaged over 6 equal spans of time. The task is the digit.
    """

    name = "spoken-digits"
    modality = "audio"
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

    def _read_records(self) -> Records:
        """Return a record for each recording in the archive, in the order of their names."""
        path = self.files[0].get()
        try:
            recordings = dict(sorted(_read_recordings(path)))
            vectors = []
            for content in recordings.values():
                sample_rate, samples = wavfile.read(io.BytesIO(content))
                vectors.append(log_mel(sample_rate, samples))
        except _READ_ERRORS as error:
            raise damaged_file_error(path, str(error)) from None
        if not recordings:
            raise damaged_file_error(path, "it has no recordings/DIGIT_SPEAKER_INDEX.wav")

        digits, speakers, _ = zip(*(name.split("_") for name in recordings), strict=True)
        return Records(
            inputs=np.array(vectors),
            originals=np.array(list(recordings.values()), object),
            concept=erasebench.Concept(speakers),
            task=erasebench.Concept(digits),
            ids=np.array(list(recordings)),
            full_size=3000,  # An archive with fewer recordings is noted as a sample.
        )


def _read_recordings(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the bytes of each recording in a zip or tar archive."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zip_archive:
            for member_name in zip_archive.namelist():
                match = _RECORDING_PATH.fullmatch(member_name)
                if match:
                    yield match[1], zip_archive.read(member_name)
        return

    with tarfile.open(path) as tar_archive:
        for member in tar_archive:
            match = _RECORDING_PATH.fullmatch(member.name)
            if not match:
                continue
            stream = tar_archive.extractfile(member)
            if stream is not None:  # A folder has no content.
                yield match[1], stream.read()


def log_mel(sample_rate: int, samples: Array) -> Array:
    """Return a recording's vector: its mean log power in 32 mel bands, for each of 6 time spans.

    `samples` are 16-bit integers. A recording that is too short is padded with silence.
    """
    if sample_rate != _SAMPLE_RATE or samples.ndim != 1:
        raise ValueError("a recording is not 8 kHz mono")
    min_samples = _WINDOW + _SPANS * _HOP
    signal = np.pad(samples / 2**15, (0, max(min_samples - len(samples), 0)))
    hertz, _, spectra = stft(
        signal, sample_rate, nperseg=_WINDOW, noverlap=_WINDOW - _HOP, boundary=None
    )

    # Each band's filter is a triangle over three edges, which are evenly spaced on the mel scale.
    highest_mel = np.log1p(sample_rate / 2 / _MEL_CORNER_HERTZ)
    edges = _MEL_CORNER_HERTZ * np.expm1(np.linspace(0, highest_mel, _BANDS + 2))
    filters = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(_BANDS)]
    log_power = np.log(filters @ np.square(np.abs(spectra)) + 1e-10)
    spans = np.array_split(log_power, _SPANS, axis=1)
    return np.concatenate([span.mean(axis=1) for span in spans], dtype=np.float32)
