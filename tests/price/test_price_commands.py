"""The price of an erasure, as `fit`, `audit`, `run` and the report show it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from erasebench.results.audit import Audit
from people import FAST_SUITE, audit_as_json
from toys import flowed

PRICE = """
price:
  task: [downstream-accuracy, downstream-r2, downstream-error]
  gaps: [parity-gap, opportunity-gap]
  search: [index-recall, erased-recall, own-class-share]
"""
NOISE = [f"noise{column}" for column in range(8)]
FEATURES = ["skill", "height", "income", "north", *NOISE]
DATA = [
    "--data=staff.csv",
    "--concept=sex",
    "--task=hired",
    *(f"--ignore={name}" for name in ("town", "age", "pay")),
]


@pytest.fixture
def suite(write):
    """Write a suite with one attacker and the built-in price, and return its path."""
    return write("priced.yaml", FAST_SUITE.replace("task_metric: task-score", PRICE))


@pytest.fixture
def staff():
    """Return a raw table of 2,000 people, and also save it as staff.csv.

    Skill alone decides who is hired, so a good model has no opportunity gap. Men have more of it,
    so an eraser that evens the sexes' skill makes the model miss the men who are hired.
    """
    rng = np.random.default_rng(0)
    is_man = rng.random(2000) < 0.5
    is_in_ayr = rng.random(2000) < 0.5
    skill = rng.normal(size=2000) + is_man
    frame = pd.DataFrame(
        {
            "skill": skill,
            "height": rng.normal(size=2000) + 8 * is_man,
            "income": rng.normal(50_000, 30_000, 2000),
            "north": rng.normal(size=2000) + 8 * is_in_ayr,
            **{name: rng.normal(size=2000) for name in NOISE},
            "sex": np.where(is_man, "man", "<b>woman"),
            "town": np.where(is_in_ayr, "Ayr", "Bath"),
            "age": rng.uniform(20, 60, 2000),
            "hired": np.where(skill > 0.5, "yes", "no"),
            "pay": 1000 * skill,
        }
    )
    frame.to_csv("staff.csv", index=False)
    return frame


def lines_of(price):
    """Return the lines of the key `price` by their metric, attribute and label."""
    return {(line["metric"], line["attribute"], line["label"]): line for line in price}


def test_fit_shows_each_attributes_gaps_and_warns_of_the_one_that_widens(staff, suite, cli):
    flags = ["--data=staff.csv", "--concept=sex", "--concept=town", "--task=hired"]
    flags += [
        "--ignore=age",
        "--ignore=pay",
        f"--suite={suite}",
        "--eraser=leace",
        "--report=report.html",
    ]
    printed = flowed(cli("fit", *flags, "--out=e.safetensors").stdout)
    stored = flowed(cli("info", "e.safetensors").stdout)
    report = Path("report.html").read_text()

    for text in (printed, stored, flowed(report)):
        for phrase in ("Task accuracy", "Parity gap: sex", "Opportunity gap: town, for yes"):
            assert phrase in text
        assert "Erasure widens the opportunity gap of sex for yes" in text
        assert "widens the parity gap" not in text
        assert "gap of town for yes from" not in text
        assert "undefined" not in text
    assert "&lt;b&gt;woman" in report
    assert "<b>woman" not in report


def test_the_json_of_an_audit_has_the_closed_forms_before_and_after(staff, suite, cli):
    is_man = staff.sex == "man"
    erased = staff[FEATURES].assign(skill=staff.skill - is_man + 0.5, height=0.0)
    erased.to_csv("erased.csv", index=False)
    audit = audit_as_json(cli, *DATA, "--erased=erased.csv", f"--suite={suite}")
    lines = lines_of(audit["price"])

    # After erasure the model hires those who are above their own sex's mean: 50% of each sex, and
    # so 0.5 / Φ(0.5) of the men who were hired, but all such women.
    for key, before, after in [
        (("downstream-accuracy", "", ""), 1, 0.809),
        (("parity-gap", "sex", ""), 0.383, 0),
        (("opportunity-gap", "sex", "yes"), 0, 0.277),
    ]:
        line = lines[key]
        assert line["before"]["value"] == pytest.approx(before, abs=0.08)
        assert line["after"]["value"] == pytest.approx(after, abs=0.08)
        low, high = line["after"]["interval"]
        assert 0 <= low <= line["after"]["value"] < high < low + 0.25
        assert line["has_grown"] == (key[0] == "opportunity-gap")
    rates = lines["opportunity-gap", "sex", "yes"]["after"]["by_group"]
    assert rates["man"] < rates["<b>woman"]
    own_class = lines["own-class-share", "sex", ""]
    assert own_class["before"]["interval"][0] > own_class["chance"]
    assert own_class["after"]["value"] == pytest.approx(own_class["chance"], abs=0.02)
    assert Audit.model_validate(audit).task_price.metric == "downstream-accuracy"


def test_an_output_in_another_space_has_recall_only_with_an_erased_index(staff, suite, cli):
    X = staff[["skill", "height", "north"]]
    X.assign(sex=staff.sex).to_csv("staff.csv", index=False)
    (-X).to_csv("erased.csv", index=False)
    flags = ["--data=staff.csv", "--concept=sex", "--erased=erased.csv", f"--suite={suite}"]
    audit = audit_as_json(cli, *flags)
    lines = lines_of(audit["price"])

    assert {line["topic"] for line in audit["price"]} == {"search"}
    assert lines["index-recall", "", ""]["after"] is None
    assert lines["erased-recall", "", ""]["after"]["value"] == pytest.approx(1)
    assert any("cannot search an unerased index" in note for note in audit["notes"])


def test_a_numeric_task_and_concept_are_explained_and_nothing_erased_has_no_before(staff, write):
    numeric_suite = FAST_SUITE.replace("categorical", "continuous") + PRICE
    audit = erasebench.audit(
        staff[[*FEATURES, "age", "pay"]],
        concept="age",
        task="pay",
        suite=write("numeric.yaml", numeric_suite),
    )
    lines = lines_of(audit.price)

    assert [metric for metric, _, _ in lines] == ["downstream-r2", "downstream-error", "parity-gap"]
    assert all(line["before"] is None for line in audit.price)
    assert lines["downstream-r2", "", ""]["after"]["value"] > 0.99
    assert lines["parity-gap", "age", ""]["after"]["interval"][0] == 0
    for phrase in ("Value (95%)", "quarters of a number", "there is no opportunity gap"):
        assert phrase in flowed(repr(audit))


def test_run_shows_the_recommended_erasers_price_and_names_others_that_widen_a_gap(
    staff, suite, cli
):
    flags = [*DATA, f"--suite={suite}", "--eraser=leace", "--eraser=oracle-leace"]
    printed = flowed(cli("run", *flags).stdout)

    for phrase in ("The price of leace:", "Task accuracy", "Opportunity gap: sex, for yes"):
        assert phrase in printed
    assert "Warning: Erasure by leace widens the opportunity gap of sex for yes" in printed
    assert "A gap between the groups clearly widens with oracle-leace." in printed


def test_run_shows_a_price_without_a_recommendation_too(staff, suite, cli):
    printed = flowed(cli("run", *DATA, f"--suite={suite}", "--eraser=oracle-leace").stdout)

    assert "No recommendation" in printed
    assert "The price of oracle-leace:" in printed


def test_run_in_python_has_the_price_over_its_seeds(staff, suite):
    results = erasebench.run(
        suite,
        data=staff[[*FEATURES, "sex", "hired"]],
        concept="sex",
        task="hired",
        erasers=["leace"],
        seeds=2,
        jobs=1,
    )
    accuracy = lines_of(results.attrs["price"])["downstream-accuracy", "", ""]
    by_eraser = results.set_index("eraser")["downstream-accuracy"]

    assert results.attrs["priced"] == "leace"
    assert accuracy["before"]["value"] == pytest.approx(by_eraser["original"])
    assert accuracy["after"]["value"] == pytest.approx(by_eraser["leace"])
    assert "Erasure by leace widens the opportunity gap of sex" in results.attrs["recommendation"]
