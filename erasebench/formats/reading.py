"""Read any supported file, or a data frame, in batches."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from safetensors import SafetensorError

from erasebench.errors import InputError, describe
from erasebench.formats import annotated
from erasebench.formats.array_files import read_npy, read_npz, read_safetensors
from erasebench.formats.batch import Batch, ReadOptions
from erasebench.formats.delimited import read_delimited
from erasebench.formats.frames import frame_batch
from erasebench.formats.json_lines import read_json_lines
from erasebench.formats.other_formats import FORMATS, refuse_other_formats
from erasebench.formats.parquet import read_parquet
from erasebench.formats.statistical import read_arff, read_sas, read_stata
from erasebench.formats.workbook import read_workbook
from erasebench.log import log
from erasebench.text.decoding import open_bytes

_DAMAGE = (ValueError, EOFError, SyntaxError, zipfile.BadZipFile, zlib.error, SafetensorError)
_ARFF = re.compile(rb"(\s*%.*\n)*\s*@relation\s", re.IGNORECASE)


def read_batches(source: Path | pd.DataFrame, reading: ReadOptions) -> Iterator[Batch]:
    """Yield at least one batch, which is empty if the file has only a header."""
    if isinstance(source, pd.DataFrame):
        yield frame_batch(source)
        return
    try:
        if source.exists() and not source.is_file():
            raise InputError(f"{source} is a folder or a pipe. Name a file of {FORMATS}.")
        reader = _reader(source)
        for flag, readers in _TAKEN_BY.items():
            if getattr(reading, flag) and reader not in readers and not reading.is_hint:
                log.info(f"--{flag} has no effect on {source}.")
        yield from reader(source, reading)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{source} cannot be decoded ({describe(error)}). If it is text, name its encoding "
            f"with --encoding, or save it as UTF-8. Otherwise save it as {FORMATS}."
        ) from None
    except (OSError, pa.ArrowException, *_DAMAGE) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{source} cannot be read: {reason}. Check the path.") from None
        raise InputError(
            f"{source} is damaged, cut short, or not what its name says ({describe(error)}). "
            "Get or save it again."
        ) from None


def _reader(path: Path) -> Callable[[Path, ReadOptions], Iterator[Batch]]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with path.open("rb") as stream:
        start = stream.read(8)
    with open_bytes(path) as stream:
        head = stream.read(1000)
    refuse_other_formats(path, suffix, head)
    if suffix == ".dta" or head.startswith(b"<stata_dta>"):
        return read_stata
    if suffix == ".sas7bdat":
        return read_sas
    if suffix == ".arff" or _ARFF.match(head):
        return read_arff
    if suffix == annotated.SUFFIX:
        return annotated.read_annotated
    if suffix == ".npz":
        return read_npz
    if suffix == ".npy" or start.startswith(b"\x93NUMPY"):
        return read_npy
    if suffix in (".xlsx", ".xlsm") or start.startswith(b"PK\x03\x04"):
        return read_workbook
    if suffix in (".parquet", ".pq") or start.startswith(b"PAR1\x15"):
        return read_parquet
    if suffix == ".safetensors":
        return read_safetensors
    is_json = suffix in (".jsonl", ".ndjson", ".json") or start.startswith(b'{"')
    return read_json_lines if is_json else read_delimited


_TAKEN_BY = {
    "sheet": [read_workbook],
    "obsm": [annotated.read_annotated],
    "separator": [read_delimited],
    "names": [read_delimited, read_workbook],
    "encoding": [read_delimited, read_json_lines, read_sas, read_arff],
    "decimal": [read_delimited, read_json_lines, read_workbook, read_parquet],
}
