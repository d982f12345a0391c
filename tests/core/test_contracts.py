"""What `Concept`, `Data` and the base class `Eraser` promise to users and to plugins' authors.

`blobs()` returns 400 made-up vectors and their classes, which are 0 and 1.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import erasebench
from erasebench import Concept, InputError
from toys import CENTRE, blobs


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["M", "F", "M"], ("F", "M")),
        ([True, False, True], (False, True)),
        (np.array([1, -1, 1]), (-1, 1)),
        ([2.0, 1.0, 2.0], (1, 2)),
        (pd.Series(["男", "女", "男"]), ("女", "男")),
        (pd.DataFrame({"a": ["None", "NA", "None"]}), ("NA", "None")),
    ],
)
def test_classes_keep_the_users_names(labels, classes):
    concept = Concept(labels)

    assert concept.kind == "categorical"
    assert concept.classes == classes
    assert_array_equal(concept.values, [1, 0, 1])  # Each row's index into the sorted classes.


def test_numbers_make_a_continuous_concept_and_rows_of_numbers_a_vector_concept():
    assert Concept([0.5, 1, 2]).kind == "continuous"
    assert Concept([[0, 1], [1, 0]]).kind == "vector"
    assert Concept([1, 2], kind="continuous").values.dtype == float


def test_many_distinct_integers_are_taken_as_continuous_with_a_warning():
    ages = np.arange(18, 90)
    with pytest.warns(UserWarning, match="taken as continuous"):
        assert Concept(ages).kind == "continuous"


def test_a_continuous_concept_refuses_text_and_infinity():
    with pytest.raises(InputError, match="holds text"):
        Concept(["a", "b"], kind="continuous")
    with pytest.raises(InputError, match="infinite at row 1"):
        Concept([0.5, np.inf])


@pytest.mark.parametrize(
    "labels", [["a", np.nan, "b"], [0.5, None, 2], [[1, 2], [3, np.nan], [5, 6]], [1, pd.NA, 0]]
)
def test_a_row_with_a_missing_label_is_marked_as_unknown(labels):
    assert_array_equal(Concept(labels).known, [True, False, True])


def test_the_example_plugin_takes_plain_labels_and_leaves_out_missing_ones():
    """`CENTRE` is the source of an eraser that makes the means of the classes equal."""
    plugin = {}
    exec(CENTRE, plugin)
    X, codes = blobs()
    known_codes = codes[10:]
    labels = [None] * 10 + ["FM"[code] for code in known_codes]

    with pytest.warns(UserWarning, match="10 rows have no concept"):
        Z = plugin["Centre"]().fit_transform(X, concept=labels)

    assert len(Z) == len(X)
    Z_known = Z[10:]
    assert_allclose(Z_known[known_codes == 0].mean(axis=0), Z_known[known_codes == 1].mean(axis=0))


class Spy(erasebench.Eraser):
    """An eraser that shows what it is given: it stores the task, and outputs the concept."""

    name = "spy"
    concept_kinds = ("categorical",)

    def fit(self, X, y=None, *, concept):
        self.y_ = y
        return self

    def transform(self, X, concept=None):
        return X if concept is None else concept.values[:, None]


def test_only_an_eraser_that_declares_it_gets_the_task():
    class Supervised(Spy):
        needs_task = True

    X, labels = blobs()
    assert Spy().fit(X, labels, concept=labels).y_ is None
    assert_array_equal(Supervised().fit(X, labels, concept=labels).y_, labels)
    with pytest.raises(InputError, match="Pass them as y"):
        Supervised().fit(X, concept=labels)


def test_an_oracle_gets_the_class_codes_of_its_fit_whatever_classes_a_batch_has():
    class Oracle(Spy):
        needs_concept = True

    oracle = Oracle()
    X = np.eye(3)

    assert_array_equal(oracle.fit_transform(X, concept=["b", "c", "a"]), [[1], [2], [0]])
    assert_array_equal(oracle.transform(X[:1], concept=["c"]), [[2]])
    with pytest.raises(InputError, match="'d' was not among"):
        oracle.transform(X[:1], concept=["d"])


def test_a_subclass_may_hand_other_vectors_to_its_parent():
    class Narrow(Spy):
        def fit(self, X, y=None, *, concept):
            return super().fit(X[:, :2], concept=concept)

        def transform(self, X):
            return super().transform(X[:, :2])

    X, labels = blobs()
    assert Narrow().fit_transform(X, concept=labels).shape == (len(X), 2)


def test_a_misspelt_eraser_or_parameter_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'kram'"):
        erasebench.eraser("krma")
    with pytest.raises(InputError, match="Did you mean 'epochs'"):
        erasebench.eraser("kram", epoch=3)


def test_a_wrong_value_given_to_set_params_is_refused():
    X, labels = blobs()
    with pytest.raises(InputError, match="rounds=0"):
        erasebench.eraser("inlp").set_params(rounds=0).fit(X, concept=labels)


def test_a_numpy_integer_is_accepted_as_an_integer_parameter():
    X, labels = blobs()

    inlp = erasebench.eraser("inlp", rounds=np.int64(2)).fit(X, concept=labels)

    assert inlp.basis_.shape[1] == 2  # Each round removes one direction.


def test_data_refuses_labels_of_another_length_and_unknown_splits():
    with pytest.raises(InputError, match="3 rows, but sex has 2"):
        erasebench.Data(np.eye(3), {"sex": [0, 1]})
    with pytest.raises(InputError, match="Unknown split 'dev'"):
        erasebench.Data(np.eye(3), {"sex": [0, 1, 0]}, splits=["train", "dev", "test"])


def test_an_eraser_matches_a_data_frames_columns_by_name_and_can_return_a_data_frame():
    X, labels = blobs(width=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(len(X)) + 7)
    eraser = erasebench.eraser("leace").fit(frame, concept=labels)

    reordered = frame[["c", "a", "b"]]
    assert_allclose(eraser.transform(reordered), eraser.transform(X))
    with pytest.raises(InputError, match=r"has \['c', 'd'\]"):
        eraser.transform(frame.rename(columns={"c": "d"}))

    erased = eraser.set_output(transform="pandas").fit_transform(frame, concept=labels)
    assert list(erased.columns) == ["leace0", "leace1", "leace2"]
    assert erased.index[0] == 7


def test_cross_validation_slices_a_concept_as_it_slices_plain_labels():
    X, labels = blobs()
    task = X[:, 0] > 1
    pipeline = make_pipeline(erasebench.eraser("leace"), LogisticRegression())

    def fold_scores(concept):
        params = {"leace__concept": concept}
        return cross_val_score(pipeline, X, task, params=params, error_score="raise")

    assert_array_equal(fold_scores(Concept(labels)), fold_scores(labels))
