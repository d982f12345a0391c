"""Read any supported file, or a data frame, in batches, with the reader that its format needs."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from safetensors import SafetensorError

from erasebench.errors import InputError, describe
from erasebench.formats.batch import Batch, ReadOptions
from erasebench.formats.readers.anndata_files import ANNDATA_SUFFIX, read_anndata
from erasebench.formats.readers.array_files import read_npy, read_npz, read_safetensors
from erasebench.formats.readers.csv_files import read_csv
from erasebench.formats.readers.data_frames import read_frame
from erasebench.formats.readers.json_files import read_json
from erasebench.formats.readers.parquet_files import read_parquet
from erasebench.formats.readers.statistical_files import read_arff, read_sas, read_stata
from erasebench.formats.readers.unsupported_formats import SUPPORTED_FORMATS, refuse_unsupported
from erasebench.formats.readers.xlsx_files import read_xlsx
from erasebench.log import log
from erasebench.text.decoding import open_bytes

Reader = Callable[[Path, ReadOptions], Iterator[Batch]]

# What the readers' libraries raise for a file that is missing or damaged.
_READ_ERRORS = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    SafetensorError,
)
# The readers that use each option. An option has the same name as its flag.
_READERS_BY_OPTION: dict[str, list[Reader]] = {
    "sheet": [read_xlsx],
    "obsm": [read_anndata],
    "separator": [read_csv],
    "names": [read_csv, read_xlsx],
    "encoding": [read_csv, read_json, read_sas, read_arff],
    "decimal": [read_csv, read_json, read_xlsx, read_parquet],
}
# An ARFF file starts with comments and then `@relation`.
_ARFF_START = re.compile(rb"(\s*%.*\n)*\s*@relation\s", re.IGNORECASE)


def read_batches(source: Path | pd.DataFrame, options: ReadOptions) -> Iterator[Batch]:
    """Yield a file's rows in batches, and turn any failure to read it into an InputError.

    There is at least one batch, which is empty if the file has only a header.
    """
    if isinstance(source, pd.DataFrame):
        yield read_frame(source)
        return
    try:
        if source.exists() and not source.is_file():
            raise InputError(f"{source} is a folder or a pipe. Name a file of {SUPPORTED_FORMATS}.")
        reader = _choose_reader(source)
        _log_unused_options(source, reader, options)
        yield from reader(source, options)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{source} cannot be decoded ({describe(error)}). If it is text, name its encoding "
            f"with --encoding, or save it as UTF-8. Otherwise save it as {SUPPORTED_FORMATS}."
        ) from None
    except _READ_ERRORS as error:
        system_reason = getattr(error, "strerror", None)
        if system_reason:
            raise InputError(f"{source} cannot be read: {system_reason}. Check the path.") from None
        raise InputError(
            f"{source} is damaged, cut short, or not what its name says ({describe(error)}). "
            "Get or save it again."
        ) from None


def format_suffix(path: Path) -> str:
    """Return the ending that names a file's format, in lower case: ".csv" for `DATA.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _choose_reader(path: Path) -> Reader:
    """Return the reader for a file, by its name or its first bytes. The default is CSV."""
    suffix = format_suffix(path)
    with path.open("rb") as stream:
        raw_start = stream.read(8)
    with open_bytes(path) as stream:
        unpacked_start = stream.read(1000)
    refuse_unsupported(path, suffix, unpacked_start)
    if suffix == ".dta" or unpacked_start.startswith(b"<stata_dta>"):
        return read_stata
    if suffix == ".sas7bdat":
        return read_sas
    if suffix == ".arff" or _ARFF_START.match(unpacked_start):
        return read_arff
    if suffix == ANNDATA_SUFFIX:
        return read_anndata
    if suffix == ".npz":
        return read_npz
    if suffix == ".npy" or raw_start.startswith(b"\x93NUMPY"):
        return read_npy
    if suffix in (".xlsx", ".xlsm") or raw_start.startswith(b"PK\x03\x04"):
        return read_xlsx
    if suffix in (".parquet", ".pq") or raw_start.startswith(b"PAR1\x15"):
        return read_parquet
    if suffix == ".safetensors":
        return read_safetensors
    if suffix in (".jsonl", ".ndjson", ".json") or raw_start.startswith(b'{"'):
        return read_json
    return read_csv


def _log_unused_options(path: Path, reader: Reader, options: ReadOptions) -> None:
    """Tell the user of each flag that was given for this file, but that its reader ignores."""
    if options.from_other_file:
        return
    for option, readers in _READERS_BY_OPTION.items():
        if getattr(options, option) and reader not in readers:
            log.info(f"--{option} has no effect on {path}.")
