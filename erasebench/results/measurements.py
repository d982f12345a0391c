"""What a study measured, as gzipped JSON. Users keep these files, so this is a versioned format."""

import gzip
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.results.migrations import with_protocol
from erasebench.results.versioned import parse

ENDING = ".json.gz"


class Measurements(BaseModel):
    format: Literal[1] = 1
    study: str
    #: Those that the call gave.
    parameters: dict[str, Any]
    #: Of a grid's cells.
    protocol: int
    #: Package versions and hardware.
    environment: dict[str, Any]
    #: Each has a `seed`. A number that is not finite is stored as null.
    records: list[dict[str, str | int | float | None]]


def write_measurements(path: Path, measurements: Measurements) -> None:
    with replacing(path) as stream:
        stream.write(gzip.compress(measurements.model_dump_json().encode(), mtime=0))


def read_measurements(path: Path) -> Measurements:
    with suppress(OSError, EOFError, zlib.error):
        if found := parse(Measurements, gzip.decompress(path.read_bytes()), path, with_protocol):
            return found
    raise InputError(
        f"{path} is damaged, or holds no measurements. Give the {ENDING} file that "
        "`erasebench study` wrote."
    )
