"""Test that no data row is dropped, and that a line that may be a row or a remark is refused.

The refusals name the line. Lines are counted from 1 and the header is the first, so a line that is
inserted before the data row `index` has the number `index + 2`.
"""

import csv
from dataclasses import replace
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from erasebench import InputError
from erasebench.formats.batch import ReadOptions, concatenate_batches
from erasebench.formats.columns.values import column_as_text
from erasebench.formats.readers.dispatch import read_batches
from people import read

# A table whose first column is free text, so that any lone text may be a row.
HEADER = ["text", "gender", "task"]
POSTS = [[f"post number {row}", "FM"[row % 2], str(row % 3)] for row in range(20)]
ALL_AS_TEXT = ReadOptions(tuple(HEADER))

# A table whose first column holds ids, so that a lone text stands out.
MEASURES = [[f"p{row}", f"{3 * row}.5", f"{row * 7 % 5}.25", "FM"[row % 2]] for row in range(20)]
MEASURES_HEADER = ["id", "a", "b", "gender"]

in_each_format = pytest.mark.parametrize("ending", ["csv", "xlsx"])
at_start_middle_and_end = pytest.mark.parametrize(
    "index", [0, 10, 20], ids=["start", "middle", "end"]
)


def save_rows(rows, ending="csv"):
    """Save the rows, which may differ in length, as in.csv or in.xlsx. Return the path."""
    path = Path(f"in.{ending}")
    if ending == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(rows)
    return path


def read_column(path, name, options=ALL_AS_TEXT):
    """Read the whole file, and return the values of one column as text."""
    whole_file = concatenate_batches(list(read_batches(path, options)))
    return column_as_text(whole_file, name).to_pylist()


def save_measures_with_line(line, index, ending):
    """Save MEASURES with one more line before the data row `index`, and return the path."""
    return save_rows([MEASURES_HEADER, *MEASURES[:index], line, *MEASURES[index:]], ending)


@in_each_format
@at_start_middle_and_end
@pytest.mark.parametrize("empty_fields", [[], ["", ""]])
@pytest.mark.parametrize("has_header", [True, False])
def test_a_row_that_has_only_its_text_is_kept(ending, index, empty_fields, has_header):
    lone_texts = ["# blessed again", "Source: my mother", "Total", "no label here", "hello"]
    lone_rows = [[text, *empty_fields] for text in lone_texts]
    rows = [*POSTS[:index], *lone_rows, *POSTS[index:]]
    path = save_rows([HEADER, *rows] if has_header else rows, ending)
    as_in_fit = replace(ALL_AS_TEXT, names=() if has_header else tuple(HEADER))
    as_in_apply = replace(as_in_fit, from_other_file=not has_header)

    for options in (as_in_fit, as_in_apply):
        assert read_column(path, "text", options) == [row[0] for row in rows]


@pytest.mark.parametrize("start", ["", "# "])
def test_apply_writes_the_rows_that_have_only_a_text(cli, fast, text_model, start):
    rows = [[f"{row % 10} {row // 10}", "FM"[row % 2], row % 3 % 2] for row in range(20)]
    unlabelled_rows = [[f"{start}7 {row}", "", ""] for row in range(5)]
    save_rows([HEADER, *rows, *unlabelled_rows])
    roles = ["--concept=gender", "--task=task", "--text=text", f"--encoder={text_model}"]
    cli("fit", "--data=in.csv", *roles, fast, "--eraser=leace", "--out=model")
    cli("apply", "model", "--data=in.csv", "--out=out.csv")
    assert len(pd.read_csv("out.csv")) == 25


def test_a_text_among_texts_that_look_like_ids_is_kept():
    rows = [[f"post{row}", "F", "1"] for row in range(5)]
    assert read_column(save_rows([HEADER, *rows, ["# so it goes"]]), "text")[-1] == "# so it goes"


@in_each_format
@at_start_middle_and_end
def test_a_comment_among_ids_is_left_out_with_a_warning(ending, index):
    path = save_measures_with_line(["# checked by Ann"], index, ending)

    with pytest.warns(UserWarning, match=f" {index + 2} left out"):
        assert read_column(path, "id") == [row[0] for row in MEASURES]


@in_each_format
@at_start_middle_and_end
def test_other_words_among_ids_are_refused(ending, index):
    path = save_measures_with_line(["not measured"], index, ending)

    with pytest.raises(InputError, match=f" {index + 2} may be a row or a note: 'not measured'"):
        read_column(path, "id")


@in_each_format
@at_start_middle_and_end
def test_a_row_that_has_only_its_id_is_named_for_its_missing_features(ending, index):
    path = save_measures_with_line(["p99"], index, ending)

    with pytest.raises(InputError, match=f" {index + 2}, column 'a': it is empty"):
        read(path)


@in_each_format
@pytest.mark.parametrize("first", ["gender", "name"])
def test_a_note_among_labels_or_names_is_refused(ending, first):
    rows = []
    for text, gender, _ in POSTS:
        first_field = gender if first == "gender" else "Ann Lee"
        rows.append([first_field, text, 1])
    path = save_rows([[first, "text", "task"], *rows, ["Source: a survey"]], ending)

    with pytest.raises(InputError, match=" 22 may be a row or a note"):
        read_column(path, "text")


@in_each_format
def test_a_last_line_that_may_be_a_rating_or_a_total_is_refused(ending):
    header = ["rating", *MEASURES_HEADER[1:]]
    rows = [["Good", *row[1:]] for row in MEASURES]
    average = ["Average", "1.5", "2.5", ""]

    path = save_rows([header, *rows, average], ending)
    with pytest.raises(InputError, match=" 22 may be a row or a total: 'Average"):
        read_column(path, "rating")

    # In the middle of the table, the same line can only be a row.
    path = save_rows([header, *rows[:5], average, *rows[5:]], ending)
    assert read_column(path, "rating") == ["Good"] * 5 + ["Average"] + ["Good"] * 15


@in_each_format
def test_a_row_above_the_header_is_not_taken_for_a_title(ending):
    with pytest.raises(InputError, match=" 1 stands above the header"):
        read_column(save_rows([*MEASURES[:2], MEASURES_HEADER, *MEASURES[2:]], ending), "id")


def test_a_title_above_numbers_without_a_header_is_skipped():
    path = save_rows([["Measures of 2024"], *(row[1:3] for row in MEASURES)])
    assert read_column(path, "0", ReadOptions()) == [row[1] for row in MEASURES]


def test_a_first_row_with_a_vector_is_not_taken_for_a_header():
    path = save_rows([f"p{row}", [0.5, 1.5, row + 0.5]] for row in range(5))
    options = ReadOptions(("v",), names=("id", "v"), from_other_file=True)
    assert len(read_column(path, "id", options)) == 5


def test_a_text_that_may_be_the_header_again_is_refused():
    with pytest.raises(InputError, match="line 3 may be a row or a repeat of the header"):
        read_column(save_rows([["text"], ["one"], ["text"], ["two"]]), "text")
    assert len(read_column(save_rows([HEADER, *POSTS, HEADER, *POSTS]), "text")) == 40


@pytest.mark.parametrize("between", ["y\u2028es\tM\t0", "yes\tM\t0\t\nno\tM"])
def test_stray_quotes_swallow_no_uneven_rows_of_tsv(between):
    path = Path("in.tsv")
    text = f'text\tgender\ttask\n"Well\tF\t1\n{between}\nsix foot 2"\tF\t0\n'
    path.write_text(text, encoding="utf-8")

    with pytest.raises(InputError, match="may be several rows"):
        read_column(path, "text")


def test_stray_quotes_swallow_no_rows_of_tsv():
    path = Path("in.tsv")
    path.write_text('text\tgender\ttask\n"Well\tF\t1\nyes\tM\t0\nsix foot 2"\tF\t0\n')
    with pytest.raises(InputError, match="lines 2 to 4 may be several rows"):
        read_column(path, "text")

    path.write_text('text\tgender\ttask\n"two\nlines"\tF\t1\nyes\tM\t0\n')
    assert read_column(path, "text") == ["two\nlines", "yes"]


def test_an_id_that_is_spelt_total_is_not_dropped():
    path = save_rows([MEASURES_HEADER, *MEASURES, ["total", "1.5", "2.25", ""]])
    with pytest.raises(InputError, match="line 22 may be a row or a total"):
        read(path)


@pytest.mark.parametrize(
    ("values", "total", "other_value"),
    [
        (["1,234.5", "2,000.5", "1,010.5"], "4,245.5", "7,777.5"),
        (["1.234,5", "2.000,5", "1.010,5"], "4.245,5", "7.777,5"),
        (["1,5", "2,5", "10"], "14", "7"),
        (["1", "nan", "10"], "11", "7"),
    ],
)
def test_a_total_among_ids_must_add_up_however_the_numbers_are_written(values, total, other_value):
    options = ReadOptions(wanted=("gender",))
    ids = ["p1", "p2", "p3"]
    rows = [["id", "a", "gender"], *zip(ids, values, "FMF", strict=True)]

    with pytest.warns(UserWarning, match="line 5 left out"):
        assert read_column(save_rows([*rows, ["total", total, ""]]), "id", options) == ids
    with pytest.raises(InputError, match="line 5 may be a row or a total"):
        read_column(save_rows([*rows, ["total", other_value, ""]]), "id", options)


def test_the_count_that_psql_prints_below_a_table_is_left_out():
    path = save_rows([MEASURES_HEADER, *MEASURES, ["(20 rows)"]])

    loaded, _ = read(path)

    assert len(loaded.data.X) == 20
