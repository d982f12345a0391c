"""What a study measured, as gzipped JSON. Users keep these files, so this is a versioned format."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from erasebench.errors import InputError, newer_format
from erasebench.files import replacing

FORMAT = 1
ENDING = ".json.gz"


class Measurements(BaseModel):
    format: Literal[1] = 1
    study: str
    #: Those that the call gave.
    parameters: dict[str, Any]
    #: Package versions and hardware.
    environment: dict[str, Any]
    #: Each has a `seed`. A number that is not finite is stored as null.
    records: list[dict[str, str | int | float | None]]

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.records)


def write_measurements(path: Path, measurements: Measurements) -> None:
    with replacing(path) as stream:
        stream.write(gzip.compress(measurements.model_dump_json().encode(), mtime=0))


def read_measurements(path: Path) -> Measurements:
    try:
        content = json.loads(gzip.decompress(path.read_bytes()))
        version = content["format"]
        if not (isinstance(version, int) and version > FORMAT):
            return Measurements.model_validate(content)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
        raise InputError(
            f"{path} is damaged, or holds no measurements. Give the {ENDING} file that "
            "`erasebench study` wrote."
        ) from None
    raise newer_format(path, version, FORMAT)
