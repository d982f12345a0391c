"""Erasers among scikit-learn's frames, pipelines and searches."""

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
    erased = eraser.fit(frame, concept="gender").transform(frame)
    plain = erasebench.eraser("leace").fit(frame[FEATURES], concept=frame.gender)
    assert [*erased] == [*plain.feature_names_in_] == FEATURES
    assert (erased.to_numpy() == plain.transform(frame[FEATURES])).all()
    assert erased.equals(eraser.transform(frame[FEATURES[::-1]]))
    assert [*eraser.feature_names_in_] == [*frame]
    assert plain.get_feature_names_out()[0] == "leace0"
    eraser.save("e.st")
    assert (erasebench.load("e.st").transform(frame) == erased.to_numpy()).all()
    assert erasebench.eraser("oracle-leace").fit(frame, concept="gender").transform(
        frame
    ).shape == (400, 6)
    other = erasebench.eraser("kram", epochs=1).set_output(transform="pandas", keep_names=True)
    with pytest.raises(erasebench.InputError, match="gives a new space"):
        other.fit_transform(frame, concept="gender")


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
    kept, erased = search.cv_results_["mean_test_score"]
    assert kept < -0.8 < -0.3 < erased


def test_the_manuals_pipeline_runs(cli):
    table = people(600)
    table.assign(hired=table.x3 > 0).to_csv("people.csv", index=False)
    namespace = follow(cli, "docs/own-data.md", "scikit-learn").names
    assert namespace["search"].best_params_ == {"erase__tolerance": 0.01}
    assert namespace["search"].score(namespace["X"], namespace["y"]) > -0.3
