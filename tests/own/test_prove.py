"""Test the upper bound in audits, and `audit --max-leakage X --prove` as a user runs it.

Exit status 1 means "fail", and 2 means "cannot tell" or refused input. A limit makes all attackers
run, so most tests audit with a linear attacker alone, and then judge that audit.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from erasebench.api.audit_result import AuditResult
from erasebench.ranking.gate import judge
from erasebench.render.assurance import assurance_paragraphs
from erasebench.results.audit import Audit, Reading
from erasebench.results.bound import Bound
from people import FAST_SUITE, audit_as_json
from toys import flowed

FILES = ["--data=rows.csv", "--erased=erased.csv", "--concept=a"]


@pytest.fixture
def suite(write):
    """Return the path of a suite with one linear attacker, which names a bound."""
    return write(
        "bounded.yaml", FAST_SUITE.replace("retention}", "retention, bound: leakage-bound}")
    )


def make_rows(n_rows=4000):
    """Return vectors, a concept that is their first column's sign, and four codes without it."""
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    return X, (X[:, 0] > 0).astype(int), np.sign(X[:, 1:3])


def save(name, X, **columns):
    """Save X as the columns x0, x1, ... of a CSV file, beside the named columns."""
    pd.DataFrame(X).add_prefix("x").assign(**columns).to_csv(name, index=False)


def prove(result, limit):
    """Return the verdict on a stored audit, if the limit must be proven."""
    return judge(Audit.model_validate(result), limit, prove=True)


def made_up_audit(*readings, bound=0.04, slack=0.02):
    """Return an audit of 1,000 test rows, whose attackers found little but have a high floor."""
    return Audit(
        concept="a",
        kind="categorical",
        classes=("x", "y", "z"),
        rows=(2000, 1000, 1000),
        labelled_rows=3000,
        protocol=3,
        seed=0,
        readings=(Reading(scope="whole", value=0.01, margin=0.05, floor=0.08), *readings),
        bounds=(Bound(value=bound, slack=slack, source="4 distinct outputs"),),
    )


def test_the_command_proves_a_limit_and_reports_what_is_proven(cli):
    X, labels, codes = make_rows(800)
    save("rows.csv", X, a=labels)
    save("erased.csv", codes)
    result = audit_as_json(cli, *FILES, "--max-leakage=0.4", "--prove", "--report=report.md")

    assert (result["verdict"], result["basis"]) == ("pass", "proof")
    assert result["leakage"] < result["leakage_bound"] < 0.4
    assert result["leakage_bound_by_attribute"] == {"a": result["leakage_bound"]}
    printed = flowed(repr(AuditResult(**result)))
    assert "Upper bound: It is proven" in printed
    assert "The limit of 0.4 is met. It is proven" in printed
    report = Path("report.md").read_text()
    assert "Proven: no attacker" in report
    assert "Covered by neither" in report
    assert "can learn to undo it" not in report


def test_a_proof_needs_a_limit_and_a_bound(cli, fast):
    X, labels, codes = make_rows(200)
    save("rows.csv", X, a=labels)
    save("erased.csv", codes)
    assert "--prove needs a limit" in cli("audit", *FILES, "--prove", status=2).stderr
    refused = cli("audit", *FILES, fast, "--prove", "--max-leakage=0.1", status=2)
    assert "names no bound" in refused.stderr
    with pytest.raises(erasebench.InputError, match="needs a limit"):
        erasebench.audit(X, labels, prove=True)


def test_distinct_outputs_pass_the_attackers_but_prove_nothing(suite):
    X, labels, _ = make_rows()
    result = erasebench.audit(X, labels, erased=X[:, 1:], suite=suite, report="report.md")

    assert result.leakage_bound == 1
    assert result.basis is None
    assert "Upper bound" not in repr(result)
    assert "Proven: nothing" in Path("report.md").read_text()
    assert judge(Audit.model_validate(result), 0.2).verdict == "pass"
    verdict = prove(result, 0.2)
    assert verdict.exit_status == 2
    assert "1,000 distinct outputs among 1,000 test rows" in verdict.reason


def test_digits_that_float32_lacks_are_not_rounded_away(cli, suite):
    X, labels, codes = make_rows(1000)
    save("rows.csv", X, a=labels)
    save("erased.csv", codes + 1e-12 * labels[:, None])
    assert audit_as_json(cli, *FILES, f"--suite={suite}")["leakage_bound"] == 1


def test_rows_with_wild_values_are_bounded_too(suite):
    X, labels, codes = make_rows()
    is_wild = (labels == 1) & (np.arange(len(X)) % 25 == 0)
    X[is_wild, 3] = 1e9
    hidden = erasebench.audit(X, labels, erased=codes, suite=suite)
    codes[is_wild] = 5
    shown = erasebench.audit(X, labels, erased=codes, suite=suite)
    assert "5 distinct outputs" in shown.bounds[0]["source"]
    assert shown.leakage_bound > hidden.leakage_bound


def test_a_copied_column_fails_although_the_vectors_are_proven(cli, suite):
    X, labels, codes = make_rows()
    title = np.where(labels, "Mr", "Ms")
    save("rows.csv", X, a=labels, title=title)
    save("erased.csv", codes, title=title)
    result = audit_as_json(cli, *FILES, f"--suite={suite}")
    assert result["leakage_bound"] < 0.2
    assert prove(result, 0.2).verdict == "fail"


def test_each_attribute_has_a_bound_and_the_highest_decides(suite):
    X, labels, codes = make_rows()
    frame = pd.DataFrame(X).add_prefix("x").assign(a=labels, b=X[:, 3] + 0.3 * X[:, 1] > 0)
    result = erasebench.audit(frame, ["a", "b"], erased=codes, suite=suite)
    bounds = result.leakage_bound_by_attribute

    assert bounds["a"] < 0.15 < bounds["b"] == result.leakage_bound
    assert "Their combination: 0." in repr(result).split("Upper bound")[1]
    assert "The proven bound of b is" in prove(result, bounds["b"] - 0.01).reason


def test_a_proof_for_a_number_says_that_it_leaves_r_squared_to_the_attackers(suite, write):
    numbers = write("numbers.yaml", Path(suite).read_text().replace("categorical", "continuous"))
    X, _, codes = make_rows()
    audit = Audit.model_validate(erasebench.audit(X, X[:, 0], erased=codes, suite=numbers))
    verdict = judge(audit, 0.2, prove=True)

    assert verdict.verdict == "pass"
    assert "the number's quartile" in verdict.reason
    assert "only measured by attackers: a number's exact value (R²)" in verdict.reason
    unsure = Reading(scope="whole", value=0.1, margin=0.15, floor=0.01)
    assert prove(audit.model_copy(update={"readings": (unsure,)}), 0.2).verdict == "cannot tell"


def test_the_bound_takes_the_place_of_the_interval_only_for_what_it_covers():
    assert judge(made_up_audit(), 0.05).verdict == "cannot tell"
    assert prove(made_up_audit(), 0.05).verdict == "pass"

    for scope in ("class", "subgroup", "file"):
        low = Reading(scope=scope, name="x", value=0.0, margin=0.02, floor=0.03)
        passed = prove(made_up_audit(low), 0.05)
        assert passed.verdict == "pass"
        assert "Not proven, but only measured" in passed.reason
        unsure = low.model_copy(update={"floor": 0.2})
        assert prove(made_up_audit(unsure), 0.05).verdict == "cannot tell"
        exposed = low.model_copy(update={"value": 0.5})
        assert prove(made_up_audit(exposed), 0.05).verdict == "fail"


@pytest.mark.parametrize(
    ("bound", "slack", "advice"),
    [
        (0.0701, 0.06, "about 2,300 test rows in place of 1,000"),
        (0.2, 0.1, "The slack alone is 0.100, so any proof of this limit needs over 4,000 test"),
        (0.2, 0.02, "Erase more"),
    ],
)
def test_a_bound_above_the_limit_says_what_would_help(bound, slack, advice):
    verdict = prove(made_up_audit(bound=bound, slack=slack), 0.05)
    assert verdict.verdict == "cannot tell"
    assert advice in verdict.reason


def test_a_bound_is_rounded_up_and_predicts_itself_for_more_rows():
    bound = Bound(value=0.0701, slack=0.06)
    assert str(bound) == "0.071"
    assert bound.predicted(bound.growth_needed(0.05)) == pytest.approx(0.05)
    assert bound.growth_needed(0.01) is None


def test_an_audit_that_was_stored_without_a_bound_proves_nothing():
    stored = made_up_audit().as_dict()
    del stored["bounds"]
    assert Audit.model_validate(stored).as_dict()["leakage_bound"] is None
    assert prove(stored, 0.5).verdict == "cannot tell"


def test_a_report_does_not_call_a_doubtful_bound_proven():
    doubtful = made_up_audit().model_copy(update={"doubts": ("The rows are in another order.",)})
    assert assurance_paragraphs(made_up_audit())[0].startswith("Proven: no attacker")
    assert assurance_paragraphs(doubtful)[0].startswith("Proven, but only if the warnings")


def test_a_report_tells_proven_attributes_from_measured_ones():
    bounds = (
        Bound(value=1, slack=0.02),
        Bound(scope="attribute", name="sex", value=0.04, slack=0.02),
        Bound(scope="attribute", name="age", value=0.08, slack=0.02, is_of_quartiles=True),
        Bound(scope="attribute", name="town", value=1, slack=0.02),
    )
    audit = made_up_audit(Reading(scope="subgroup", name="north", value=0.0))
    proven, measured, _ = assurance_paragraphs(audit.model_copy(update={"bounds": bounds}))
    assert "of 0.040 for sex; 0.080 for the quartile of age. Each figure" in proven
    assert "town" not in proven
    assert all(part in measured for part in ("town", "R²", "subgroups"))
