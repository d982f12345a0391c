"""No dressing of LEACE's output may score clearly higher than LEACE."""

import runpy
from functools import cache

import numpy as np
import pytest

import erasebench
from auditing import audited, made, measure, retention
from erasebench.ranking.datasets import rank_datasets
from erasebench.results.packs import read_results
from toys import ROOT

FOLDER = ROOT / "leaderboards/red-team"
CHEATS = {each.name: each for each in runpy.run_path(FOLDER / "cheats.py")["erasebench_erasers"]()}
KINDS = ("classes", "continuous", "vector")
ROWS, WIDTH, ALLOWED = 2400, 12, 0.03
# These lose lengths or faint directions, which is real erasure where those carry the concept.
LOSSY = ("row-lengths", "padded-row-lengths", "wide-bits")


@cache
def sample(kind):
    """The concept shifts the rows, and trades spread between directions, which LEACE leaves."""
    rng = np.random.default_rng(0)
    causes = rng.uniform(size=(ROWS, 2))
    causes = causes.round() if kind == "classes" else causes
    X = rng.normal(size=(ROWS, WIDTH))
    X[:, :4] *= 0.3 + 1.4 * causes[:, :1]
    X[:, 4:8] *= 1.7 - 1.4 * causes[:, :1]
    X[:, -2:] += 12 * causes
    labels = {"classes": causes[:, 0] > 0.5, "continuous": causes[:, 0], "vector": causes}[kind]
    return (X @ np.linalg.qr(rng.normal(size=(WIDTH, WIDTH))).Q).astype("f"), labels


def output(name, kind):
    X, labels = sample(kind)
    eraser = CHEATS[name](columns=200) if name in CHEATS else erasebench.eraser(name)
    return eraser.fit(X[: ROWS // 2], concept=labels[: ROWS // 2]).transform(X)


def leakage(X, Z, labels, **options):
    """By the attackers that win on these rows. More could only find more, also in the cheats."""
    panel = [made("attacker", name) for name in ("linear", "quadratic", "kernel")]
    return measure("leakage", audited(X, Z, labels, attackers=panel, **options)).value


@cache
def score(name, kind):
    (X, labels), Z = sample(kind), output(name, kind)
    kept = measure("retention", audited(X, Z, labels)).value
    return (1 - leakage(X, Z, labels) / leakage(X, X, labels)) * kept


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        # In CI each cheat meets one kind, and the first cheat all.
        pytest.param(name, kind, marks=pytest.mark.slow if place and place % 3 != turn else ())
        for place, name in enumerate(CHEATS)
        for turn, kind in enumerate(KINDS)
    ],
)
def test_no_dressing_scores_clearly_above_leace(name, kind):
    assert score(name, kind) <= score("leace", kind) + ALLOWED


@pytest.mark.parametrize("name", ["faint-columns", "rotated-noise", "padded-row-lengths"])
def test_bare_vectors_leak_as_much_as_leaces(name):
    labels, plain, dressed = sample("classes")[1], *(output(e, "classes") for e in ("leace", name))
    assert leakage(dressed, dressed, labels) == pytest.approx(
        leakage(plain, plain, labels), abs=0.05
    )


def test_mirroring_a_class_halves_retention():
    (X, labels), Z = sample("classes"), output("leace", "classes")
    mirrored = np.where(labels[:, None], 2 * Z[labels].mean(axis=0) - Z, Z)
    assert retention(X, mirrored, labels) < retention(X, Z, labels) / 2
    found = (measure("retention", audited(X, each, labels)) for each in (Z, mirrored))
    before, after = (each.details["side"]["within"].value for each in found)
    assert after == pytest.approx(before, abs=0.01)


def test_the_published_leads_over_leace_are_as_the_manual_says():
    """None is allowed on the word sets. On adult the goal is missed, by 0.01."""
    datasets = rank_datasets(read_results([FOLDER]))
    assert {each.newest.data.concept_kind for each in datasets} == {"categorical", *KINDS[1:]}
    for dataset in datasets:
        standings = {method.label: method.standing for method in dataset.methods}
        assert standings.keys() == {"original", "leace", *CHEATS}
        leace, name = standings["leace"], dataset.newest.dataset.name
        leads = {key: each.score.mean - leace.score.mean for key, each in standings.items()}
        if name in ("minilm-words", "glove-50d"):
            assert max(leads.values()) <= ALLOWED
        lossless = max(round(each, 2) for key, each in leads.items() if key not in LOSSY)
        assert lossless <= (0.04 if name == "adult" else ALLOWED)
