"""The files of statistics packages: Stata and SAS through pandas, and Weka's ARFF through SciPy.

Their types are declared. A column that has declared categories becomes a dictionary column.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.errors import InputError, describe
from erasebench.formats.batch import Batch, Origin, ReadOptions, batch_rows
from erasebench.formats.other_formats import with_pyreadstat
from erasebench.text.decoding import encoding_of, open_text

# The width is not known before the first rows are read.
_ASSUMED_WIDTH = 200
_CATEGORIES = pa.dictionary(pa.int32(), pa.string())
_WITH_LIAC_ARFF = (
    "Convert it in Python, after `pip install liac-arff`: import arff, pandas; "
    "file = arff.load(open(path, encoding='utf-8')); "
    "pandas.DataFrame(file['data'], columns=[*dict(file['attributes'])]).to_parquet('out.parquet')"
)


def read_stata(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    with _failing_as(path, "a Stata file that pandas", with_pyreadstat("read_dta")):
        yield from _batches(_stata_frames(path), path)


def read_sas(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    rows, encoding = batch_rows(_ASSUMED_WIDTH), reading.encoding or "infer"
    with (
        _failing_as(path, "a SAS file that pandas", with_pyreadstat("read_sas7bdat")),
        pd.read_sas(path, format="sas7bdat", encoding=encoding, chunksize=rows) as frames,
    ):
        yield from _batches(frames, path)


def read_arff(path: Path, reading: ReadOptions) -> Iterator[Batch]:
    from scipy.io.arff import loadarff

    with (
        open_text(path, encoding_of(path, reading.encoding)) as stream,
        _failing_as(path, "an ARFF file that SciPy", _WITH_LIAC_ARFF),
    ):
        records, attributes = loadarff(stream)
        frame = pd.DataFrame(records)
        for name in attributes:
            kind, categories = attributes[name]
            if kind == "nominal":
                values = frame[name].str.decode("ascii")
                frame[name] = pd.Categorical(values.where(values != "?"), categories)
        # SciPy leaves the quotes around a name that needs none.
        yield from _batches([frame.rename(columns=lambda name: name.strip("'\""))], path)


def _stata_frames(path: Path) -> Iterator[pd.DataFrame]:
    """Yield the rows, with value labels in place of the codes that they name."""
    rows = batch_rows(_ASSUMED_WIDTH)
    with (
        pd.read_stata(path, chunksize=rows, convert_categoricals=False) as coded,
        pd.read_stata(path, chunksize=rows, order_categoricals=False) as labelled,
    ):
        categorical: list[str] | None = None
        for frame in coded:
            # pandas warns that the categories may differ between chunks, which does no harm here.
            with warnings.catch_warnings(action="ignore"):
                labels = next(labelled).select_dtypes("category")
            if categorical is None:
                categorical = [str(name) for name in labels if _is_mostly_labelled(labels[name])]
            for name in categorical:
                frame[name] = labels[name].map(_category, na_action="ignore").astype("category")
            yield frame


def _is_mostly_labelled(column: pd.Series) -> bool:
    """Tell categories from a quantity, such as an income whose only label is 'refused'."""
    values = column.dropna()
    return sum(isinstance(value, str) for value in values) >= len(values) / 2


def _category(label: str | float) -> str:
    return label if isinstance(label, str) else f"{label:.15g}"


def _batches(frames: Iterable[pd.DataFrame], path: Path) -> Iterator[Batch]:
    """Yield all with the types of the first, since pandas' types depend on what is missing."""
    origin, schema, count = Origin(str(path), "row", 0), None, 0
    for frame in frames:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        if schema is None:
            schema = pa.schema((field.name, _lasting_type(field.type)) for field in table.schema)
        yield Batch(table.cast(schema), count + np.arange(1, len(frame) + 1), origin)
        count += len(frame)
    if schema is None:
        raise InputError(f"{path} has no rows. Give a file that has some.")


def _lasting_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _CATEGORIES
    return pa.string() if pa.types.is_null(kind) else kind


@contextmanager
def _failing_as(path: Path, what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The readers' errors have no common base.
        raise InputError(
            f"{path} is damaged, or is {what} cannot read ({describe(error)}). {advice}"
        ) from None
