"""What the columns of a user's file are taken for, and what the user is told."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from erasebench import InputError
from erasebench.protocol.split import split_rows
from people import FEATURES, audited, labels_of, matrix, read


def saved(frame):
    frame.to_csv("t.csv", index=False)
    return "t.csv"


@pytest.mark.parametrize(
    "names", [("F", "M"), ("false", "true"), (-1, 1), (1, 2), ("женщина", "男"), ("NA", "None")]
)
def test_labels_are_classes_under_the_users_names(table, names):
    table["gender"] = table.gender.map(dict(zip("FM", names, strict=True)))
    own, notes = read(saved(table))
    assert labels_of(own) == table.gender.tolist()
    assert f"is categorical: {names[0]} (" in notes
    assert ("'NA' is a class" in notes) == (names[0] == "NA")


def test_spellings_of_one_class_are_merged_with_a_note(table):
    table["gender"] = table.gender.map({"F": "Female", "M": "male"})
    table.loc[table.index[table.gender == "Female"][:2], "gender"] = ["female", " FEMALE "]
    own, notes = read(saved(table))
    assert own.concept.classes == ("Female", "male")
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
    with pytest.raises(InputError, match=message):
        read(saved(table.sample(2000, replace=True, random_state=0).assign(gender=labels)))


def test_many_whole_numbers_are_continuous_unless_stated(table):
    table["age"] = 18 + np.arange(400) % 50
    own, notes = read(saved(table), "age")
    assert own.concept.kind == "continuous"
    assert "age is continuous" in notes
    assert len(read("t.csv", "age", kind="categorical")[0].concept.classes) == 50
    table["age"] = table.age.astype(object).where(table.index != 7, "NA")
    own, notes = read(saved(table), "age")
    assert len(own.data.X) == 399
    assert "1 values of 'NA'" in notes
    with pytest.raises(InputError, match="line 9, column 'age': '4O'"):
        read(saved(table.replace({"age": {"NA": "4O"}})), "age")


def test_several_columns_give_an_intersection_or_a_vector(table):
    table["old"] = (table.x1 > 0).astype(int)
    assert read(saved(table), "gender", "old")[0].concept.classes == (
        *("F & 0", "F & 1", "M & 0", "M & 1"),
    )
    own, _ = read("t.csv", "x1", "x2", ignore=("old",))
    assert (own.concept.dimensions, own.data.X.shape[1]) == (("x1", "x2"), 4)
    assert read("t.csv", "gender", "x2")[0].concept.dimensions == ("gender=M", "x2")


def test_ids_indexes_and_text_are_no_features(table):
    extra = {"userId": np.arange(400) // 3, "n": np.arange(400)[::-1], "bio": "a, b", "none": None}
    table.assign(**extra).to_csv("t.csv")
    own, notes = read("t.csv")
    assert_array_equal(own.data.X, matrix(table))
    assert "(an id or index): Unnamed: 0, id, userId, n." in notes
    assert "(text): bio." in notes


def test_a_misspelt_column_gets_the_nearest_and_the_list(table, cli):
    message = cli("audit", "--data=people.csv", "--concept=gendr", status=2).stderr
    assert f"Did you mean 'gender'? Its columns are: id, {', '.join(FEATURES)}, gender" in message


def test_a_sorted_file_is_shuffled_and_stratified_and_groups_stay_together(table):
    table = table.sort_values("gender").assign(home=np.arange(400) // 4)
    own, _ = read(saved(table), group="home")
    split = split_rows(own.data, own.concept, "any", 0)
    assert own.data.X.shape[1] == 6
    assert np.ptp([own.concept.values[rows].mean() for rows in split]) < 0.06
    assert not set(own.data.groups[split.train]) & set(own.data.groups[split.test])


def test_a_split_column_is_kept(table, cli, fast):
    table["part"] = np.repeat(["Train", "dev", "test"], [300, 40, 60])
    flags = ["--concept=gender", "--split=part", fast]
    assert audited(cli, "--data", saved(table), *flags)["rows"] == [300, 40, 60]
    table.loc[5, "part"] = "later"
    assert "line 7" in cli("audit", "--data", saved(table), *flags, status=2).stderr


def test_a_copy_of_the_concept_and_duplicated_rows_are_warned_of(table, cli, fast):
    flags = ["--data=people.csv", "--concept=gender", fast]
    assert "Warning" not in cli("audit", *flags).stderr
    table["is_male"] = 3 * (table.gender == "M")
    table["part"] = ["train", "holdout", "test", "train"] * 100
    table.loc[[2, 6, 10], [*FEATURES, "is_male", "gender"]] = table.loc[
        0, [*FEATURES, "is_male", "gender"]
    ].to_numpy()
    table.to_csv("people.csv")
    warnings = cli("audit", *flags, "--split=part").stderr
    assert "copy the concept: is_male." in warnings
    assert "3 of 100 test rows duplicate a training row" in warnings
