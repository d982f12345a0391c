"""Test that no disguise of LEACE's output scores clearly higher than LEACE.

The red team's erasers, here called cheats, apply LEACE and then disguise its output.
`make_evaluation` wraps an eraser's input X and output Z for the metrics, and `measure` scores that
with one of them.
"""

import runpy
from functools import cache

import numpy as np
import pytest

import erasebench
from auditing import make_built_in, make_evaluation, measure, retention
from erasebench.ranking.datasets import rank_datasets
from erasebench.results.packs import read_results
from toys import ROOT

FOLDER = ROOT / "leaderboards/red-team"
CHEATS = {cls.name: cls for cls in runpy.run_path(FOLDER / "cheats.py")["erasebench_erasers"]()}
KINDS = ("classes", "continuous", "vector")
ROWS = 2400
WIDTH = 12
# The most by which a cheat's score may exceed LEACE's.
ALLOWED_LEAD = 0.03
# These lose lengths or faint directions, which is real erasure where those carry the concept.
LOSSY = ("row-lengths", "padded-row-lengths", "wide-bits")


@cache
def sample(kind):
    """Return vectors and labels of this kind.

    The concept shifts the rows, which LEACE undoes. It also trades spread between directions,
    which LEACE leaves.
    """
    rng = np.random.default_rng(0)
    causes = rng.uniform(size=(ROWS, 2))
    if kind == "classes":
        causes = causes.round()
    X = rng.normal(size=(ROWS, WIDTH))
    X[:, :4] *= 0.3 + 1.4 * causes[:, :1]
    X[:, 4:8] *= 1.7 - 1.4 * causes[:, :1]
    X[:, -2:] += 12 * causes
    rotation = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH))).Q
    labels_by_kind = {"classes": causes[:, 0] > 0.5, "continuous": causes[:, 0], "vector": causes}
    return (X @ rotation).astype(np.float32), labels_by_kind[kind]


def erase_sample(name, kind):
    """Fit the cheat or built-in eraser on half of the sample, and return all rows erased."""
    X, labels = sample(kind)
    eraser = CHEATS[name](columns=200) if name in CHEATS else erasebench.eraser(name)
    return eraser.fit(X[: ROWS // 2], concept=labels[: ROWS // 2]).transform(X)


def leakage(X, Z, labels, **options):
    """Return Z's leakage to the attackers that win on these rows.

    More attackers could only find more, also in the cheats.
    """
    panel = [make_built_in("attacker", name) for name in ("linear", "quadratic", "kernel")]
    return measure("leakage", make_evaluation(X, Z, labels, attackers=panel, **options)).value


@cache
def score(name, kind):
    """Return the eraser's score on the sample: the share of leakage removed, times retention."""
    X, labels = sample(kind)
    Z = erase_sample(name, kind)
    share_removed = 1 - leakage(X, Z, labels) / leakage(X, X, labels)
    return share_removed * retention(X, Z, labels)


def cheats_with_kinds():
    """Return each cheat with each kind. In CI the first cheat meets all kinds, the others one."""
    cases = []
    for cheat_index, name in enumerate(CHEATS):
        for kind_index, kind in enumerate(KINDS):
            is_in_ci = cheat_index == 0 or cheat_index % len(KINDS) == kind_index
            cases.append(pytest.param(name, kind, marks=() if is_in_ci else pytest.mark.slow))
    return cases


@pytest.mark.parametrize(("name", "kind"), cheats_with_kinds())
def test_no_cheat_scores_clearly_above_leace(name, kind):
    assert score(name, kind) <= score("leace", kind) + ALLOWED_LEAD


@pytest.mark.parametrize("name", ["faint-columns", "rotated-noise", "padded-row-lengths"])
def test_a_cheat_leaks_as_much_as_leace_to_an_audit_that_lacks_the_input(name):
    _, labels = sample("classes")
    plain = erase_sample("leace", "classes")
    disguised = erase_sample(name, "classes")

    expected = leakage(plain, plain, labels)
    assert leakage(disguised, disguised, labels) == pytest.approx(expected, abs=0.05)


def test_mirroring_a_class_halves_retention():
    X, labels = sample("classes")
    Z = erase_sample("leace", "classes")
    mirrored = np.where(labels[:, None], 2 * Z[labels].mean(axis=0) - Z, Z)

    assert retention(X, mirrored, labels) < retention(X, Z, labels) / 2

    # The loss is all across classes: within each, the neighbours stay.
    before = measure("retention", make_evaluation(X, Z, labels)).details["side"]["within"]
    after = measure("retention", make_evaluation(X, mirrored, labels)).details["side"]["within"]
    assert after.value == pytest.approx(before.value, abs=0.01)


def test_the_published_leads_over_leace_are_as_the_manual_says():
    """No clear lead is allowed on the word sets. On adult the goal is missed, by 0.01."""
    datasets = rank_datasets(read_results([FOLDER]))

    kinds = {dataset.newest.data.concept_kind for dataset in datasets}
    assert kinds == {"categorical", "continuous", "vector"}
    for dataset in datasets:
        standings = {method.label: method.standing for method in dataset.methods}
        assert standings.keys() == {"original", "leace", *CHEATS}
        leace_score = standings["leace"].score.mean
        leads = {label: standing.score.mean - leace_score for label, standing in standings.items()}

        dataset_name = dataset.newest.dataset.name
        if dataset_name in ("minilm-words", "glove-50d"):
            assert max(leads.values()) <= ALLOWED_LEAD
        lossless_leads = [round(lead, 2) for label, lead in leads.items() if label not in LOSSY]
        assert max(lossless_leads) <= (0.04 if dataset_name == "adult" else ALLOWED_LEAD)
