"""Places, ties, the front and the overall rank, from results whose numbers are given."""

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

TEMPLATE = json.loads(next((ROOT / "tests/stored/v1").rglob("original/seed-0.json")).read_text())
# What the resampled test rows do to every eraser alike.
SHARED = np.random.default_rng(0).normal(size=200)


def store(name, leakage, retention, *, dataset="first", seed=0, own=0.0, shared=0.0, **changes):
    """Write a result. `own` and `shared` are the standard errors of its leakage."""

    def score(metric, value, **more):
        outcome = {"value": value} if value is not None else {"status": "failed", "value": None}
        names = {"name": metric, "label": metric, "heading": metric}
        return (
            TEMPLATE["scores"][0] | names | outcome | {"version": changes.get("audit", "1")} | more
        )

    errors = shared * SHARED + own * np.random.default_rng([*name.encode()]).normal(size=200)
    draws = Draws.around(0, errors.tolist()).model_dump()
    scores = [score("leakage", leakage, draws=draws, floor=0.05), score("retention", retention)]
    scores += [score(metric, value) for metric, value in changes.get("others", {}).items()]
    eraser = {"name": name, "label": name, "is_control": name == "original", "position": 1}
    result = TEMPLATE | {
        "dataset": TEMPLATE["dataset"] | vars(parse_entry(dataset)) | {"label": dataset},
        "data": TEMPLATE["data"] | {"guessing": changes.get("guessing", 0.5)},
        "eraser": TEMPLATE["eraser"] | eraser | changes.get("eraser", {}),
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
    (folder / f"{len([*folder.iterdir()])}.json").write_text(json.dumps(result))


def places(cli, *flags, dataset="first"):
    rows = [row for row in sheet(cli, *flags) if row["dataset"] == dataset]
    return {
        row["eraser"]: "-".join(dict.fromkeys([row["score place"], row["score worst place"]]))
        or row["no place because"]
        for row in rows
        if row["eraser"] != "original"
    }


def test_the_score_is_the_share_removed_times_retention_and_sorts_the_rows(cli):
    store("original", 0.8, 1)
    store("worse", 0.9, 1)
    store("mild", 0.6, 0.9)
    store("strong", 0.2, 0.5)
    store("dominated", 0.3, 0.4)
    rows = sheet(cli)
    scores = {name: float(value) for name, value in column(rows, "score ↑").items()}
    expected = {"original": 0, "strong": 0.375, "dominated": 0.25, "mild": 0.225, "worse": 0}
    assert [*scores] == [*expected]
    assert scores == pytest.approx(expected)
    assert places(cli) == {"strong": "1", "dominated": "2", "mild": "3", "worse": "4"}
    assert {row["eraser"] for row in rows if row["pareto front"] == "True"} == {"strong", "mild"}


@pytest.mark.parametrize(
    ("errors", "expected"), [({"own": 0.03}, ["1-2", "1-2"]), ({"shared": 0.03}, ["1", "2"])]
)
def test_ties_come_from_paired_intervals_and_not_from_overlap(cli, errors, expected):
    store("original", 1, 1)
    store("a", 0.30, 1, **errors)
    store("b", 0.32, 1, **errors)
    store("c", 0.70, 1, **errors)
    assert places(cli) == {"a": expected[0], "b": expected[1], "c": "3"}
    assert float(column(sheet(cli), "leakage margin")["a"]) == pytest.approx(1.96 * 0.03, rel=0.15)


def test_a_lead_that_changes_with_the_seed_is_a_tie(cli):
    for seed, leakage in enumerate([0.1, 0.5, 0.2]):
        store("original", 1, 1, seed=seed)
        store("moody", leakage, 1, seed=seed, own=0.001)
        store("steady", 0.35, 1, seed=seed, own=0.001)
    assert places(cli) == {"moody": "1-2", "steady": "1-2"}
    assert column(sheet(cli), "tied with")["moody"] == "steady"
    assert re.search(r"moody +1–2 \* +0\.73 ± 0\.21 \(0\.22–1\.00\)", cli("leaderboard").stdout)


@pytest.mark.parametrize("seeds", [2, 3, 5, 6, 10, 40])
def test_without_draws_the_interval_is_students(seeds):
    values = np.random.default_rng(0).normal(size=seeds)
    margin = Sampled({seed: [value] for seed, value in enumerate(values)}).margin
    assert margin == pytest.approx(stats.sem(values) * stats.t.ppf(0.975, seeds - 1), rel=0.005)


def test_a_budget_ranks_by_retention(cli):
    store("original", 1, 1)
    store("best score", 0.3, 0.9)
    store("faithful", 0.2, 0.5)
    store("thorough", 0.0, 0.45)
    assert places(cli, "--max-leakage=0.2") == {
        "faithful": "1",
        "thorough": "2",
        "best score": "over",
    }
    assert "below the noise floor" in cli("leaderboard", "--max-leakage=0.01").stdout
    for wrong in ("20", "nan"):
        cli("leaderboard", f"--max-leakage={wrong}", status=2)
    assert (
        "these are not"
        in cli("leaderboard", ROOT / "tests/stored/v1", "--max-leakage=1", status=2).stderr
    )


def test_those_that_see_more_labels_are_ranked_apart(cli):
    store("original", 1, 1)
    store("oracle", 0, 1, eraser={"needs_concept": True})
    store("tasked", 0.1, 1, eraser={"needs_task": True})
    store("plain", 0.5, 0.5)
    store("worse", 0.9, 0.1)
    store("worse oracle", 0.8, 0.5, eraser={"needs_concept": True})
    found = places(cli)
    assert [found[each] for each in ("plain", "oracle", "tasked")] == ["1", "1", "no rival"]
    assert column(sheet(cli), "pareto front")["plain"] == "True"


def test_with_nothing_to_erase_there_is_no_rank(cli):
    store("original", 0.04, 1)
    store("lucky", 0.0, 1)
    assert places(cli) == {"lucky": ""}
    assert "nothing to erase" in cli("leaderboard").stdout


def test_a_weaker_panel_wins_no_place(cli):
    store("original", 1, 1)
    store("honest", 0.5, 1)
    store("spared", 0.0, 1, audit="2")
    assert places(cli) == {"honest": "no rival", "spared": "other audit"}


def test_the_overall_rank_needs_every_dataset_and_no_failure(cli):
    for dataset, hard in (("first", 0), ("second", 0.4)):
        store("original", 1, 1, dataset=dataset)
        store("fair", 0.5 + hard, 1, dataset=dataset)
        store("good", 0.3 + hard, 1, dataset=dataset)
        store("fragile", None if hard else 0, 1, dataset=dataset)
        store("edited", 0, 1, dataset=dataset, eraser={"version": dataset})
        store("careless", 0, 1, dataset=dataset)
    store("absent", 0, 1)
    store("original", 0.01, 1, dataset="empty")
    store("careless", None, 1, dataset="empty")
    incomplete = dict.fromkeys(["fragile", "absent", "edited", "careless"], "incomplete")
    assert places(cli, dataset="(overall)") == {"good": "1", "fair": "2", **incomplete}
    overall = [row for row in sheet(cli) if row["dataset"] == "(overall)"]
    assert float(column(overall, "score ↑")["good"]) == pytest.approx(0.5)
    assert places(cli, "--max-leakage=0.8", dataset="(overall)")["fair"] == "over"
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
    assert "0.45" not in overall


def test_an_eraser_on_other_seeds_gets_no_place_and_takes_none(cli):
    for name, leakage, seed in [("original", 1, 2), ("late", 0.9, 2), ("original", 1, 1)]:
        store(name, leakage, 1, seed=seed)
    for name, leakage in [("best", 0.1), ("second", 0.5)]:
        store(name, leakage, 1, seed=1)
    shown = cli("leaderboard").stdout
    for row in (r"best +1 +1 \*", r"second +1 +2 ", r"late +1 +other seeds"):
        assert re.search(row, shown)
    assert "run on a seed among 1." in flowed(shown)


def test_a_failed_seed_is_not_averaged_away(cli):
    for seed, leakage in enumerate([0.0, None]):
        store("original", 1, 1, seed=seed)
        store("flaky", leakage, 1, seed=seed)
    assert places(cli) == {"flaky": "failed"}


@pytest.mark.parametrize(
    ("guessing", "probe", "leakage", "flagged"),
    [
        (0.5, 0.52, 0.9, True),
        (0.5, 0.52, 0.08, False),
        (0.5, 0.8, 0.9, False),
        (0.95, 0.95, 0.5, True),
    ],
)
def test_a_fooled_probe_is_flagged(cli, guessing, probe, leakage, flagged):
    store("original", 1, 1, others={"probe": 1}, guessing=guessing)
    store("it", leakage, 1, others={"probe": probe}, guessing=guessing)
    assert column(sheet(cli), "fools probe") == {"original": "False", "it": str(flagged)}
    for form in ("terminal", "md", "tex"):
        assert (" ! " in cli("leaderboard", f"--format={form}").stdout) == flagged


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("name", ["short", "long:" + "parameter=0.001," * 9])
def test_every_column_is_shown_within_120_characters(cli, seeds, name):
    others = {f"metric-{index}": 1000.0 * index for index in range(14)}
    for dataset in range(12):
        for seed in range(seeds):
            for label, leakage in (("original", 1), (name, 0.5), ("rival", 0.4)):
                store(label, leakage, 1, dataset=f"dataset-{dataset}", seed=seed, others=others)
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
    assert places(cli, *limit) == {"first": "1-3", "copy": "1-3", "near": "1-3", "behind": "4"}
