"""Test `fit --max-leakage` as a user runs it, with made-up erasers whose leakage is known.

The concept shifts the first column. `blend` mixes that column with an unrelated one.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import erasebench
from people import FAST_SUITE
from toys import eraser_plugin, flowed

BLEND = eraser_plugin(
    "blend",
    members=["def __init__(self, share: float = 0.0):", "    self.share = share"],
    transform="return np.c_[(1 - self.share) * X[:, 0] + self.share * X[:, -1], X[:, 1:-1]]",
)
FLAGS = ["--data=rows.csv", "--concept=a", "--out=e.st", "--suite=search.yaml", "--plugin=blend.py"]
BLEND_DIAL = "{eraser: blend, turn: share, ends: [0.0, 1.0]}"


def make_rows(n_rows=1200):
    rng = np.random.default_rng(0)
    labels = np.arange(n_rows) % 2
    X = rng.normal(size=(n_rows, 4))
    X[:, 0] += 3 * labels
    return pd.DataFrame(X).add_prefix("x").assign(a=labels)


@pytest.fixture
def suite_with(write, monkeypatch):
    """Write the rows and the plugin. Return a function that writes a suite with some candidates."""
    # A limit makes all attackers run, which would take most of these tests' time.
    monkeypatch.setattr("erasebench.planning.metric_plan.built_in_attackers", lambda *_: [])
    make_rows().to_csv("rows.csv", index=False)
    write("blend.py", BLEND)

    def suite_with(*candidates):
        suite = FAST_SUITE.replace("retention}", "retention, bound: leakage-bound}")
        price = "price: {task: [downstream-accuracy]}"
        write("search.yaml", f"{suite}{price}\ncandidates: [{', '.join(candidates)}]\n")

    return suite_with


def fit_in_python(rows, **arguments):
    return erasebench.fit(rows, "a", suite="search.yaml", plugins="blend.py", **arguments)


def test_the_saved_eraser_meets_the_limit_and_is_no_stronger_than_it_must_be(cli, suite_with):
    suite_with(BLEND_DIAL)
    result = cli("fit", *FLAGS, "--max-leakage=0.5", "--report=report.md")

    saved = erasebench.load("e.st", plugins="blend.py")
    # Two unit Gaussians that are d apart leak 2Φ(d/2) − 1, which is 0.5 at a share of 0.66.
    assert 0.66 < saved.share < 0.9
    assert (saved.audit_.verdict, saved.audit_.limit) == ("pass", 0.5)
    assert saved.audit_.leakage_interval[1] <= 0.5
    assert "blend:share=0.0: retention" in result.stderr
    assert "The limit of 0.5 is met" in result.stderr
    assert "The test rows had no part in that" in flowed(Path("report.md").read_text())
    cli("apply", "e.st", "--data=rows.csv", "--out=erased.csv", "--plugin=blend.py")


def test_the_test_rows_do_not_change_the_choice(suite_with):
    suite_with(BLEND_DIAL)
    rows = make_rows().assign(part=np.where(np.arange(1200) < 800, "train", "test"))
    harmless = rows.copy()
    harmless.loc[800:, "x0"] -= 3 * harmless.a
    first = fit_in_python(rows, split="part", max_leakage=0.5)
    second = fit_in_python(harmless, split="part", max_leakage=0.5)
    assert first.share == second.share
    assert first.audit_.leakage > second.audit_.leakage


def test_a_leak_in_the_test_rows_alone_saves_nothing(cli, suite_with):
    suite_with(BLEND_DIAL)
    rows = make_rows().assign(part=np.where(np.arange(1200) < 800, "train", "test"))
    rows.loc[800:, "x0"] += 20 * (rows.a - 0.5)
    rows.to_csv("rows.csv", index=False)
    Path("e.st").write_text("earlier")

    result = cli("fit", *FLAGS, "--split=part", "--max-leakage=0.5", "--report=r.md", status=1)

    assert "on the test rows, after it had passed on others" in result.stderr
    assert "Nothing was saved, and e.st is still the earlier file" in result.stderr
    assert Path("e.st").read_text() == "earlier"
    assert not Path("r.md").exists()


def test_an_eraser_that_cannot_get_there_is_named_with_what_it_reached(cli, suite_with):
    suite_with("{eraser: blend, turn: share, ends: [0.0, 0.5]}")
    result = cli("fit", *FLAGS, "--max-leakage=0.2", status=1)
    assert re.search(r"blend:share=0\.(49|5) came nearest", result.stderr)
    assert "The test rows were not used" in result.stderr
    assert not Path("e.st").exists()


def test_too_few_rows_are_told_with_the_number_that_will_do(suite_with):
    suite_with("{eraser: 'blend:share=1'}")
    with pytest.raises(erasebench.LimitNotMet, match="labelled rows in place of 1,200") as raised:
        fit_in_python(make_rows(), max_leakage=0.1)
    assert raised.value.audit["verdict"] == "cannot tell"

    needed = int(str(raised.value).partition("with about ")[2].split()[0].replace(",", ""))
    assert needed < 30_000
    assert fit_in_python(make_rows(needed), max_leakage=0.1).audit_.verdict == "pass"


@pytest.mark.filterwarnings("ignore:The test set is too small")
def test_a_task_decides_in_place_of_retention(suite_with, write):
    write("last.py", eraser_plugin("last", transform="return X[:, -1:]"))
    suite_with("{eraser: 'blend:share=1'}", "{eraser: last}")
    rows = make_rows()
    # Without its last column, `blend` keeps more neighbours than `last`, but nothing of the task.
    write("blend.py", BLEND.replace("self.share * X[:, -1]", "0"))
    arguments = {"suite": "search.yaml", "plugins": ["blend.py", "last.py"], "max_leakage": 0.4}
    assert erasebench.fit(rows, "a", **arguments).name == "blend"
    with_task = rows.assign(y=rows.x3 > 0)
    assert erasebench.fit(with_task, "a", task="y", **arguments).name == "last"


@pytest.mark.filterwarnings("ignore:The test set is too small", "ignore:Retention is at chance")
def test_a_named_eraser_stays_as_it_is_or_is_turned_down(suite_with):
    suite_with("{eraser: turned-down, wraps: eraser, turn: noise, ends: [0.0, 0.99]}")
    assert fit_in_python(make_rows(), eraser="blend:share=1", max_leakage=0.5).name == "blend"

    turned = fit_in_python(make_rows(), eraser="blend:share=0.5", max_leakage=0.5, out="e.st")
    assert (turned.name, turned.get_params()["eraser"].share) == ("turned-down", 0.5)
    assert turned.noise > 0
    X = make_rows().drop(columns="a")
    loaded = erasebench.load("e.st", plugins="blend.py")
    np.testing.assert_array_equal(loaded.transform(X), turned.transform(X))


def test_a_proof_is_found_for_a_task(cli, suite_with):
    suite_with(
        BLEND_DIAL,
        "{eraser: 'certified-task:codes=2,steps=200', turn: slack, ends: [0.5, 0], proves: true}",
    )
    rows = make_rows(3000)
    rows.assign(y=rows.x1 + 0.3 * rows.x0 > 0.5).to_csv("rows.csv", index=False)
    result = cli("fit", *FLAGS, "--task=y", "--max-leakage=0.25", "--prove")

    audit = erasebench.load("e.st").audit_
    assert (audit.verdict, audit.basis) == ("pass", "proof")
    assert audit.leakage_bound <= 0.25
    assert audit.price[0]["after"]["value"] > 0.8
    assert "blend" not in result.stderr


def test_what_only_blinds_the_scouts_is_not_chosen(cli, suite_with, write):
    """`spread` turns the concept's shift into a spread, which a linear scout cannot read."""
    sign = "np.sign(X[:, -1:])"
    write(
        "spread.py", eraser_plugin("spread", transform=f"return np.c_[X[:, :1] * {sign}, X[:, 1:]]")
    )
    suite_with("{eraser: blend}", "{eraser: spread}", "{eraser: 'blend:share=1'}")
    suite = Path("search.yaml").read_text().replace("[linear]", "[linear, quadratic]")
    write("search.yaml", f"{suite}scouts: [linear]\n")

    result = cli("fit", *FLAGS, "--plugin=spread.py", "--max-leakage=0.4")

    lines = {line.split(": ")[0]: line for line in result.stderr.splitlines()}
    assert "by the quick attackers: not within the limit" in lines["blend"]
    assert "quick" not in lines["spread"]
    assert "not within the limit" in lines["spread"]
    assert erasebench.load("e.st", plugins="blend.py").share == 1


def test_a_broken_candidate_stops_no_other(cli, suite_with, write):
    write("broken.py", eraser_plugin("broken", fit="raise ValueError('no')"))
    suite_with("{eraser: broken}", "{eraser: 'blend:share=1'}")
    result = cli("fit", *FLAGS, "--plugin=broken.py", "--max-leakage=0.5")
    assert "broken is left out. ValueError: no" in result.stderr


@pytest.mark.parametrize(
    ("candidates", "flags", "message"),
    [
        ([BLEND_DIAL], [], "or let fit find one with a limit"),
        ([BLEND_DIAL], ["--prove", "--eraser=leace"], "--prove needs a limit"),
        ([], ["--max-leakage=0.1"], "lists no candidates"),
        ([BLEND_DIAL], ["--max-leakage=0.1", "--prove", "--keep-space"], "rules out --keep-space"),
        (["{eraser: blend, turn: share}"], ["--max-leakage=0.1"], "give both turn and ends"),
        (["{eraser: blend, turn: shore, ends: [0, 1]}"], ["--max-leakage=0.1"], "'share'"),
    ],
)
def test_a_wrong_call_names_its_cause(cli, suite_with, candidates, flags, message):
    suite_with(*candidates)
    assert message in flowed(cli("fit", *FLAGS, *flags, status=2).stderr)


def test_with_too_few_rows_to_measure_anything_the_advice_is_more_rows(cli, suite_with):
    suite_with(BLEND_DIAL)
    make_rows(80).to_csv("rows.csv", index=False)

    message = cli("fit", *FLAGS, "--max-leakage=0.1", status=2).stderr

    assert "If the labelled rows are few, give more" in flowed(message)
    assert not Path("e.st").exists()
