"""Whatever the content and the way it is saved: the same values, or a clear refusal."""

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

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)
numbers = st.floats(-1e6, 1e6).map(lambda value: round(value, 5))
labels = st.text("ab é女,;\t\"'\n|=", min_size=1, max_size=6).map(lambda text: f"x{text}x")
records = st.lists(st.tuples(labels, numbers, numbers, numbers), min_size=2, max_size=12)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
HEADER = ["label", "a", "b", "c"]


def assert_reads(name, rows):
    reading = ReadOptions(("label",))
    X, features, rest = read_vectors(Path(name), reading, ["label"])
    assert features == HEADER[1:]
    assert_allclose(X, np.array([row[1:] for row in rows]), rtol=1e-6)
    assert column_as_text(rest, "label").to_pylist() == [row[0] for row in rows]


@seeded
@given(records, st.sampled_from(",;\t"), st.sampled_from(".,"), encodings, line_ends, st.data())
def test_csv(rows, separator, decimal, encoding, line_end, data):
    lines = [[row[0], *(f"{each:.5f}".replace(".", decimal) for each in row[1:])] for row in rows]
    lines.insert(data.draw(st.integers(0, len(lines))), data.draw(st.sampled_from([[], [""] * 4])))
    title = data.draw(st.sampled_from([[], [["A title, and more"]], [["Title", "", "", ""], []]]))
    content = io.StringIO()
    for line in [*title, HEADER, *lines]:
        csv.writer(content, delimiter=separator, lineterminator="\r\n").writerow(line)
    Path("t.csv").write_bytes(content.getvalue().replace("\r\n", line_end).encode(encoding))
    assert_reads("t.csv", rows)


@seeded
@given(records, encodings, line_ends, st.booleans(), st.booleans())
def test_json_lines(rows, encoding, line_end, ascii_only, as_text):
    written = [(row[0], *(map(str, row[1:]) if as_text else row[1:])) for row in rows]
    objects = [dict(zip(HEADER, row, strict=True)) for row in written]
    objects[-1] = dict(reversed(objects[-1].items()))
    lines = (json.dumps(each, ensure_ascii=ascii_only) for each in objects)
    Path("t.jsonl").write_bytes(line_end.join(lines).encode(encoding))
    assert_reads("t.jsonl", rows)


@settings(seeded, max_examples=25)
@given(records, st.integers(0, 3), st.integers(0, 2))
def test_xlsx(rows, above, left):
    book = openpyxl.Workbook()
    for line in [*[["A title"]] * above, *([None] * left + [*row] for row in [HEADER, *rows])]:
        book.active.append(line)
    book.save("t.xlsx")
    assert_reads("t.xlsx", rows)


@seeded
@given(encodings, line_ends, st.sampled_from([None, True, False]), st.integers(2, 6))
def test_suite_files(encoding, line_end, flow, indent):
    Path("s.yaml").write_text(TOY_SUITE)
    expected = read_suite(Path("s.yaml"))
    text = yaml.dump(yaml.safe_load(TOY_SUITE), default_flow_style=flow, indent=indent)
    Path("s.yaml").write_bytes(f"# Größe\n{text}".replace("\n", line_end).encode(encoding))
    assert read_suite(Path("s.yaml")) == expected


SMALL = people(12)
CONTENTS = {
    "t.csv": SMALL.to_csv(index=False).encode(),
    "t.jsonl": SMALL.to_json(orient="records", lines=True).encode(),
    "t.parquet": SMALL.to_parquet(),
    "t.txt": SMALL.iloc[:, :-1].to_csv(index=False, header=False, sep=" ").encode(),
    "t.yaml": TOY_SUITE.encode(),
}


@settings(seeded, max_examples=400)
@given(st.sampled_from(sorted(CONTENTS)), st.floats(0, 1), st.integers(0, 300), st.data())
def test_damage_never_crashes_a_reader(name, place, removed, data):
    content, start = CONTENTS[name], int(place * len(CONTENTS[name]))
    noise = data.draw(st.binary(max_size=4) | st.text('",;\n[]{}:\t -', max_size=4).map(str.encode))
    Path(name).write_bytes(content[:start] + noise + content[start + removed :])
    with suppress(InputError):
        if name == "t.yaml":
            assert read_suite(Path(name)).erasers
        else:
            assert np.isfinite(read(name)[0].data.X).all()
