"""Every format gives the same rows, or a message that names the cause."""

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

TABLE = people(60)
X = matrix(TABLE)
LISTS = TABLE[["id", "gender"]].assign(embedding=X.tolist())
CLEAN = TABLE.to_csv(index=False)
GERMAN = TABLE.to_csv(index=False, sep=";", decimal=",")


def text(content, encoding="utf-8"):
    return lambda path: path.write_bytes(content.encode(encoding))


def workbook(path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"About": ["this file"]}).to_excel(writer, sheet_name="Read me")
        TABLE.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"]["A1"] = "Survey of 2024"


SAVED = {
    "tabs.tsv": lambda path: TABLE.to_csv(path, sep="\t"),
    "german.csv": text(GERMAN),
    "hint.csv": text(f"sep=;\n{GERMAN}"),
    "quoted commas.csv": lambda path: TABLE.to_csv(path, decimal=","),
    "bom.csv": text(CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
    "mac.csv": text(CLEAN.replace("\n", "\r")),
    "unicode.txt": text(CLEAN.replace(",", "\t"), "utf-16"),
    "unmarked.txt": text(CLEAN.replace(",", "\t"), "utf-16-le"),
    "fenced.csv": text(f"```csv\n{CLEAN}```\n"),
    "title.csv": text(f"Survey, 2024,,,,,,\ngender\n\n{CLEAN}"),
    "blanks.csv": text(CLEAN.replace("\n", "\n\n,,,\n")),
    "padded.csv": text(CLEAN.replace(",", " , ").replace("\n", ",\n")),
    "footer.csv": text(f"{CLEAN}Total,1,2,3,4,5,6,\nSource: a survey\n"),
    "shouting.csv": text(CLEAN.replace("gender", "Gender ")),
    "minus.csv": text(CLEAN.replace("-", "\N{MINUS SIGN}")),
    "r.csv": text(CLEAN.removeprefix("id,")),
    "zipped.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "lists.csv": LISTS.to_csv,
    "numpy.csv": LISTS.assign(embedding=[list(row) for row in X]).to_csv,
    "tensors.csv": LISTS.assign(embedding=[f"tensor({row.tolist()})" for row in X]).to_csv,
    "columns.parquet": TABLE.astype({"gender": "category"}).to_parquet,
    "lists.parquet": LISTS.to_parquet,
    "columns.jsonl": text(TABLE.to_json(orient="records", lines=True), "utf-8-sig"),
    "lists.jsonl": text("\r\n\r\n".join(map(json.dumps, LISTS.to_dict("records")))),
    "indented.json": text(LISTS.to_json(orient="records", indent=1, double_precision=15)),
    "book.xlsx": workbook,
    "arrays.npz": lambda path: np.savez(path, X=X, gender=TABLE.gender.to_numpy(str), seed=1),
    "fortran.npz": lambda path: np.savez_compressed(
        path, X=np.asfortranarray(X.astype(">f8")), gender=TABLE.gender.to_numpy("S")
    ),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("batch_values", [1, 10**6])
def test_it_gives_the_clean_files_rows(name, batch_values, monkeypatch):
    monkeypatch.setattr("erasebench.formats.batch.BATCH_VALUES", batch_values)
    SAVED[name](Path(name))
    own, _ = read(name)
    assert_array_equal(own.data.X, X, strict=True)
    assert labels_of(own) == TABLE.gender.tolist()


def test_safetensors_with_bfloat16_and_a_vector_concept():
    vectors = torch.tensor(X).bfloat16().contiguous()
    save_file({"X": vectors, "ratings": torch.tensor(X[:, :2].copy())}, "v.safetensors")
    own, _ = read("v.safetensors", "ratings")
    assert_array_equal(own.data.X, vectors.float())
    assert_array_equal(own.concept.values, X[:, :2])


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
    assert labels_of(read("X.npy", labels=Path(labels))[0]) == TABLE.gender.tolist()


@pytest.mark.parametrize("first_line", ["", "60 6\n"])
def test_word_vectors_take_their_labels_by_word(first_line):
    words = [",", '"', "new\xa0york", "1", "nan", *(f"w{row}" for row in range(55))]
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, X, strict=True))
    Path("words.txt").write_text(first_line + " \n".join(lines), encoding="utf-8")
    pd.DataFrame({"term": words, "gender": TABLE.gender})[39::-1].to_csv("l.csv", index=False)
    own, notes = read("words.txt", labels=Path("l.csv"))
    assert_array_equal(own.data.X, X[:40])
    assert labels_of(own) == TABLE.gender[:40].tolist()
    assert "20 of 60 rows have no gender" in notes


def test_a_stated_width_shows_where_a_phrase_ends():
    phrases = ["apollo 11", "web 2.0", "new york", "1 2", "the"]
    lines = "".join(f"{phrase} {row}.5 -0.125\n" for row, phrase in enumerate(phrases))
    Path("phrases.vec").write_text(f"5 2\n{lines}")
    vectors, _, rest = read_vectors(Path("phrases.vec"), ReadOptions())
    assert rest.column("word").to_pylist() == phrases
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
    monkeypatch.setattr("erasebench.text.decoding._BLOCK_BYTES", 256)
    labels = ["male"] * 55 + [label] * 5
    TABLE.assign(gender=labels).to_csv("late.csv", encoding=encoding)
    assert labels_of(read("late.csv")[0]) == labels


def test_control_codes_do_not_make_a_file_binary():
    labels = ["\x1b[31mnée\x1b[0m", "male"] * 30
    TABLE.assign(gender=labels).to_csv("coloured.csv")
    assert labels_of(read("coloured.csv")[0]) == labels


def test_a_list_of_labels_may_have_gaps_but_not_another_name():
    np.save("X.npy", X)
    Path("l.txt").write_text("\n".join(TABLE.gender.where(TABLE.index != 5, "")))
    assert_array_equal(read("X.npy", labels=Path("l.txt"))[0].data.X, np.delete(X, 5, axis=0))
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
    assert labels_of(read("X.csv", labels=Path("labels.csv"))[0]) == TABLE.gender.tolist()


def test_vectors_and_labels_of_different_lengths_give_both():
    np.save("X.npy", X)
    TABLE[["gender"]][:59].to_csv("labels.csv", index=False)
    with pytest.raises(InputError, match=r"60 rows.* 59"):
        read("X.npy", labels=Path("labels.csv"))
    np.savez("both.npz", X=X, gender=np.arange(59) % 2)
    with pytest.raises(InputError, match=r"60 rows.*59"):
        read("both.npz")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_pickled_objects_are_refused_and_never_loaded():
    np.savez("trap.npz", X=X, gender=np.array([Trap()] * 60))
    with pytest.raises(InputError, match="pickled"):
        read("trap.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["arrays.npz", "lists.parquet", "book.xlsx", "zipped.csv.gz"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_cut_short_is_named(name, share):
    SAVED[name](Path(name))
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=name):
        read(name)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("nan", "line 5, column 'x2'"),
        ("inf", "line 5, column 'x2': 'inf' is no finite"),
        ("", "line 5, column 'x2': it is empty"),
        ("#DIV/0!", "line 5, column 'x2': '#DIV/0!'"),
        ("1,5", "line 5 has 9 values"),
        ('"1.5', "line 5: a quoted value does not end"),
    ],
)
def test_a_bad_cell_is_refused_with_its_place(cell, message):
    Path("bad.csv").write_text(CLEAN.replace(f",{TABLE.x2[3]},", f",{cell},"))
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
def test_a_bad_json_line_is_refused_with_its_place(line, message):
    Path("bad.jsonl").write_text(LISTS.to_json(orient="records", lines=True) + line)
    with pytest.raises(InputError, match=message):
        read("bad.jsonl")


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.234"), (";", "1,234"), ("\t", "1,234")])
def test_a_number_that_may_be_either_asks(separator, cell):
    rows = [["a", "b", "gender"], *([cell, str(7 * row), "FM"[row % 2]] for row in range(8))]
    Path("either.csv").write_text("\n".join(map(separator.join, rows)))
    with pytest.raises(InputError, match=r"line 2, column 'a'.*--decimal"):
        read("either.csv")
    for mark in ".,":
        value = read("either.csv", decimal=mark)[0].data.X[0, 0]
        assert value == pytest.approx(1.234 if mark in cell else 1234)


def test_numbers_as_spreadsheets_show_them():
    cells = ["1.234,5", "1 234,5", "(2,5)", "15%", "3,5 €", "1,5E-3", "2.000", "4-"]
    lines = [f"{cell};{'FM'[row % 2]}" for row, cell in enumerate(cells)]
    Path("shown.csv").write_bytes("\n".join(["a;gender", *lines]).encode("cp1252"))
    own, notes = read("shown.csv")
    assert own.data.X[:, 0] == pytest.approx([1234.5, 1234.5, -2.5, 0.15, 3.5, 1.5e-3, 2000, -4])
    assert "cp1252" in notes


def test_another_encoding_and_another_sheet_can_be_named():
    frame = TABLE.assign(gender=TABLE.gender.map({"F": "女性", "M": "男性"}))
    frame.to_csv("japan.csv", encoding="shift_jis")
    assert read("japan.csv", encoding="shift_jis")[0].concept.classes == ("女性", "男性")
    with pytest.raises(InputError, match="--encoding"):
        read("japan.csv")
    workbook(Path("book.xlsx"))
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read("book.xlsx", sheet="Dat")


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    openpyxl.Workbook().save("empty.xlsx")
    arguments = ["audit", "--data=empty.xlsx", "--concept=gender"]
    assert "is empty" in cli(*arguments, status=2).stderr
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert 'pip install ".[xlsx]"' in cli(*arguments, status=2).stderr


def test_float32_is_not_used_where_it_would_round_a_column_away():
    TABLE.assign(x1=1e9 + TABLE.x1).to_csv("offset.csv")
    assert read("offset.csv")[0].data.X[:, FEATURES.index("x1")] - 1e9 == pytest.approx(
        X[:, 1], abs=1e-4
    )
