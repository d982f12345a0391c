"""Test with generated files that readers give the saved values back, or refuse the file clearly."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from erasebench import InputError
from erasebench.formats.batch import ReadOptions
from erasebench.formats.columns.values import column_as_text
from erasebench.formats.own.vectors import read_vectors
from erasebench.planning.suite import read_suite
from people import people, read
from toys import TOY_SUITE

repeatable = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)

# Strategies from which Hypothesis draws the content of a file, and the way in which it is saved.
numbers = st.floats(-1e6, 1e6).map(lambda value: round(value, 5))
labels = st.text("ab é女,;\t\"'\n|=", min_size=1, max_size=6).map(lambda text: f"x{text}x")
records = st.lists(st.tuples(labels, numbers, numbers, numbers), min_size=2, max_size=12)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
HEADER = ["label", "a", "b", "c"]


def assert_file_holds(name, rows):
    """Assert that reading the file gives these rows, which are a label and three numbers each."""
    options = ReadOptions(("label",))
    X, features, other_columns = read_vectors(Path(name), options, ["label"])
    assert features == HEADER[1:]
    assert_allclose(X, np.array([row[1:] for row in rows]), rtol=1e-6)
    assert column_as_text(other_columns, "label").to_pylist() == [row[0] for row in rows]


@repeatable
@given(records, st.sampled_from(",;\t"), st.sampled_from(".,"), encodings, line_ends, st.data())
def test_csv_is_read_in_any_dialect_and_with_blank_lines_and_titles(
    rows, separator, decimal, encoding, line_end, data
):
    lines = []
    for label, *values in rows:
        fields = [f"{value:.5f}".replace(".", decimal) for value in values]
        lines.append([label, *fields])
    blank_index = data.draw(st.integers(0, len(lines)))
    blank_line = data.draw(st.sampled_from([[], [""] * 4]))
    lines.insert(blank_index, blank_line)
    title = data.draw(st.sampled_from([[], [["A title, and more"]], [["Title", "", "", ""], []]]))

    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, lineterminator="\r\n")
    writer.writerows([*title, HEADER, *lines])
    Path("t.csv").write_bytes(content.getvalue().replace("\r\n", line_end).encode(encoding))

    assert_file_holds("t.csv", rows)


@repeatable
@given(records, encodings, line_ends, st.booleans(), st.booleans())
def test_json_lines_are_read_in_any_encoding_and_order_of_keys(
    rows, encoding, line_end, ascii_only, as_text
):
    objects = []
    for label, *values in rows:
        if as_text:
            values = [str(value) for value in values]
        objects.append(dict(zip(HEADER, [label, *values], strict=True)))
    objects[-1] = dict(reversed(objects[-1].items()))
    lines = [json.dumps(record, ensure_ascii=ascii_only) for record in objects]
    Path("t.jsonl").write_bytes(line_end.join(lines).encode(encoding))

    assert_file_holds("t.jsonl", rows)


@settings(repeatable, max_examples=25)
@given(records, st.integers(0, 3), st.integers(0, 2))
def test_xlsx_is_read_wherever_the_table_starts(rows, n_titles, n_empty_columns):
    book = openpyxl.Workbook()
    for _ in range(n_titles):
        book.active.append(["A title"])
    for row in [HEADER, *rows]:
        book.active.append([None] * n_empty_columns + list(row))
    book.save("t.xlsx")

    assert_file_holds("t.xlsx", rows)


@repeatable
@given(encodings, line_ends, st.sampled_from([None, True, False]), st.integers(2, 6))
def test_a_suite_file_is_read_in_any_encoding_and_yaml_style(encoding, line_end, flow, indent):
    Path("s.yaml").write_text(TOY_SUITE)
    expected = read_suite(Path("s.yaml"))
    text = yaml.dump(yaml.safe_load(TOY_SUITE), default_flow_style=flow, indent=indent)
    Path("s.yaml").write_bytes(f"# Größe\n{text}".replace("\n", line_end).encode(encoding))
    assert read_suite(Path("s.yaml")) == expected


FEW_PEOPLE = people(12)
VALID_FILES = {
    "t.csv": FEW_PEOPLE.to_csv(index=False).encode(),
    "t.jsonl": FEW_PEOPLE.to_json(orient="records", lines=True).encode(),
    "t.parquet": FEW_PEOPLE.to_parquet(),
    "t.txt": FEW_PEOPLE.iloc[:, :-1].to_csv(index=False, header=False, sep=" ").encode(),
    "t.yaml": TOY_SUITE.encode(),
}


@settings(repeatable, max_examples=400)
@given(st.sampled_from(sorted(VALID_FILES)), st.floats(0, 1), st.integers(0, 300), st.data())
def test_damage_never_crashes_a_reader(name, position, n_removed, data):
    """Some bytes are replaced by noise. The reader may only succeed or raise an InputError."""
    content = VALID_FILES[name]
    start = int(position * len(content))
    punctuation = st.text('",;\n[]{}:\t -', max_size=4).map(str.encode)
    noise = data.draw(st.binary(max_size=4) | punctuation)
    Path(name).write_bytes(content[:start] + noise + content[start + n_removed :])

    with suppress(InputError):
        if name == "t.yaml":
            assert read_suite(Path(name)).erasers
        else:
            loaded, _ = read(name)
            assert np.isfinite(loaded.data.X).all()
