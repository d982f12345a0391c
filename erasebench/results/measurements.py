"""Write and read what a study measured, as gzipped JSON.

A study is an experiment that `erasebench study` runs. Users keep these files to draw a study's plot
again, so the format has a version number.
"""

import gzip
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.results.protocols import with_protocol
from erasebench.results.versioned import parse

ENDING = ".json.gz"


class Measurements(BaseModel):
    """The raw numbers of one run of a study, from which its table and figure are made."""

    format: Literal[1] = 1
    #: The name of the study.
    study: str
    #: The parameters that the call gave, without the defaults.
    parameters: dict[str, Any]
    #: The number of the rules for splitting and auditing. It matters if the study ran a benchmark.
    protocol: int
    #: Package versions and hardware.
    environment: dict[str, Any]
    #: The measurements, each with its `seed`. A number that is not finite is stored as null.
    records: list[dict[str, str | int | float | None]]


def write_measurements(path: Path, measurements: Measurements) -> None:
    """Write the measurements. Equal ones give equal bytes."""
    with replacing(path) as stream:
        stream.write(gzip.compress(measurements.model_dump_json().encode(), mtime=0))


def read_measurements(path: Path) -> Measurements:
    """Read a file that `write_measurements` wrote, or raise `InputError` if it is anything else."""
    with suppress(OSError, EOFError, zlib.error):
        text = gzip.decompress(path.read_bytes())
        measurements = parse(Measurements, text, path, with_protocol)
        if measurements:
            return measurements
    raise InputError(
        f"{path} is damaged, or holds no measurements. Give the {ENDING} file that "
        "`erasebench study` wrote."
    )
