"""Test ranks, ties, the Pareto front and the overall rank, on results whose numbers are given.

The eraser "original" is the control, which erases nothing. `sheet(cli)` returns the leaderboard's
rows as CSV, and `column` one of its columns, by eraser. That CSV spells a rank "place".
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from erasebench.ranking.uncertainty import Sampled
from erasebench.results.draws import Draws
from erasebench.text.entries import parse_entry
from toys import ROOT, column, flowed, sheet

# A real stored result, of which `store` writes changed copies.
TEMPLATE = json.loads(next((ROOT / "tests/stored/v1").rglob("original/seed-0.json")).read_text())
# What the resampled test rows do to every eraser alike.
SHARED_ERRORS = np.random.default_rng(0).normal(size=200)


def score_record(metric, value, version):
    """Return one metric's score in its stored form. A value of None is a failure."""
    record = TEMPLATE["scores"][0] | {
        "name": metric,
        "label": metric,
        "heading": metric,
        "value": value,
        "version": version,
    }
    if value is None:
        record["status"] = "failed"
    return record


def store(
    name,
    leakage,
    retention,
    *,
    dataset="first",
    seed=0,
    own_error=0.0,
    shared_error=0.0,
    audit_version="1",
    other_scores=None,
    guessing=0.5,
    eraser_fields=None,
):
    """Write the result of one eraser on one dataset with one seed.

    `own_error` and `shared_error` are standard errors of the leakage: the part that only this
    eraser has, and the part that all have alike. `guessing` is the accuracy of a blind guess.
    """
    own_errors = np.random.default_rng(list(name.encode())).normal(size=200)
    errors = shared_error * SHARED_ERRORS + own_error * own_errors
    draws = Draws.around(0, errors.tolist()).model_dump()
    scores = [
        score_record("leakage", leakage, audit_version) | {"draws": draws, "floor": 0.05},
        score_record("retention", retention, audit_version),
    ]
    for metric, value in (other_scores or {}).items():
        scores.append(score_record(metric, value, audit_version))

    entry = parse_entry(dataset)
    dataset_fields = {"name": entry.name, "parameters": entry.parameters, "label": dataset}
    eraser = {"name": name, "label": name, "is_control": name == "original", "position": 1}
    result = TEMPLATE | {
        "dataset": TEMPLATE["dataset"] | dataset_fields,
        "data": TEMPLATE["data"] | {"guessing": guessing},
        "eraser": TEMPLATE["eraser"] | eraser | (eraser_fields or {}),
        "seed": seed,
        "scores": scores,
        "ranking": {
            "control": "original",
            "leakage": "leakage",
            "retention": "retention",
            "probe": "probe",
        },
    }
    folder = Path("erasebench-out/results")
    folder.mkdir(parents=True, exist_ok=True)
    n_stored = len(list(folder.iterdir()))
    (folder / f"{n_stored}.json").write_text(json.dumps(result))


def ranks(cli, *flags, dataset="first"):
    """Return each eraser's rank, such as "2" or "1-3" for a tie, or else why it has none."""
    rank_by_eraser = {}
    for row in sheet(cli, *flags):
        if row["dataset"] != dataset or row["eraser"] == "original":
            continue
        best = row["score place"]
        worst = row["score worst place"]
        rank = best if best == worst else f"{best}-{worst}"
        rank_by_eraser[row["eraser"]] = rank or row["no place because"]
    return rank_by_eraser


def test_the_score_is_the_share_removed_times_retention_and_sorts_the_rows(cli):
    store("original", 0.8, 1)
    store("worse", 0.9, 1)
    store("mild", 0.6, 0.9)
    store("strong", 0.2, 0.5)
    store("dominated", 0.3, 0.4)

    rows = sheet(cli)

    scores = {name: float(value) for name, value in column(rows, "score ↑").items()}
    expected = {"original": 0, "strong": 0.375, "dominated": 0.25, "mild": 0.225, "worse": 0}
    assert list(scores) == list(expected)
    assert scores == pytest.approx(expected)
    assert ranks(cli) == {"strong": "1", "dominated": "2", "mild": "3", "worse": "4"}
    assert {row["eraser"] for row in rows if row["pareto front"] == "True"} == {"strong", "mild"}


@pytest.mark.parametrize(
    ("errors", "expected"),
    [({"own_error": 0.03}, ["1-2", "1-2"]), ({"shared_error": 0.03}, ["1", "2"])],
)
def test_ties_come_from_paired_intervals_and_not_from_overlap(cli, errors, expected):
    """An error that both erasers share cancels in their difference, and so causes no tie."""
    store("original", 1, 1)
    store("a", 0.30, 1, **errors)
    store("b", 0.32, 1, **errors)
    store("c", 0.70, 1, **errors)
    assert ranks(cli) == {"a": expected[0], "b": expected[1], "c": "3"}
    assert float(column(sheet(cli), "leakage margin")["a"]) == pytest.approx(1.96 * 0.03, rel=0.15)


def test_a_lead_that_changes_with_the_seed_is_a_tie(cli):
    for seed, leakage in enumerate([0.1, 0.5, 0.2]):
        store("original", 1, 1, seed=seed)
        store("moody", leakage, 1, seed=seed, own_error=0.001)
        store("steady", 0.35, 1, seed=seed, own_error=0.001)
    assert ranks(cli) == {"moody": "1-2", "steady": "1-2"}
    assert column(sheet(cli), "tied with")["moody"] == "steady"
    assert re.search(r"moody +1–2 \* +0\.73 ± 0\.21 \(0\.22–1\.00\)", cli("leaderboard").stdout)


@pytest.mark.parametrize("seeds", [2, 3, 5, 6, 10, 40])
def test_without_draws_the_interval_is_students_t_interval(seeds):
    values = np.random.default_rng(0).normal(size=seeds)
    margin = Sampled({seed: [value] for seed, value in enumerate(values)}).margin
    assert margin == pytest.approx(stats.sem(values) * stats.t.ppf(0.975, seeds - 1), rel=0.005)


def test_a_budget_ranks_by_retention(cli):
    store("original", 1, 1)
    store("best score", 0.3, 0.9)
    store("faithful", 0.2, 0.5)
    store("thorough", 0.0, 0.45)
    assert ranks(cli, "--max-leakage=0.2") == {
        "faithful": "1",
        "thorough": "2",
        "best score": "over",
    }
    assert "below the noise floor" in cli("leaderboard", "--max-leakage=0.01").stdout
    for wrong in ("20", "nan"):
        cli("leaderboard", f"--max-leakage={wrong}", status=2)

    without_leakage = ROOT / "tests/stored/v1"
    assert (
        "these are not" in cli("leaderboard", without_leakage, "--max-leakage=1", status=2).stderr
    )


def test_erasers_that_see_more_labels_are_ranked_apart(cli):
    store("original", 1, 1)
    store("oracle", 0, 1, eraser_fields={"needs_concept": True})
    store("tasked", 0.1, 1, eraser_fields={"needs_task": True})
    store("plain", 0.5, 0.5)
    store("worse", 0.9, 0.1)
    store("worse oracle", 0.8, 0.5, eraser_fields={"needs_concept": True})

    rank_by_eraser = ranks(cli)

    assert rank_by_eraser["plain"] == "1"
    assert rank_by_eraser["oracle"] == "1"
    assert rank_by_eraser["tasked"] == "no rival"
    assert column(sheet(cli), "pareto front")["plain"] == "True"


def test_with_nothing_to_erase_there_is_no_rank(cli):
    store("original", 0.04, 1)
    store("lucky", 0.0, 1)
    assert ranks(cli) == {"lucky": ""}
    assert "nothing to erase" in cli("leaderboard").stdout


def test_a_weaker_panel_of_attackers_wins_no_rank(cli):
    store("original", 1, 1)
    store("honest", 0.5, 1)
    store("spared", 0.0, 1, audit_version="2")
    assert ranks(cli) == {"honest": "no rival", "spared": "other audit"}


def test_the_overall_rank_needs_every_dataset_and_no_failure(cli):
    for dataset, extra_leakage in (("first", 0), ("second", 0.4)):
        store("original", 1, 1, dataset=dataset)
        store("fair", 0.5 + extra_leakage, 1, dataset=dataset)
        store("good", 0.3 + extra_leakage, 1, dataset=dataset)
        store("fragile", None if dataset == "second" else 0, 1, dataset=dataset)
        # This eraser's version differs between the datasets.
        store("edited", 0, 1, dataset=dataset, eraser_fields={"version": dataset})
        store("careless", 0, 1, dataset=dataset)
    store("absent", 0, 1)
    # This dataset has nothing to erase and gives no rank, but a failure on it still counts.
    store("original", 0.01, 1, dataset="empty")
    store("careless", None, 1, dataset="empty")

    incomplete = dict.fromkeys(["fragile", "absent", "edited", "careless"], "incomplete")
    assert ranks(cli, dataset="(overall)") == {"good": "1", "fair": "2", **incomplete}
    overall = [row for row in sheet(cli) if row["dataset"] == "(overall)"]
    assert float(column(overall, "score ↑")["good"]) == pytest.approx(0.5)
    assert ranks(cli, "--max-leakage=0.8", dataset="(overall)")["fair"] == "over"
    assert "give no rank: empty" in flowed(cli("leaderboard").stdout)


def test_a_table_says_when_two_copies_of_its_control_disagree(cli):
    for seed, leakage in [(0, 0.9), (0, 0.901), (1, 0.8)]:
        store("original", leakage, 1, seed=seed)
    store("gentle", 0.5, 0.9)
    assert "more than once" not in flowed(cli("leaderboard").stdout)
    store("original", 0.7, 1, seed=1)
    assert "more than once, with leakages up to 0.10 apart" in flowed(cli("leaderboard").stdout)


def test_an_overall_heading_keeps_long_parameters_only_where_they_are_needed(cli):
    long = ":encoder=a-model-with-a-very-long-name"
    labels = [f"alone{long}", "short:rows=5", f"twin{long}1", f"twin{long}2"]
    for label in labels:
        store("original", 1, 1, dataset=label)
        store("gentle", 0.5, 0.9, dataset=label)
    overall = cli("leaderboard", "--format=md").stdout.partition("Overall")[2]
    assert {"alone", *labels[1:]} <= set(overall.split())


def test_under_a_budget_the_overall_table_shows_what_it_ranks_by(cli):
    for dataset in ("first", "second"):
        store("original", 1, 1, dataset=dataset)
        store("gentle", 0.5, 0.9, dataset=dataset)
    overall = cli("leaderboard", "--max-leakage=0.6").stdout.partition("Overall")[2]
    assert "Mean retention" in overall
    assert "0.90" in overall
    assert "0.45" not in overall  # That is the score.


def test_an_eraser_on_other_seeds_gets_no_rank_and_lowers_no_other(cli):
    for name, leakage, seed in [("original", 1, 2), ("late", 0.9, 2), ("original", 1, 1)]:
        store(name, leakage, 1, seed=seed)
    for name, leakage in [("best", 0.1), ("second", 0.5)]:
        store(name, leakage, 1, seed=1)
    output = cli("leaderboard").stdout
    for row in (r"best +1 +1 \*", r"second +1 +2 ", r"late +1 +other seeds"):
        assert re.search(row, output)
    assert "run on a seed among 1." in flowed(output)


def test_a_failed_seed_is_not_averaged_away(cli):
    for seed, leakage in enumerate([0.0, None]):
        store("original", 1, 1, seed=seed)
        store("flaky", leakage, 1, seed=seed)
    assert ranks(cli) == {"flaky": "failed"}


@pytest.mark.parametrize(
    ("guessing", "probe", "leakage", "is_flagged"),
    [
        (0.5, 0.52, 0.9, True),
        (0.5, 0.52, 0.08, False),
        (0.5, 0.8, 0.9, False),
        (0.95, 0.95, 0.5, True),
    ],
)
def test_a_fooled_probe_is_flagged(cli, guessing, probe, leakage, is_flagged):
    store("original", 1, 1, other_scores={"probe": 1}, guessing=guessing)
    store("it", leakage, 1, other_scores={"probe": probe}, guessing=guessing)
    assert column(sheet(cli), "fools probe") == {"original": "False", "it": str(is_flagged)}
    for format_name in ("terminal", "md", "tex"):
        assert (" ! " in cli("leaderboard", f"--format={format_name}").stdout) == is_flagged


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("name", ["short", "long:" + "parameter=0.001," * 9])
def test_every_column_is_shown_within_120_characters(cli, seeds, name):
    others = {f"metric-{index}": 1000.0 * index for index in range(14)}
    for dataset in range(12):
        for seed in range(seeds):
            for label, leakage in (("original", 1), (name, 0.5), ("rival", 0.4)):
                store(
                    label, leakage, 1, dataset=f"dataset-{dataset}", seed=seed, other_scores=others
                )
    output = cli("leaderboard").stdout
    assert max(map(len, output.splitlines())) <= 120
    assert all(output.count(f"{metric} ↑") == 12 for metric in ["leakage", *others])


@pytest.mark.parametrize("limit", [[], ["--max-leakage=0.5"]])
def test_scores_within_half_a_hundredth_tie(cli, limit):
    store("original", 0.8, 1)
    store("first", 0.2, 0.8)
    store("copy", 0.2, 0.8 - 5e-7)
    store("near", 0.2, 0.7955)
    store("behind", 0.2, 0.78)
    assert ranks(cli, *limit) == {"first": "1-3", "copy": "1-3", "near": "1-3", "behind": "4"}
