"""Read the files of statistics packages: Stata and SAS with pandas, and Weka's ARFF with SciPy.

These formats declare their types. A column of declared categories becomes an Arrow dictionary.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from erasebench.errors import InputError, describe
from erasebench.formats.batch import Batch, Origin, ReadOptions, rows_per_batch
from erasebench.formats.readers.unsupported_formats import pyreadstat_advice
from erasebench.text.decoding import encoding_of, open_text

# The size of a batch must be chosen before the number of columns is known.
_ASSUMED_WIDTH = 200
_CATEGORY_TYPE = pa.dictionary(pa.int32(), pa.string())
_ARFF_MISSING_VALUE = "?"
_LIAC_ARFF_ADVICE = (
    "Convert it in Python, after `pip install liac-arff`: import arff, pandas; "
    "file = arff.load(open(path, encoding='utf-8')); "
    "pandas.DataFrame(file['data'], columns=[*dict(file['attributes'])]).to_parquet('out.parquet')"
)


def read_stata(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of a Stata `.dta` file in batches."""
    with _explain_failure(path, "a Stata file", "pandas", pyreadstat_advice("read_dta")):
        yield from _frames_to_batches(_read_stata_frames(path), path)


def read_sas(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of a SAS `.sas7bdat` file in batches."""
    batch_size = rows_per_batch(_ASSUMED_WIDTH)
    encoding = options.encoding or "infer"
    with (
        _explain_failure(path, "a SAS file", "pandas", pyreadstat_advice("read_sas7bdat")),
        pd.read_sas(path, format="sas7bdat", encoding=encoding, chunksize=batch_size) as frames,
    ):
        yield from _frames_to_batches(frames, path)


def read_arff(path: Path, options: ReadOptions) -> Iterator[Batch]:
    """Yield all rows of an ARFF file as one batch. Its nominal attributes become categories."""
    from scipy.io.arff import loadarff

    with (
        open_text(path, encoding_of(path, options.encoding)) as stream,
        _explain_failure(path, "an ARFF file", "SciPy", _LIAC_ARFF_ADVICE),
    ):
        records, attributes = loadarff(stream)
        frame = pd.DataFrame(records)
        for name in attributes:
            attribute_type, categories = attributes[name]
            if attribute_type == "nominal":
                values = frame[name].str.decode("ascii")
                known_values = values.where(values != _ARFF_MISSING_VALUE)
                frame[name] = pd.Categorical(known_values, categories)
        # SciPy leaves the quotes around a name that needs none.
        frame = frame.rename(columns=lambda name: name.strip("'\""))
        yield from _frames_to_batches([frame], path)


def _read_stata_frames(path: Path) -> Iterator[pd.DataFrame]:
    """Yield a Stata file's rows as data frames, with value labels in place of their codes.

    The file is read twice side by side, with and without its value labels. The first rows decide
    which columns are categories, and the others keep their numbers.
    """
    batch_size = rows_per_batch(_ASSUMED_WIDTH)
    with (
        pd.read_stata(path, chunksize=batch_size, convert_categoricals=False) as coded_frames,
        pd.read_stata(path, chunksize=batch_size, order_categoricals=False) as labelled_frames,
    ):
        categorical: list[str] | None = None
        for frame in coded_frames:
            # pandas warns that the categories may differ between chunks, which does no harm here.
            with warnings.catch_warnings(action="ignore"):
                labels = next(labelled_frames).select_dtypes("category")
            if categorical is None:
                categorical = [str(name) for name in labels if _is_mostly_labelled(labels[name])]
            for name in categorical:
                frame[name] = labels[name].map(_as_category, na_action="ignore").astype("category")
            yield frame


def _is_mostly_labelled(column: pd.Series) -> bool:
    """Tell whether at least half of a column's values have a label, as categories do.

    A label is the text that Stata shows for a code. Here such values are strings, the rest numbers.
    A quantity may have a few labels too, such as an income whose only label is "refused".
    """
    values = column.dropna()
    return sum(isinstance(value, str) for value in values) >= len(values) / 2


def _as_category(value: str | float) -> str:
    """Return a value's label as it is, or a code that has no label as text."""
    return value if isinstance(value, str) else f"{value:.15g}"


def _frames_to_batches(frames: Iterable[pd.DataFrame], path: Path) -> Iterator[Batch]:
    """Yield each data frame as a batch with the types of the first.

    pandas' own types may differ from frame to frame, since they depend on what is missing.
    """
    origin = Origin(str(path), "row", n_rows=0)
    schema = None
    n_rows_read = 0
    for frame in frames:
        table = pa.Table.from_pandas(frame, preserve_index=False)
        if schema is None:
            schema = pa.schema((field.name, _common_type(field.type)) for field in table.schema)
        yield Batch(table.cast(schema), n_rows_read + np.arange(1, len(frame) + 1), origin)
        n_rows_read += len(frame)
    if schema is None:
        raise InputError(f"{path} has no rows. Give a file that has some.")


def _common_type(first_type: pa.DataType) -> pa.DataType:
    """Return a type that fits all batches of a column, given its type in the first batch."""
    if pa.types.is_dictionary(first_type):
        return _CATEGORY_TYPE
    if pa.types.is_null(first_type):
        return pa.string()
    return first_type


@contextmanager
def _explain_failure(path: Path, file_type: str, library: str, advice: str) -> Iterator[None]:
    """Turn any error of a library that reads the file into an InputError with this advice.

    `file_type` completes the sentence "The file is ...", as "a Stata file" does.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The libraries' errors have no common base.
        raise InputError(
            f"{path} is damaged, or is {file_type} that {library} cannot read "
            f"({describe(error)}). {advice}"
        ) from None
