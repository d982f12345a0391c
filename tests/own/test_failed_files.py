"""Test awkward files, several of them well known, that invite a wrong result or a useless message.

`people()` makes a table with an id, the features x0 to x5 and a gender. The `table` fixture is
400 such rows, also saved as people.csv. The `fast` fixture is the flag of a small suite.
"""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from people import FEATURES, people

RATINGS = ["Good", "Poor", "Average"]


@pytest.fixture
def erase(cli, fast):
    """Return a function that fits LEACE on a file, applies it, and returns the stderr of both."""

    def fit_and_apply(name, *flags, out="out.csv", concept="gender"):
        data_flags = [f"--data={name}", f"--concept={concept}"]
        fit_result = cli("fit", *data_flags, "--eraser=leace", "--out=e.st", fast, *flags)
        apply_result = cli("apply", "e.st", f"--data={name}", f"--out={out}")
        return fit_result.stderr + apply_result.stderr

    return fit_and_apply


@pytest.fixture
def refusal(cli, fast):
    """Return a function that audits a file, expects it to be refused, and returns the message."""

    def get_refusal(name, *flags):
        return cli("audit", f"--data={name}", "--concept=gender", fast, *flags, status=2).stderr

    return get_refusal


def read_json_lines(path):
    """Return the records of a JSON Lines file."""
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("count", [1, 3, 100])
@pytest.mark.parametrize("word", ["Average", "Total"])
def test_a_rating_such_as_average_is_not_taken_for_a_footer(erase, count, word):
    frame = people(300).drop(columns="id")
    frame.insert(0, "rating", ["Good"] * (300 - count) + [word] * count)
    # All but the first of the rows with that word also lack a gender, as a footer would.
    frame.loc[301 - count :, "gender"] = None
    frame.to_csv("in.csv", index=False)

    erase("in.csv")

    assert len(pd.read_csv("out.csv")) == 300


def test_a_true_footer_is_left_out_with_a_warning(erase, table):
    Path("in.csv").write_text(Path("people.csv").read_text() + "Total,1,2,3,4,5,6,\n")
    assert "Warning: in.csv: line 402 left out" in erase("in.csv")


@pytest.mark.parametrize("separator", [", ", " "])
def test_a_table_without_a_header_needs_names_and_is_written_without_one(erase, refusal, separator):
    lines = []
    for row, person in people().iterrows():
        fields = [person.x0, "Private", person.x1, RATINGS[row % 3], person.gender]
        lines.append(separator.join(map(str, fields)) + " \n")
    Path("in.data").write_text("".join(lines))

    message = refusal("in.data")
    assert "--names" in message
    assert "--no-header" in message
    assert "has 5 columns" in refusal("in.data", "--names=a,gender")

    erase("in.data", "--names=a,work,b,rating,gender")
    output_with_names = Path("out.csv").read_text()
    assert len(output_with_names.splitlines()) == 400

    erase("in.data", "--no-header", concept="4")
    assert Path("out.csv").read_text() == output_with_names


def test_a_separator_can_be_named(erase, table, cli):
    table.to_csv("in.csv", index=False, sep=":")

    result = cli("audit", "--data=in.csv", "--concept=gender", "--separator=:")

    assert "Features of in.csv: x0, x1" in result.stderr


def test_a_second_column_of_a_name_is_renamed(erase, table):
    table.rename(columns={"x2": "x1"}).to_csv("in.csv", index=False)
    assert "A later one is called 'x1.1'" in erase("in.csv")
    assert list(pd.read_csv("out.csv").columns)[1:4] == ["x0", "x1", "x1.1"]


def test_all_columns_with_gaps_are_named_at_once_and_a_pattern_ignores_them(erase, refusal, table):
    with_gaps = {}
    for row in range(20):
        with_gaps[f"police{row}"] = table.x1.astype(str).where(table.index != row, "?")
    table.assign(**with_gaps).to_csv("in.csv", index=False)

    message = refusal("in.csv")
    assert all(name in message for name in with_gaps)

    assert "Features of in.csv: x0, x1, x2, x3, x4, x5." in erase("in.csv", "--ignore=police*")


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl", "xlsx", "npz"])
def test_identifiers_keep_their_leading_zeros_and_all_their_digits(erase, table, ending):
    zip_codes = [f"{(row * 37) % 20_000:05d}" for row in range(400)]
    # A float64 cannot hold numbers of this many digits.
    tweet_ids = [str(1_234_567_890_123_456_789 + 7 * row**2) for row in range(400)]
    table.assign(zip=zip_codes, tweet=tweet_ids).to_csv("in.csv", index=False)
    readers = {
        "csv": lambda path: pd.read_csv(path, dtype=str),
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.DataFrame(read_json_lines(path)),
        "xlsx": lambda path: pd.read_excel(path, dtype=str),
        "npz": lambda path: dict(np.load(path)),
    }

    erase("in.csv", out=f"out.{ending}")

    erased = readers[ending](Path(f"out.{ending}"))
    assert [str(value) for value in erased["zip"]] == zip_codes
    assert [str(value) for value in erased["tweet"]] == tweet_ids


def test_features_can_be_named(erase, refusal, table):
    assert "Features of people.csv: x0, x2." in erase("people.csv", "--features=x[02]")
    assert pd.read_csv("out.csv").x1.equals(table.x1)
    assert "Did you mean 'x1'" in refusal("people.csv", "--features=x11")


@pytest.mark.parametrize("flag", ["--labels", "--erased"])
def test_a_shuffled_index_is_not_taken_for_row_order(refusal, table, flag):
    if flag == "--labels":
        first_file = table[FEATURES]
        second_file = table[["gender"]]
    else:
        first_file = table[[*FEATURES, "gender"]]
        second_file = table[FEATURES]
    first_file.to_csv("in.csv", index=False)
    second_file.sample(frac=1, random_state=0).to_csv("second.csv")

    assert "has a shuffled index" in refusal("in.csv", f"{flag}=second.csv")


@pytest.mark.parametrize("separator", [" ", ", ", ";"])
def test_vectors_without_brackets_are_the_features(erase, table, separator):
    vectors = table[FEATURES].map("{:.4f}".format).apply(separator.join, axis=1)
    frame = pd.DataFrame({"v": vectors, "age": table.x1, "gender": table.gender})
    frame.to_csv("in.csv", index=False)

    assert "Features of in.csv: v." in erase("in.csv")


def test_a_number_is_one_class_however_it_is_written(erase, table):
    table.assign(gender=np.resize(["1", "1.0", "unknown"], 400)).to_csv("in.csv", index=False)
    erase("in.csv")
    assert len(erasebench.load("e.st").concept_classes_) == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.csv.bz2", bz2.compress(b"a,b"), "compressed with bzip2"),
        ("in.csv.xz", lzma.compress(b"a,b"), "compressed with xz"),
        ("in.zip", b"PK\x03\x04", "zip archive"),
        ("in.w2v", b"1 2\nword " + bytes(8), "word2vec's binary format"),
        ("in.bin.gz", gzip.compress(b"1 2\nword " + bytes(8)), "word2vec's binary format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named_for_what_they_are(refusal, name, content, cause):
    Path(name).write_bytes(content)
    assert cause in refusal(name)


@pytest.mark.parametrize("name", ["in.csv.gz", "in.xlsx"])
def test_a_compressed_file_is_refused_as_soon_as_it_passes_the_row_limit(
    refusal, table, monkeypatch, name
):
    if name.endswith("xlsx"):
        table.to_excel(name, index=False)
    else:
        table.to_csv(name, index=False)
    # The size cannot be estimated ahead, so the limit must be noticed between small batches.
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1)
    monkeypatch.setattr("erasebench.formats.readers.csv_files.estimate_lines", lambda path: 1)
    for module in ("limits", "formats.own.vectors"):
        monkeypatch.setattr(f"erasebench.{module}.MOST_ROWS", 120)

    assert "about 150 rows" in refusal(name)  # Of the file's 400.


def test_nested_json_keeps_its_shape(erase, table):
    records = []
    for row, person in table.iterrows():
        who = {"gender": person.gender, "tags": ["a", {"b": 1}]}
        records.append({"who": who, "data": {"v": [person.x0, person.x1], "n": row}})
    records[3]["rare"] = 1
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))

    erase("in.jsonl", out="out.jsonl", concept="who.gender")

    # Apart from the vectors and the concept, the records are as they were.
    erased_records = read_json_lines(Path("out.jsonl"))
    vectors = [record["data"].pop("v") for record in records]
    erased_vectors = [record["data"].pop("v") for record in erased_records]
    for record in records:
        del record["who"]["gender"]
    assert erased_records == records
    assert np.allclose(erasebench.load("e.st").transform(vectors), erased_vectors, atol=1e-5)


@pytest.mark.parametrize("seed", [3, 7])
@pytest.mark.slow
def test_rounding_a_file_moves_no_figure_much(cli, seed):
    rng = np.random.default_rng(seed)
    frame = people(400, seed)
    frame[FEATURES] += rng.uniform(-5e-5, 5e-5, (400, 6))  # `people` has only four decimals.

    figures = []
    for decimals in (9, 6, 5, 4):
        frame.round(decimals).to_csv("in.csv", index=False)
        cli("fit", "--data=in.csv", "--concept=gender", "--eraser=leace", "--out=e.st")
        audit = erasebench.load("e.st").audit_
        figures.append([audit["leakage"], audit["retention"], audit["score"]])

    assert np.ptp(figures, axis=0).max() <= 0.05
