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
    assert (concept.kind, concept.classes) == ("categorical", classes)
    assert_array_equal(concept.values, [1, 0, 1])


def test_numbers_are_continuous_or_vectors():
    assert Concept([0.5, 1, 2]).kind == "continuous"
    assert Concept([[0, 1], [1, 0]]).kind == "vector"
    assert Concept([1, 2], kind="continuous").values.dtype == float
    with pytest.warns(UserWarning, match="taken as continuous"):
        assert Concept(np.arange(18, 90)).kind == "continuous"
    with pytest.raises(InputError, match="holds text"):
        Concept(["a", "b"], kind="continuous")
    with pytest.raises(InputError, match="infinite at row 1"):
        Concept([0.5, np.inf])


@pytest.mark.parametrize(
    "labels", [["a", np.nan, "b"], [0.5, None, 2], [[1, 2], [3, np.nan], [5, 6]], [1, pd.NA, 0]]
)
def test_missing_labels(labels):
    assert_array_equal(Concept(labels).known, [True, False, True])


def test_the_example_plugin_takes_plain_labels_and_leaves_out_missing_ones():
    namespace = {}
    exec(CENTRE, namespace)
    X, codes = blobs()
    labels = [None] * 10 + ["FM"[code] for code in codes[10:]]
    with pytest.warns(UserWarning, match="10 rows have no concept"):
        Z = namespace["Centre"]().fit_transform(X, concept=labels)
    assert len(Z) == len(X)
    assert_allclose(Z[10:][codes[10:] == 0].mean(axis=0), Z[10:][codes[10:] == 1].mean(axis=0))


class Spy(erasebench.Eraser):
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


def test_an_oracle_gets_the_codes_of_its_fit_in_any_batch():
    class Oracle(Spy):
        needs_concept = True

    oracle, X = Oracle(), np.eye(3)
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


def test_parameters_are_checked_from_python_too():
    with pytest.raises(InputError, match="Did you mean 'kram'"):
        erasebench.eraser("krma")
    with pytest.raises(InputError, match="Did you mean 'epochs'"):
        erasebench.eraser("kram", epoch=3)
    X, labels = blobs()
    with pytest.raises(InputError, match="rounds=0"):
        erasebench.eraser("inlp").set_params(rounds=0).fit(X, concept=labels)
    assert erasebench.eraser("inlp", rounds=np.int64(2)).fit(X, concept=labels).basis_.shape[1] == 2


def test_data_checks_its_columns():
    with pytest.raises(InputError, match="3 rows, but sex has 2"):
        erasebench.Data(np.eye(3), {"sex": [0, 1]})
    with pytest.raises(InputError, match="Unknown split 'dev'"):
        erasebench.Data(np.eye(3), {"sex": [0, 1, 0]}, splits=["train", "dev", "test"])


def test_data_frames_are_matched_by_name_and_can_be_returned():
    X, labels = blobs(width=3)
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(len(X)) + 7)
    eraser = erasebench.eraser("leace").fit(frame, concept=labels)
    assert_allclose(eraser.transform(frame[list("cab")]), eraser.transform(X))
    with pytest.raises(InputError, match=r"has \['c', 'd'\]"):
        eraser.transform(frame.rename(columns={"c": "d"}))
    erased = eraser.set_output(transform="pandas").fit_transform(frame, concept=labels)
    assert (list(erased.columns), erased.index[0]) == (["leace0", "leace1", "leace2"], 7)


def test_a_concept_is_sliced_in_cross_validation():
    X, labels = blobs()
    pipeline = make_pipeline(erasebench.eraser("leace"), LogisticRegression())
    wrapped, plain = (
        cross_val_score(
            pipeline, X, X[:, 0] > 1, params={"leace__concept": each}, error_score="raise"
        )
        for each in (Concept(labels), labels)
    )
    assert_array_equal(wrapped, plain)
