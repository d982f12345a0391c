"""Test what the columns of a user's file are taken for, and what the user is told.

The `table` fixture is 400 made-up people (id, x0 to x5, gender), also saved as people.csv.
`read` loads a file, by default with gender as the concept, and returns the data and the notes that
the user would see. `audit_as_json` returns the JSON of `erasebench audit`.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from erasebench import InputError
from erasebench.protocol.split import split_rows
from people import FEATURES, audit_as_json, labels_of, matrix, read


def save_csv(frame):
    """Save the frame as t.csv, and return that name."""
    frame.to_csv("t.csv", index=False)
    return "t.csv"


@pytest.mark.parametrize(
    "names", [("F", "M"), ("false", "true"), (-1, 1), (1, 2), ("женщина", "男"), ("NA", "None")]
)
def test_labels_are_classes_under_the_users_names(table, names):
    table["gender"] = table.gender.map({"F": names[0], "M": names[1]})

    loaded, notes = read(save_csv(table))

    assert labels_of(loaded) == table.gender.tolist()
    assert f"is categorical: {names[0]} (" in notes
    assert ("'NA' is a class" in notes) == (names[0] == "NA")


def test_spellings_of_one_class_are_merged_with_a_note(table):
    table["gender"] = table.gender.map({"F": "Female", "M": "male"})
    first_two_women = table.index[table.gender == "Female"][:2]
    table.loc[first_two_women, "gender"] = ["female", " FEMALE "]

    loaded, notes = read(save_csv(table))

    assert loaded.concept.classes == ("Female", "male")
    assert "'Female', 'FEMALE', 'female' are taken as one class" in notes


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["F"] * 2000, "only one class, 'F'"),
        (["F", "M"] * 999 + ["X"] * 2, r"too few rows: 'X' \(2\).*Merge"),
        ([f"c{row % 500}" for row in range(2000)], "500 classes, and the limit is 256"),
        ([None] * 2000, "No row has a value"),
    ],
)
def test_classes_that_cannot_work_say_what_to_do(table, labels, message):
    frame = table.sample(2000, replace=True, random_state=0).assign(gender=labels)

    with pytest.raises(InputError, match=message):
        read(save_csv(frame))


def test_many_whole_numbers_are_continuous_unless_stated(table):
    table["age"] = 18 + np.arange(400) % 50
    path = save_csv(table)

    loaded, notes = read(path, "age")
    assert loaded.concept.kind == "continuous"
    assert "age is continuous" in notes

    loaded, _ = read(path, "age", kind="categorical")
    assert len(loaded.concept.classes) == 50


def test_among_numeric_labels_na_is_missing_and_a_typo_is_refused(table):
    table["age"] = 18 + np.arange(400) % 50
    table["age"] = table.age.astype(object).where(table.index != 7, "NA")

    loaded, notes = read(save_csv(table), "age")
    assert len(loaded.data.X) == 399
    assert "1 values of 'NA'" in notes

    with_letter_o = table.replace({"age": {"NA": "4O"}})
    with pytest.raises(InputError, match="line 9, column 'age': '4O'"):
        read(save_csv(with_letter_o), "age")


def test_several_columns_give_an_intersection_or_a_vector(table):
    table["old"] = (table.x1 > 0).astype(int)
    path = save_csv(table)

    two_categories, _ = read(path, "gender", "old")
    assert two_categories.concept.classes == ("F & 0", "F & 1", "M & 0", "M & 1")

    two_numbers, _ = read(path, "x1", "x2", ignore=("old",))
    assert two_numbers.concept.dimensions == ("x1", "x2")
    assert two_numbers.data.X.shape[1] == 4

    category_and_number, _ = read(path, "gender", "x2")
    assert category_and_number.concept.dimensions == ("gender=M", "x2")


def test_ids_indexes_and_text_are_not_features(table):
    table = table.assign(userId=np.arange(400) // 3, n=np.arange(400)[::-1], bio="a, b", none=None)
    table.to_csv("t.csv")

    loaded, notes = read("t.csv")

    assert_array_equal(loaded.data.X, matrix(table))
    assert "(an id or index): Unnamed: 0, id, userId, n." in notes
    assert "(text): bio." in notes


def test_a_misspelt_column_gets_the_nearest_and_the_list(table, cli):
    message = cli("audit", "--data=people.csv", "--concept=gendr", status=2).stderr
    assert f"Did you mean 'gender'? Its columns are: id, {', '.join(FEATURES)}, gender" in message


def test_a_sorted_file_is_shuffled_and_stratified_and_groups_stay_together(table):
    table = table.sort_values("gender").assign(home=np.arange(400) // 4)

    loaded, _ = read(save_csv(table), group="home")
    split = split_rows(loaded.data, loaded.concept, "any", 0)

    assert loaded.data.X.shape[1] == 6
    share_of_men = [loaded.concept.values[rows].mean() for rows in split]
    assert np.ptp(share_of_men) < 0.06
    train_homes = set(loaded.data.groups[split.train])
    test_homes = set(loaded.data.groups[split.test])
    assert not train_homes & test_homes


def test_a_split_column_is_kept(table, cli, fast):
    table["part"] = np.repeat(["Train", "dev", "test"], [300, 40, 60])
    flags = ["--concept=gender", "--split=part", fast]
    assert audit_as_json(cli, "--data", save_csv(table), *flags)["rows"] == [300, 40, 60]

    table.loc[5, "part"] = "later"  # No split has this name.
    assert "line 7" in cli("audit", "--data", save_csv(table), *flags, status=2).stderr


def test_a_copy_of_the_concept_and_duplicated_rows_are_warned_of(table, cli, fast):
    flags = ["--data=people.csv", "--concept=gender", fast]
    assert "Warning" not in cli("audit", *flags).stderr

    table["is_male"] = 3 * (table.gender == "M")
    table["part"] = ["train", "holdout", "test", "train"] * 100
    # Three test rows become copies of row 0, which is a train row.
    columns = [*FEATURES, "is_male", "gender"]
    table.loc[[2, 6, 10], columns] = table.loc[0, columns].to_numpy()
    table.to_csv("people.csv")

    warnings = cli("audit", *flags, "--split=part").stderr

    assert "copy the concept: is_male." in warnings
    assert "3 of 100 test rows duplicate a train row" in warnings
