"""Test erasers with data frames, and in scikit-learn's pipelines and searches.

The `table` fixture is 400 made-up people, with an id, the features x0 to x5 and a gender.
"""

import pytest
import sklearn
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import erasebench
from manual import follow
from people import FEATURES, people


def test_the_concept_may_be_a_column_and_names_are_kept_on_request(table):
    frame = table.drop(columns="id")
    eraser = clone(erasebench.eraser("leace").set_output(transform="pandas", keep_names=True))
    plain = erasebench.eraser("leace").fit(frame[FEATURES], concept=frame.gender)

    erased = eraser.fit(frame, concept="gender").transform(frame)

    assert list(erased.columns) == list(plain.feature_names_in_) == FEATURES
    assert (erased.to_numpy() == plain.transform(frame[FEATURES])).all()
    assert erased.equals(eraser.transform(frame[FEATURES[::-1]]))
    assert list(eraser.feature_names_in_) == list(frame.columns)
    assert plain.get_feature_names_out()[0] == "leace0"

    eraser.save("e.st")
    assert (erasebench.load("e.st").transform(frame) == erased.to_numpy()).all()


def test_an_oracle_reads_the_concept_from_its_column(table):
    frame = table.drop(columns="id")

    oracle = erasebench.eraser("oracle-leace").fit(frame, concept="gender")

    assert oracle.transform(frame).shape == (400, 6)


def test_names_cannot_be_kept_by_an_eraser_that_gives_a_new_space(table):
    frame = table.drop(columns="id")
    kram = erasebench.eraser("kram", epochs=1).set_output(transform="pandas", keep_names=True)

    with pytest.raises(erasebench.InputError, match="gives a new space"):
        kram.fit_transform(frame, concept="gender")


def test_a_missing_concept_is_explained(table):
    pipeline = Pipeline([("erase", erasebench.eraser("leace")), ("model", LogisticRegression())])
    with pytest.raises(erasebench.InputError, match="STEP__concept=labels"):
        pipeline.fit(table[FEATURES], table.gender)
    with pytest.raises(erasebench.InputError, match="Did you mean 'gender'"):
        erasebench.eraser("leace").fit(table, concept="gendr")


def test_a_search_by_leakage_prefers_erasing_with_routed_labels(table):
    grid = {"tolerance": [5, 0.01]}  # The first removes nothing.
    search = GridSearchCV(erasebench.eraser("leace"), grid, scoring=erasebench.leakage_scorer, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(table[FEATURES].to_numpy(), concept=table.gender.to_numpy())

    # A score is minus the leakage, since scikit-learn looks for the highest one.
    score_if_untouched, score_if_erased = search.cv_results_["mean_test_score"]
    assert score_if_untouched < -0.8
    assert score_if_erased > -0.3


def test_the_manuals_pipeline_runs(cli):
    table = people(600)
    table.assign(hired=table.x3 > 0).to_csv("people.csv", index=False)

    # Run the section's code, and take the variables that it leaves.
    namespace = follow(cli, "docs/own-data.md", "scikit-learn").names
    assert namespace["search"].best_params_ == {"erase__tolerance": 0.01}
    assert namespace["search"].score(namespace["X"], namespace["y"]) > -0.3
