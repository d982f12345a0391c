"""Files, several of them well known, that once gave a wrong result or a useless message."""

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
    """Fit on a file and apply to it. Returns what the two said."""

    def erase(name, *flags, out="out.csv", concept="gender"):
        fit = [
            "fit",
            f"--data={name}",
            f"--concept={concept}",
            "--eraser=leace",
            "--out=e.st",
            fast,
        ]
        said = cli(*fit, *flags).stderr
        return said + cli("apply", "e.st", f"--data={name}", f"--out={out}").stderr

    return erase


@pytest.fixture
def refusal(cli, fast):
    def refusal(name, *flags):
        return cli("audit", f"--data={name}", "--concept=gender", fast, *flags, status=2).stderr

    return refusal


@pytest.mark.parametrize("count", [1, 3, 100])
@pytest.mark.parametrize("word", ["Average", "Total"])
def test_a_rating_such_as_average_is_no_footer(erase, count, word):
    frame = people(300).drop(columns="id")
    frame.insert(0, "rating", ["Good"] * (300 - count) + [word] * count)
    frame.loc[301 - count :, "gender"] = None
    frame.to_csv("in.csv", index=False)
    erase("in.csv")
    assert len(pd.read_csv("out.csv")) == 300


def test_a_true_footer_is_left_out_with_a_warning(erase, table):
    Path("in.csv").write_text(Path("people.csv").read_text() + "Total,1,2,3,4,5,6,\n")
    assert "Warning: in.csv: line 402 left out" in erase("in.csv")


@pytest.mark.parametrize("separator", [", ", " "])
def test_a_table_without_a_header_asks_for_names_and_gets_none_back(erase, refusal, separator):
    rows = [(e.x0, "Private", e.x1, RATINGS[n % 3], e.gender) for n, e in people().iterrows()]
    Path("in.data").write_text("".join(f"{separator.join(map(str, row))} \n" for row in rows))
    assert all(each in refusal("in.data") for each in ("--names", "--no-header"))
    assert "has 5 columns" in refusal("in.data", "--names=a,gender")
    erase("in.data", "--names=a,work,b,rating,gender")
    named = Path("out.csv").read_text()
    assert len(named.splitlines()) == 400
    erase("in.data", "--no-header", concept="4")
    assert Path("out.csv").read_text() == named


def test_a_separator_can_be_named(erase, table, cli):
    table.to_csv("in.csv", index=False, sep=":")
    assert (
        "Features of in.csv: x0, x1"
        in cli("audit", "--data=in.csv", "--concept=gender", "--separator=:").stderr
    )


def test_a_second_column_of_a_name_is_renamed(erase, table):
    table.rename(columns={"x2": "x1"}).to_csv("in.csv", index=False)
    assert "A later one is called 'x1.1'" in erase("in.csv")
    assert [*pd.read_csv("out.csv")][1:4] == ["x0", "x1", "x1.1"]


def test_all_columns_with_gaps_are_named_at_once_and_a_pattern_ignores_them(erase, refusal, table):
    gaps = {f"police{n}": table.x1.astype(str).where(table.index != n, "?") for n in range(20)}
    table.assign(**gaps).to_csv("in.csv", index=False)
    message = refusal("in.csv")
    assert all(name in message for name in gaps)
    assert "Features of in.csv: x0, x1, x2, x3, x4, x5." in erase("in.csv", "--ignore=police*")


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl", "xlsx", "npz"])
def test_identifiers_survive(erase, table, ending):
    zips = [f"{(row * 37) % 20_000:05d}" for row in range(400)]
    tweets = [str(1_234_567_890_123_456_789 + 7 * row**2) for row in range(400)]
    table.assign(zip=zips, tweet=tweets).to_csv("in.csv", index=False)
    erase("in.csv", out=f"out.{ending}")
    found = {
        "csv": lambda path: pd.read_csv(path, dtype=str),
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
        "xlsx": lambda path: pd.read_excel(path, dtype=str),
        "npz": lambda path: dict(np.load(path)),
    }[ending](Path(f"out.{ending}"))
    assert [[*map(str, found[name])] for name in ("zip", "tweet")] == [zips, tweets]


def test_features_can_be_named(erase, refusal, table):
    assert "Features of people.csv: x0, x2." in erase("people.csv", "--features=x[02]")
    assert pd.read_csv("out.csv").x1.equals(table.x1)
    assert "Did you mean 'x1'" in refusal("people.csv", "--features=x11")


@pytest.mark.parametrize("flag", ["--labels", "--erased"])
def test_a_shuffled_index_is_not_taken_for_row_order(refusal, table, flag):
    columns = ["gender"] if flag == "--labels" else FEATURES
    table[FEATURES + ["gender"] * (flag == "--erased")].to_csv("in.csv", index=False)
    table[columns].sample(frac=1, random_state=0).to_csv("second.csv")
    assert "has a shuffled index" in refusal("in.csv", f"{flag}=second.csv")


@pytest.mark.parametrize("joint", [" ", ", ", ";"])
def test_vectors_without_brackets_are_the_features(erase, table, joint):
    vectors = table[FEATURES].map("{:.4f}".format).apply(joint.join, axis=1)
    pd.DataFrame({"v": vectors, "age": table.x1, "gender": table.gender}).to_csv(
        "in.csv", index=False
    )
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
def test_a_packed_file_is_refused_as_it_passes_the_limit(refusal, table, monkeypatch, name):
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(name, index=False)
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", 1)
    monkeypatch.setattr("erasebench.formats.readers.csv_files.estimate_lines", lambda path: 1)
    for module in ("limits", "formats.own.vectors"):
        monkeypatch.setattr(f"erasebench.{module}.MOST_ROWS", 120)
    assert "about 150 rows" in refusal(name)


def test_nested_json_keeps_its_shape(erase, table):
    records = [
        {"who": {"gender": e.gender, "tags": ["a", {"b": 1}]}, "data": {"v": [e.x0, e.x1], "n": n}}
        | ({"rare": 1} if n == 3 else {})
        for n, e in table.iterrows()
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    erase("in.jsonl", out="out.jsonl", concept="who.gender")
    found = [*map(json.loads, Path("out.jsonl").read_text().splitlines())]
    before, after = ([each["data"].pop("v") for each in side] for side in (records, found))
    for record in records:
        del record["who"]["gender"]
    assert found == records
    assert np.allclose(erasebench.load("e.st").transform(before), after, atol=1e-5)


@pytest.mark.parametrize("seed", [3, 7])
def test_rounding_a_file_moves_no_figure_much(cli, seed):
    rng = np.random.default_rng(seed)
    frame = people(400, seed)
    frame[FEATURES] += rng.uniform(-5e-5, 5e-5, (400, 6))
    found = []
    for decimals in (9, 6, 5, 4):
        frame.round(decimals).to_csv("in.csv", index=False)
        cli("fit", "--data=in.csv", "--concept=gender", "--eraser=leace", "--out=e.st")
        audit = erasebench.load("e.st").audit_
        found.append([audit[each] for each in ("leakage", "retention", "score")])
    assert np.ptp(found, axis=0).max() <= 0.05
