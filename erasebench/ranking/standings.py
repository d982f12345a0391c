"""Score the erasers of one table, and mark the front and those that fool the probe."""

import math
from operator import sub
from statistics import fmean, mode

from erasebench.ranking.notes import new_class_notes
from erasebench.ranking.places import assign_places
from erasebench.ranking.readings import deciding_leakage
from erasebench.ranking.table import Figure, Row, Standing, Table
from erasebench.ranking.uncertainty import TIE, Sampled
from erasebench.results.result import Ranking

#: With a noise floor above this, the test set is too small to tell little leakage from none.
HIGHEST_USEFUL_FLOOR = 0.15
# A probe says "erased" when it gets less than this share of the way from guessing to perfect.
_ERASED = 0.2
# The audit disagrees when its whole interval lies this far above the probe.
_DISAGREEMENT = 0.1


def score(leakage: float, original_leakage: float, retention: float) -> float:
    removed = 1 - leakage / original_leakage if original_leakage > 0 else 0.0
    # Not min and max, which would take most of a leaderboard's time.
    if removed <= 0 or retention <= 0:
        return 0.0
    return (removed if removed < 1 else 1.0) * (retention if retention < 1 else 1.0)


def product(*factors: float) -> float:
    return math.prod(min(max(each, 0.0), 1.0) for each in factors)


def rank(table: Table, ranking: Ranking, budget: float | None) -> None:
    table.ranking, table.budget = ranking, None if ranking.product else budget
    control = next((row for row in table.rows if row.label == ranking.control), None)
    obstacle = _obstacle(table, ranking, control)
    # A probe that fails on the untouched vectors was fooled by nobody.
    is_blind = control is not None and _fools_probe(table, ranking, control)
    for row in table.rows:
        if obstacle or control is None:
            row.standing = Standing(Figure("skipped", undefined=True))
        else:
            row.standing = _standing(table, ranking, row, control)
        row.standing.fools_probe = not is_blind and _fools_probe(table, ranking, row)
    _mark_front(table, ranking)
    assign_places(table)
    blind = f"{ranking.probe} fails even on {ranking.control}, so its column shows nothing."
    table.notes[:0] = filter(None, [obstacle, *_notes(table, ranking), blind if is_blind else ""])


def _obstacle(table: Table, ranking: Ranking, control: Row | None) -> str:
    if ranking.product:
        is_scored = control and all(
            table.figure(control, e).status == "ok" for e in ranking.product
        )
        return "" if is_scored else f"No rank: the control, {ranking.control}, has no score."
    if control is None or table.figure(control, ranking.leakage).mean is None:
        return f"No rank: the control, {ranking.control}, has no leakage to compare with."
    for each in control.by_seed(ranking.leakage).values():
        if each.value is not None and each.value <= (each.floor or 0):
            return (
                f"No rank, as there is nothing to erase: the leakage of {ranking.control}, "
                f"{each.value:.2f}, is within the noise floor of {each.floor or 0:.2f}."
            )
    return ""


def _standing(table: Table, ranking: Ranking, row: Row, control: Row) -> Standing:
    metrics = ranking.factors
    if row.status == "failed":
        return Standing(Figure("failed"), left_out="failed")
    for figure in (table.figure(row, metric) for metric in metrics):
        if figure.mean is None:
            return Standing(Figure(figure.status, undefined=figure.undefined))
    factors = [Sampled.of(row.by_seed(metric)) for metric in metrics]
    if ranking.product:
        scores = Sampled.paired(product, *factors)
    else:
        before = Sampled.of(control.by_seed(ranking.leakage))
        scores = Sampled.paired(score, factors[0], before, factors[1])
    if not scores.by_seed:
        return Standing(Figure(None))
    figure = Figure("ok", scores.mean, scores.spread, scores.margin)
    if row.superseded:
        return Standing(figure, left_out="older")
    if row.eraser.curve:  # Ranking them would choose a parameter on test rows.
        return Standing(figure)
    if _audits(row, metrics) != _audits(control, metrics):
        return Standing(figure, left_out="other audit")
    if _usual_seeds(table).isdisjoint(row.scores):  # It would tie with everyone.
        return Standing(figure, left_out="other seeds")
    if table.budget is None:
        return Standing(figure, [scores], is_baseline=bool(ranking.product) and row is control)
    is_over = leakage_against_limit(table, row) > table.budget
    return Standing(figure, [factors[1]], left_out="over" if is_over else "")


def leakage_against_limit(table: Table, row: Row) -> float:
    """Return the row's leakage, or that of a class, subgroup or range that clearly leaks more.

    This is the figure that the gate of `audit` compares with a limit, averaged over the seeds.
    """
    assert table.ranking is not None
    scores = row.by_seed(table.ranking.leakage).values()
    return fmean(deciding_leakage(score.value or 0, score.details) for score in scores)


def _usual_seeds(table: Table) -> frozenset[int]:
    rows = (row for row in table.rows if not (row.superseded or row.eraser.curve))
    return mode(frozenset(row.scores) for row in rows)


def _audits(row: Row, metrics: tuple[str, ...]) -> set[object]:
    """The ranking metrics, with their attackers. A weaker panel must win nobody a place."""
    return {each.identity for metric in metrics for each in row.by_seed(metric).values()}


def _fools_probe(table: Table, ranking: Ranking, row: Row) -> bool:
    data, probe = table.sample.data, table.figure(row, ranking.probe).mean
    leakage = table.figure(row, ranking.leakage)
    if data is None or not data.guessing or probe is None or leakage.mean is None:
        return False
    perfect = 1.0 if data.concept_kind == "categorical" else 0.0
    probed = max((probe - data.guessing) / ((perfect - data.guessing) or 1), 0)
    least = leakage.mean - (leakage.margin or 0)
    return probed <= _ERASED and least > max(probed + _DISAGREEMENT, leakage.floor or 0)


def _mark_front(table: Table, ranking: Ranking) -> None:
    """On the front, no row of the section is as good on every count and better on one."""
    signs = {each: -1 if each == ranking.leakage else 1 for each in ranking.factors}
    points = [
        (row, standing, [sign * (table.figure(row, e).mean or 0) for e, sign in signs.items()])
        for row in table.rows
        if (standing := row.standing) and standing.merits
    ]
    for row, standing, point in points:
        standing.on_front = row.competes and not any(
            other.section == row.section and _dominates(theirs, point)
            for other, _, theirs in points
        )


def _dominates(first: list[float], second: list[float]) -> bool:
    leads: list[float] = [*map(sub, first, second)]
    return min(leads) >= 0 and max(leads) > TIE


def _notes(table: Table, ranking: Ranking) -> list[str]:
    notes = []
    floors = [floor for row in table.rows if (floor := table.figure(row, ranking.leakage).floor)]
    if floors:
        span = " to ".join(dict.fromkeys(f"{each:.2f}" for each in (min(floors), max(floors))))
        notes.append(f"Noise floor of leakage: {span}.")
        if max(floors) > HIGHEST_USEFUL_FLOOR:
            notes[-1] += " The test set is too small to tell low leakage from none."
    notes += new_class_notes(table)
    standings = [row.standing for row in table.rows if row.standing]
    if table.budget is not None:
        notes.append(
            f"Ranked by retention, among erasers with leakage up to {table.budget:g}; others "
            "are 'over'. So is one with a class or a range of values that clearly leaks more."
        )
        if not any(standing.qualifies for standing in standings):
            notes[-1] += " None qualifies."
        if floors and table.budget < max(floors):
            notes[-1] += " That budget is below the noise floor, so luck may decide who meets it."
        if table.sample.missing_attackers:
            notes.append(
                "These results met only some of the attackers, so a place here does not show that "
                "the limit is met. `erasebench run --max-leakage` scores them with all."
            )
    if any(standing.left_out == "other audit" for standing in standings):
        notes.append(
            "'other audit': measured with other attackers or another version of the metrics than "
            f"{ranking.control} was. Run both again in one call."
        )
    if any(standing.left_out == "other seeds" for standing in standings):
        seeds = ", ".join(map(str, sorted(_usual_seeds(table))))
        notes.append(f"'other seeds': it has no place until it has run on a seed among {seeds}.")
    return notes
