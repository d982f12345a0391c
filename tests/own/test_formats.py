"""Test that every file format gives the same rows, or a message that names the cause.

`read` loads a file, by default with gender as the concept, and returns the data and the notes that
the user would see. Setting BATCH_VALUES to 1 makes the readers use their smallest batches.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from safetensors.torch import save_file

from erasebench import InputError
from erasebench.formats.batch import ReadOptions
from erasebench.formats.own.vectors import read_vectors
from people import FEATURES, labels_of, matrix, people, read

# Made-up people, with an id, the features x0 to x5 and a gender.
TABLE = people(60)
X = matrix(TABLE)
WITH_LISTS = TABLE[["id", "gender"]].assign(embedding=X.tolist())
CLEAN_CSV = TABLE.to_csv(index=False)
GERMAN_CSV = TABLE.to_csv(index=False, sep=";", decimal=",")


def text_writer(content, encoding="utf-8"):
    """Return a function that writes this text to a path, with its line ends unchanged."""
    return lambda path: path.write_bytes(content.encode(encoding))


def write_workbook(path):
    """Write a workbook with TABLE on its second sheet, below a title and off the left edge."""
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"About": ["this file"]}).to_excel(writer, sheet_name="Read me")
        TABLE.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"]["A1"] = "Survey of 2024"


# By file name, a function that writes TABLE to a path in one of the ways that users' tools do.
WRITERS = {
    "tabs.tsv": lambda path: TABLE.to_csv(path, sep="\t"),
    "german.csv": text_writer(GERMAN_CSV),
    "hint.csv": text_writer(f"sep=;\n{GERMAN_CSV}"),
    "quoted commas.csv": lambda path: TABLE.to_csv(path, decimal=","),
    "bom.csv": text_writer(CLEAN_CSV.replace("\n", "\r\n"), "utf-8-sig"),
    "mac.csv": text_writer(CLEAN_CSV.replace("\n", "\r")),
    "unicode.txt": text_writer(CLEAN_CSV.replace(",", "\t"), "utf-16"),
    "unmarked.txt": text_writer(CLEAN_CSV.replace(",", "\t"), "utf-16-le"),
    "fenced.csv": text_writer(f"```csv\n{CLEAN_CSV}```\n"),
    "title.csv": text_writer(f"Survey, 2024,,,,,,\ngender\n\n{CLEAN_CSV}"),
    "blanks.csv": text_writer(CLEAN_CSV.replace("\n", "\n\n,,,\n")),
    "padded.csv": text_writer(CLEAN_CSV.replace(",", " , ").replace("\n", ",\n")),
    "footer.csv": text_writer(f"{CLEAN_CSV}Total,1,2,3,4,5,6,\nSource: a survey\n"),
    "shouting.csv": text_writer(CLEAN_CSV.replace("gender", "Gender ")),
    "minus.csv": text_writer(CLEAN_CSV.replace("-", "\N{MINUS SIGN}")),
    "r.csv": text_writer(CLEAN_CSV.removeprefix("id,")),
    "zipped.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN_CSV.encode())),
    "lists.csv": WITH_LISTS.to_csv,
    "numpy.csv": WITH_LISTS.assign(embedding=[list(row) for row in X]).to_csv,
    "tensors.csv": WITH_LISTS.assign(embedding=[f"tensor({row.tolist()})" for row in X]).to_csv,
    "columns.parquet": TABLE.astype({"gender": "category"}).to_parquet,
    "lists.parquet": WITH_LISTS.to_parquet,
    "columns.jsonl": text_writer(TABLE.to_json(orient="records", lines=True), "utf-8-sig"),
    "lists.jsonl": text_writer("\r\n\r\n".join(map(json.dumps, WITH_LISTS.to_dict("records")))),
    "indented.json": text_writer(
        WITH_LISTS.to_json(orient="records", indent=1, double_precision=15)
    ),
    "book.xlsx": write_workbook,
    "arrays.npz": lambda path: np.savez(path, X=X, gender=TABLE.gender.to_numpy(str), seed=1),
    "fortran.npz": lambda path: np.savez_compressed(
        path, X=np.asfortranarray(X.astype(">f8")), gender=TABLE.gender.to_numpy("S")
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("batch_values", [1, 10**6])
def test_every_way_of_saving_gives_the_same_rows(name, batch_values, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", batch_values)
    WRITERS[name](Path(name))
    loaded, _ = read(name)
    assert_array_equal(loaded.data.X, X, strict=True)
    assert labels_of(loaded) == TABLE.gender.tolist()


def test_safetensors_may_hold_bfloat16_and_a_vector_concept():
    vectors = torch.tensor(X).bfloat16().contiguous()
    save_file({"X": vectors, "ratings": torch.tensor(X[:, :2].copy())}, "v.safetensors")
    loaded, _ = read("v.safetensors", "ratings")
    assert_array_equal(loaded.data.X, vectors.float())
    assert_array_equal(loaded.concept.values, X[:, :2])


@pytest.mark.parametrize(
    "labels", ["with header.csv", "bare.txt", "bare.npy", "i.csv", "0.csv", "l.json"]
)
def test_a_matrix_takes_its_labels_in_order(labels):
    np.save("X.npy", X)
    TABLE[["gender"]].to_csv("with header.csv", index=False)
    TABLE[["gender"]].to_csv("bare.txt", index=False, header=False)
    TABLE[["gender"]].to_csv("i.csv")
    TABLE.gender.rename(None).to_csv("0.csv", index=False)
    Path("l.json").write_text(json.dumps(TABLE.gender.tolist()))
    np.save("bare.npy", TABLE.gender.to_numpy(str))

    loaded, _ = read("X.npy", labels=Path(labels))

    assert labels_of(loaded) == TABLE.gender.tolist()


@pytest.mark.parametrize("first_line", ["", "60 6\n"])
def test_word_vectors_take_their_labels_by_word(first_line):
    words = [",", '"', "new\xa0york", "1", "nan", *(f"w{row}" for row in range(55))]
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, X, strict=True))
    Path("words.txt").write_text(first_line + " \n".join(lines), encoding="utf-8")
    labels = pd.DataFrame({"term": words, "gender": TABLE.gender})
    labels[39::-1].to_csv("l.csv", index=False)  # The first 40 words only, in reverse order.

    loaded, notes = read("words.txt", labels=Path("l.csv"))
    assert_array_equal(loaded.data.X, X[:40])
    assert labels_of(loaded) == TABLE.gender[:40].tolist()
    assert "20 of 60 rows have no gender" in notes


def test_a_stated_width_shows_where_a_phrase_ends():
    phrases = ["apollo 11", "web 2.0", "new york", "1 2", "the"]
    lines = "".join(f"{phrase} {row}.5 -0.125\n" for row, phrase in enumerate(phrases))
    Path("phrases.vec").write_text(f"5 2\n{lines}")  # Five vectors, of width 2.
    vectors, _, other_columns = read_vectors(Path("phrases.vec"), ReadOptions())
    assert other_columns.column("word").to_pylist() == phrases
    assert vectors.tolist() == [[row + 0.5, -0.125] for row in range(5)]


@pytest.mark.parametrize(
    "content",
    [
        "a 1.5 2.5\nb 1.5 2.5\napollo 11 1.5 2.5\n",
        "2 2\na 1.5 2.5\nb 0.1234 1.5 2.5\n",
        "2 2\n\na 0.5 1.5 2.5\nb 0.5 1.5 2.5\n",
    ],
    ids=["no stated width", "a value too many", "a wrong width"],
)
def test_a_value_is_not_taken_for_part_of_a_word(content):
    Path("words.vec").write_text(content)
    with pytest.raises(InputError, match="line 3 does not hold a word and 2 numbers"):
        read_vectors(Path("words.vec"), ReadOptions())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("label", ["féminin", "Größe", "3 €", "José Muñoz"])
def test_a_label_keeps_its_letters_however_late_it_comes(encoding, label, monkeypatch):
    # With small blocks, the first label that is not ASCII comes long after the first block.
    monkeypatch.setattr("erasebench.text.decoding._BLOCK_BYTES", 256)
    labels = ["male"] * 55 + [label] * 5
    TABLE.assign(gender=labels).to_csv("late.csv", encoding=encoding)

    loaded, _ = read("late.csv")

    assert labels_of(loaded) == labels


def test_control_codes_do_not_make_a_file_binary():
    labels = ["\x1b[31mnée\x1b[0m", "male"] * 30
    TABLE.assign(gender=labels).to_csv("coloured.csv")

    loaded, _ = read("coloured.csv")

    assert labels_of(loaded) == labels


def test_a_list_of_labels_may_have_gaps_but_not_another_name():
    np.save("X.npy", X)
    Path("l.txt").write_text("\n".join(TABLE.gender.where(TABLE.index != 5, "")))
    loaded, _ = read("X.npy", labels=Path("l.txt"))
    assert_array_equal(loaded.data.X, np.delete(X, 5, axis=0))
    TABLE.gender.rename("sex").to_csv("l.txt", index=False)
    with pytest.raises(InputError, match=r"no column 'gender'.*: sex"):
        read("X.npy", labels=Path("l.txt"))


def test_labels_with_a_shuffled_index_are_not_paired_in_order():
    TABLE[FEATURES].to_csv("X.csv")
    TABLE[["gender"]].sample(frac=1, random_state=0).to_csv("labels.csv")
    with pytest.raises(InputError, match="another order"):
        read("X.csv", labels=Path("labels.csv"))


@pytest.mark.parametrize("key", ["id", "file"])
def test_labels_are_matched_by_a_shared_key(key):
    table = TABLE.assign(id="p" + TABLE.id).rename(columns={"id": key})
    table.drop(columns="gender").to_csv("X.csv", index=False)
    table[[key, "gender"]].sort_values(key).to_csv("labels.csv", index=False)

    loaded, _ = read("X.csv", labels=Path("labels.csv"))

    assert labels_of(loaded) == TABLE.gender.tolist()


def test_vectors_and_labels_of_different_lengths_are_refused_with_both_counts():
    np.save("X.npy", X)
    TABLE[["gender"]][:59].to_csv("labels.csv", index=False)
    with pytest.raises(InputError, match=r"60 rows.* 59"):
        read("X.npy", labels=Path("labels.csv"))

    np.savez("both.npz", X=X, gender=np.arange(59) % 2)
    with pytest.raises(InputError, match=r"60 rows.*59"):
        read("both.npz")


class PickleTrap:
    """An object that creates the file "unpickled" if it is ever unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_pickled_objects_are_refused_and_never_loaded():
    np.savez("trap.npz", X=X, gender=np.array([PickleTrap()] * 60))
    with pytest.raises(InputError, match="pickled"):
        read("trap.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["arrays.npz", "lists.parquet", "book.xlsx", "zipped.csv.gz"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_cut_short_is_named(name, share):
    WRITERS[name](Path(name))
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=name):
        read(name)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("nan", "line 5, column 'x2'"),
        ("inf", "line 5, column 'x2': 'inf' is no finite"),
        ("", "line 5, column 'x2': it is empty"),
        ("#DIV/0!", "line 5, column 'x2': '#DIV/0!'"),
        ("1,5", "line 5 has 9 values"),
        ('"1.5', "line 5: a quoted value does not end"),
    ],
)
def test_a_bad_field_is_refused_with_its_line(field, message):
    Path("bad.csv").write_text(CLEAN_CSV.replace(f",{TABLE.x2[3]},", f",{field},"))
    with pytest.raises(InputError, match=message):
        read("bad.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"gender": "F", "embedding": [1, 2]}', "record 61.*2 values.* 6"),
        ('{"gender": "F", "embedding": [1, 2, NaN, 4, 5, 6]}', "record 61.*item 2"),
        ('{"gender": "F"}', "record 61"),
        ('{"gender": "F", "embedding": [1,', "line 61 is not valid JSON"),
    ],
)
def test_a_bad_json_line_is_refused_with_its_number(line, message):
    Path("bad.jsonl").write_text(WITH_LISTS.to_json(orient="records", lines=True) + line)
    with pytest.raises(InputError, match=message):
        read("bad.jsonl")


@pytest.mark.parametrize(("separator", "field"), [(";", "1.234"), (";", "1,234"), ("\t", "1,234")])
def test_a_mark_that_may_be_for_decimals_or_thousands_must_be_named(separator, field):
    rows = [["a", "b", "gender"]]
    for row in range(8):
        rows.append([field, str(7 * row), "FM"[row % 2]])
    Path("either.csv").write_text("\n".join(map(separator.join, rows)))

    with pytest.raises(InputError, match=r"line 2, column 'a'.*--decimal"):
        read("either.csv")

    for mark in ".,":
        loaded, _ = read("either.csv", decimal=mark)
        expected = 1.234 if mark in field else 1234
        assert loaded.data.X[0, 0] == pytest.approx(expected)


def test_numbers_are_read_as_spreadsheets_show_them():
    fields = ["1.234,5", "1 234,5", "(2,5)", "15%", "3,5 €", "1,5E-3", "2.000", "4-"]
    lines = [f"{field};{'FM'[row % 2]}" for row, field in enumerate(fields)]
    Path("shown.csv").write_bytes("\n".join(["a;gender", *lines]).encode("cp1252"))
    loaded, notes = read("shown.csv")
    assert loaded.data.X[:, 0] == pytest.approx([1234.5, 1234.5, -2.5, 0.15, 3.5, 1.5e-3, 2000, -4])
    assert "cp1252" in notes


def test_an_encoding_can_be_named():
    frame = TABLE.assign(gender=TABLE.gender.map({"F": "女性", "M": "男性"}))
    frame.to_csv("japan.csv", encoding="shift_jis")

    loaded, _ = read("japan.csv", encoding="shift_jis")

    assert loaded.concept.classes == ("女性", "男性")
    with pytest.raises(InputError, match="--encoding"):
        read("japan.csv")


def test_a_misspelt_sheet_gets_the_nearest_name():
    write_workbook(Path("book.xlsx"))

    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read("book.xlsx", sheet="Dat")


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    openpyxl.Workbook().save("empty.xlsx")
    arguments = ["audit", "--data=empty.xlsx", "--concept=gender"]
    assert "is empty" in cli(*arguments, status=2).stderr

    monkeypatch.setitem(sys.modules, "openpyxl", None)  # This makes its import fail.
    assert 'pip install ".[xlsx]"' in cli(*arguments, status=2).stderr


def test_float32_is_not_used_where_it_would_round_a_column_away():
    TABLE.assign(x1=1e9 + TABLE.x1).to_csv("offset.csv")

    loaded, _ = read("offset.csv")

    x1 = loaded.data.X[:, FEATURES.index("x1")]
    assert x1 - 1e9 == pytest.approx(X[:, 1], abs=1e-4)
