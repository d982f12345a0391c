"""Test that files from R, Stata, SAS, SPSS and Weka are read, or named for what they are.

`read` loads a file, with gender as the concept, and returns the data and the notes that the user
would see.
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from erasebench import InputError
from erasebench.formats.batch import ReadOptions, concatenate_batches
from erasebench.formats.own.vectors import read_vectors
from erasebench.formats.readers.dispatch import read_batches
from people import FEATURES, labels_of, matrix, people, read

# Made-up people, with the features x0 to x5 and a gender.
TABLE = people(120).drop(columns="id")
X = matrix(TABLE)


def read_whole_file(name):
    """Return all rows of the file as one batch, before any column is given a role."""
    return concatenate_batches(list(read_batches(Path(name), ReadOptions())))


def write_table(frame, sep=" ", **options):
    """Save r.txt as R's `write.table(frame, quote = FALSE)` does: row names have no heading."""
    numbered_from_one = frame.set_axis(frame.index + 1)
    numbered_from_one.to_csv("r.txt", index_label=False, sep=sep, **options)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"sep": "\t"}, {"index": False}])
@pytest.mark.parametrize("columns", [[*FEATURES, "gender"], ["gender", *FEATURES]])
def test_a_table_from_rs_write_table_is_read(columns, options):
    write_table(TABLE[columns], **options)
    loaded, _ = read("r.txt")
    assert_array_equal(loaded.data.X, X)
    assert labels_of(loaded) == TABLE.gender.tolist()


def test_a_table_from_r_is_read_without_the_concept():
    write_table(TABLE[FEATURES])
    vectors, names, _ = read_vectors(Path("r.txt"), ReadOptions())
    assert names == FEATURES
    assert_array_equal(vectors, X)


def test_a_table_from_r_is_read_with_an_empty_last_value():
    write_table(TABLE.assign(note=[""] + ["fine"] * 119), sep="\t")

    loaded, _ = read("r.txt")

    assert_array_equal(loaded.data.X, X)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_gives_value_labels_as_categories(version, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1)
    frame = TABLE.assign(
        gender=[1, 2] * 59 + [9, np.nan],
        income=[-9, *range(119)],
        visits=pd.array([1] * 119 + [None], "Int8"),
        zip="12345",
    )
    # Gender's code 9 has no label. Income has a label for one code only, and stays numeric.
    labels = {"gender": {1: "féminin", 2: "male"}, "income": {-9: "refused"}}
    frame.to_stata("in.dta", write_index=False, version=version, value_labels=labels)

    batch = read_whole_file("in.dta")
    assert pa.types.is_dictionary(batch.table["gender"].type)
    assert batch.table["gender"].to_pylist() == ["féminin", "male"] * 59 + ["9", None]
    assert batch.table["income"].to_pylist() == frame.income.tolist()
    assert batch.table["visits"].to_pylist() == [1] * 119 + [None]
    assert batch.table["zip"].to_pylist() == ["12345"] * 120
    assert not batch.origin.is_untyped
    assert_array_equal(np.column_stack([batch.table[name] for name in FEATURES]), TABLE[FEATURES])


def arff_text(gender_type="{0,1}"):
    """Return TABLE in Weka's ARFF format, with 0 and 1 as genders and none in the last row."""
    attributes = "".join(f"@attribute '{name}' numeric\n" for name in FEATURES)
    rows = TABLE.assign(gender=[*"01" * 59, "1", "?"]).to_csv(index=False, header=False)
    return f"% People\n@RELATION people\n{attributes}@attribute gender {gender_type}\n@data\n{rows}"


@pytest.mark.parametrize("name", ["in.arff", "in.arff.gz", "in.txt"])
def test_arff_gives_nominal_attributes_as_categories(name):
    content = arff_text().encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    gender = read_whole_file(name).table["gender"]
    assert pa.types.is_dictionary(gender.type)
    assert gender.to_pylist() == [*"01" * 59, "1", None]

    loaded, _ = read(name, features=tuple(FEATURES))
    assert_array_equal(loaded.data.X, X[:119])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.arff", arff_text("string").encode(), "ARFF file.*String attributes.*liac-arff"),
        ("in.dta", b"<stata_dta><header>", "Stata file.*read_dta"),
        ("in.sas7bdat", bytes(2000), "SAS file.*read_sas7bdat"),
        ("in.sav", b"$FL2@(#) IBM SPSS STATISTICS", "an SPSS file.*read_sav"),
        ("in.zsav", b"$FL3@(#) IBM SPSS STATISTICS", "an SPSS file.*read_sav"),
        ("in.por", b"ASCII SPSS PORT FILE", "portable SPSS file.*read_por"),
        ("in.XPT", b"HEADER RECORD*******LIBRARY HEADER", "SAS transport file.*read_xport"),
        ("in.rds", gzip.compress(b"X\n"), "R's own data file.*write.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("in.") else "",
)
def test_what_is_not_read_is_named_with_a_way_to_convert_it(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(name)
