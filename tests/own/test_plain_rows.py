"""Arrow's reading of plain CSV rows, and the writing of CSV, agree with Python's `csv`."""

import csv
import io
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from erasebench.errors import InputError
from erasebench.formats.batch import ReadOptions
from erasebench.formats.readers import plain_rows, text_tables
from erasebench.formats.readers.dispatch import read_batches
from erasebench.formats.writers.table_files import write_csv

ROWS = [f"{row},{row / 7:.3f},w{row % 5}" for row in range(700)]
ODD_LINES = [
    "",
    ",,",
    "   ",
    "id,x,word",
    "\ufeffid,x,word",
    "\ufeff9,1.5,w",
    "# a note",
    "# a note,,",
    "Total,12.5,",
    "Total,12.5,w",
    "9, 1.5, w",
    '9,1.5, "w"',
    '9,1.5,"a, ""b"""',
    '9,1.5,"two\nlines"',
    '9,1.5,"a"b',
    '9,1.5,a"b',
    '9,1.5,"open',
    '9,"",NA',
    "9,1.5",
    "9,1.5,w,",
    "9,1.5,w,more",
    ",1.5,w",
    "9,,",
    "9,1.5,é\x00",
    "\x1a",
]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(text_tables, "rows_per_batch", lambda width: 200)


def outcome_of_reading(path):
    """Return a file's batches as lists, or else its error; and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            batches = list(read_batches(path, ReadOptions()))
            outcome = [(batch.table.to_pydict(), batch.row_numbers.tolist()) for batch in batches]
        except InputError as error:
            outcome = str(error)
    return outcome, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("odd_line", ODD_LINES)
@pytest.mark.parametrize(("separator", "line_end"), [(",", "\n"), ("\t", "\r\n"), (";", "\r")])
def test_an_odd_line_is_read_as_in_a_short_file(odd_line, separator, line_end, monkeypatch):
    path = Path("rows.csv")
    for position in (50, 400, 599, 700):
        lines = ["A title", "", "id,x,word", *ROWS[:position], odd_line, *ROWS[position:]]
        path.write_bytes(line_end.join([*lines, ""]).replace(",", separator).encode())

        outcome = outcome_of_reading(path)

        with monkeypatch.context() as patch:
            patch.setattr(plain_rows, "_FEWEST_LINES", np.inf)
            assert outcome == outcome_of_reading(path)


def test_plain_rows_with_quotes_and_gaps_never_need_the_careful_reader(write, monkeypatch):
    monkeypatch.delattr(text_tables.TextTable, "batches")
    lines = [f'{row},{"" if row % 3 else 1.5},"w, {row}"' for row in range(700)]

    batches = list(read_batches(write("rows.csv", "\n".join(["id,x,word", *lines])), ReadOptions()))

    assert [batch.n_rows for batch in batches] == [200, 200, 200, 100]
    assert batches[-1].table.to_pylist()[-1] == {"id": "699", "x": "1.5", "word": "w, 699"}
    assert batches[-1].row_numbers[-1] == 701


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_rows_between_two_stray_quotes_are_never_taken_for_one_value(write, separator):
    lines = ["id,x,word", *ROWS[:600], '600,1.5,"', *ROWS[:3], '604,1.5,5"', *ROWS[600:]]
    path = write("rows.csv", "\n".join(lines).replace(",", separator))

    error, _ = outcome_of_reading(path)

    assert "lines 602 to 606 may be several rows" in error


def test_prose_on_two_lines_is_one_value_even_if_each_line_has_a_comma(write):
    path = write("rows.csv", 'text,score\nplain,1\n"Hello, you\nand bye",2\n')

    [(columns, _)], _ = outcome_of_reading(path)

    assert columns["text"] == ["plain", "Hello, you\nand bye"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("names", [["text"], ["number"], ["text", "number", "a,b"]])
def test_written_fields_are_read_back_and_have_quotes_only_where_needed(separator, names):
    texts = ["plain", "", None, 'a "b"', "a,b", "a\tb", "two\nlines", " é "]
    columns = {"text": texts, "number": [None, *range(7)], "a,b": texts[::-1]}
    table = pa.table({name: columns[name] for name in names})
    expected = io.StringIO()
    rows = zip(*(columns[name] for name in names), strict=True)
    csv.writer(expected, delimiter=separator, lineterminator="\n").writerows([names, *rows])

    stream = io.BytesIO()
    write_csv(stream, iter([table[:3], table[3:3], table[3:]]), separator=separator, header=True)

    assert stream.getvalue().decode() == expected.getvalue()
