"""No data row is dropped. A line that may be a row or a remark is refused, and named."""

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

HEADER = ["text", "gender", "task"]
POSTS = [[f"post number {row}", "FM"[row % 2], str(row % 3)] for row in range(20)]
TEXT = ReadOptions(tuple(HEADER))
MEASURES = [[f"p{row}", f"{3 * row}.5", f"{row * 7 % 5}.25", "FM"[row % 2]] for row in range(20)]
MEASURED = ["id", "a", "b", "gender"]

in_each_format = pytest.mark.parametrize("ending", ["csv", "xlsx"])
at_each_place = pytest.mark.parametrize("place", [0, 10, 20], ids=["start", "middle", "end"])


def saved(rows, ending="csv"):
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


def column(path, name, reading=TEXT):
    return column_as_text(concatenate_batches([*read_batches(path, reading)]), name).to_pylist()


@in_each_format
@at_each_place
@pytest.mark.parametrize("empty_cells", [[], ["", ""]])
@pytest.mark.parametrize("has_header", [True, False])
def test_a_row_that_has_only_its_text_is_kept(ending, place, empty_cells, has_header):
    lone = ["# blessed again", "Source: my mother", "Total", "no label here", "hello"]
    rows = [*POSTS[:place], *([text, *empty_cells] for text in lone), *POSTS[place:]]
    path = saved([HEADER, *rows] if has_header else rows, ending)
    as_in_fit = replace(TEXT, names=() if has_header else tuple(HEADER))
    as_in_apply = replace(as_in_fit, from_other_file=not has_header)
    for reading in (as_in_fit, as_in_apply):
        assert column(path, "text", reading) == [row[0] for row in rows]


@pytest.mark.parametrize("start", ["", "# "])
def test_apply_writes_the_rows_that_have_only_a_text(cli, fast, text_model, start):
    rows = [[f"{row % 10} {row // 10}", "FM"[row % 2], row % 3 % 2] for row in range(20)]
    saved([HEADER, *rows, *([f"{start}7 {row}", "", ""] for row in range(5))])
    roles = ["--concept=gender", "--task=task", "--text=text", f"--encoder={text_model}"]
    cli("fit", "--data=in.csv", *roles, fast, "--eraser=leace", "--out=model")
    cli("apply", "model", "--data=in.csv", "--out=out.csv")
    assert len(pd.read_csv("out.csv")) == 25


def test_a_text_among_texts_that_look_like_ids_is_kept():
    rows = [[f"post{row}", "F", "1"] for row in range(5)]
    assert column(saved([HEADER, *rows, ["# so it goes"]]), "text")[-1] == "# so it goes"


@in_each_format
@at_each_place
def test_a_comment_among_ids_is_left_out_with_a_warning(ending, place):
    path = saved([MEASURED, *MEASURES[:place], ["# checked by Ann"], *MEASURES[place:]], ending)
    with pytest.warns(UserWarning, match=f" {place + 2} left out"):
        assert column(path, "id") == [row[0] for row in MEASURES]


@in_each_format
@at_each_place
def test_other_words_among_ids_are_refused(ending, place):
    path = saved([MEASURED, *MEASURES[:place], ["not measured"], *MEASURES[place:]], ending)
    with pytest.raises(InputError, match=f" {place + 2} may be a row or a note: 'not measured'"):
        column(path, "id")


@in_each_format
@at_each_place
def test_a_row_that_has_only_its_id_is_named_for_its_missing_features(ending, place):
    path = saved([MEASURED, *MEASURES[:place], ["p99"], *MEASURES[place:]], ending)
    with pytest.raises(InputError, match=f" {place + 2}, column 'a': it is empty"):
        read(path)


@in_each_format
@pytest.mark.parametrize("first", ["gender", "name"])
def test_a_note_among_labels_or_names_is_refused(ending, first):
    rows = [[{"gender": gender, "name": "Ann Lee"}[first], text, 1] for text, gender, _ in POSTS]
    path = saved([[first, "text", "task"], *rows, ["Source: a survey"]], ending)
    with pytest.raises(InputError, match=" 22 may be a row or a note"):
        column(path, "text")


@in_each_format
def test_a_last_line_that_may_be_a_rating_or_a_total_is_refused(ending):
    header = ["rating", *MEASURED[1:]]
    rows, average = [["Good", *row[1:]] for row in MEASURES], ["Average", "1.5", "2.5", ""]
    with pytest.raises(InputError, match=" 22 may be a row or a total: 'Average"):
        column(saved([header, *rows, average], ending), "rating")
    ratings = column(saved([header, *rows[:5], average, *rows[5:]], ending), "rating")
    assert ratings == ["Good"] * 5 + ["Average"] + ["Good"] * 15


@in_each_format
def test_a_row_above_the_header_is_no_title(ending):
    with pytest.raises(InputError, match=" 1 stands above the header"):
        column(saved([*MEASURES[:2], MEASURED, *MEASURES[2:]], ending), "id")


def test_a_title_above_numbers_without_a_header_is_skipped():
    path = saved([["Measures of 2024"], *(row[1:3] for row in MEASURES)])
    assert column(path, "0", ReadOptions()) == [row[1] for row in MEASURES]


def test_a_first_row_with_a_vector_is_no_header():
    path = saved([f"p{row}", [0.5, 1.5, row + 0.5]] for row in range(5))
    options = ReadOptions(("v",), names=("id", "v"), from_other_file=True)
    assert len(column(path, "id", options)) == 5


def test_a_text_that_may_be_the_header_again_is_refused():
    with pytest.raises(InputError, match="line 3 may be a row or a repeat of the header"):
        column(saved([["text"], ["one"], ["text"], ["two"]]), "text")
    assert len(column(saved([HEADER, *POSTS, HEADER, *POSTS]), "text")) == 40


def test_stray_quotes_swallow_no_rows_of_tsv():
    path = Path("in.tsv")
    path.write_text('text\tgender\ttask\n"Well\tF\t1\nyes\tM\t0\nsix foot 2"\tF\t0\n')
    with pytest.raises(InputError, match="lines 2 to 4 may be several rows"):
        column(path, "text")
    path.write_text('text\tgender\ttask\n"two\nlines"\tF\t1\nyes\tM\t0\n')
    assert column(path, "text") == ["two\nlines", "yes"]


def test_an_id_that_is_spelt_total_is_not_dropped():
    path = saved([MEASURED, *MEASURES, ["total", "1.5", "2.25", ""]])
    with pytest.raises(InputError, match="line 22 may be a row or a total"):
        read(path)


def test_psqls_count_of_rows_is_no_row():
    path = saved([MEASURED, *MEASURES, ["(20 rows)"]])
    assert len(read(path)[0].data.X) == 20
