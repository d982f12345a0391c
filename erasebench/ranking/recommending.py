"""Say in plain words which eraser of a table to ship."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from erasebench.ranking.gate import subject_of
from erasebench.ranking.readings import readings_in
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR, leakage_against_limit
from erasebench.ranking.table import Figure, Row, Table
from erasebench.ranking.uncertainty import Sampled, is_clear_lead
from erasebench.results.audit import worst

# Below this an eraser does next to nothing, or keeps next to nothing.
_USEFUL_SCORE = 0.02
_EDGES = (
    "needs no label when it is used",
    "keeps the space",
    "stores no rows",
    "is cheap to serve",
)


@dataclass(frozen=True)
class Recommendation:
    row: Row | None
    sentences: list[str]


def recommend(table: Table, task_metric: str | None, *, keep_space: bool = False) -> Recommendation:
    """Never a control. Nor an oracle, where the concept is to be hidden from those who use it."""
    ranking, budget = table.ranking, table.budget
    if ranking is None:
        needed = " and ".join(table.product.factors) if table.product else "leakage and retention"
        return Recommendation(None, [f"No recommendation: that needs {needed}."])

    def value(row: Row, metric: str | None) -> float | None:
        return table.figure(row, metric).mean

    rivals = [
        row
        for row in table.rows
        if row.standing and row.standing.merits
        if not (row.eraser.is_control or (row.eraser.needs_concept and not ranking.product))
    ]
    if not rivals:
        return Recommendation(None, ["No recommendation: no eraser has a rank. See the notes."])
    within = [row for row in rivals if row.standing and row.standing.qualifies]
    if not within:
        leakages = {row.label: leakage_against_limit(table, row) for row in rivals}
        nearest = min(leakages, key=lambda label: leakages[label])
        return Recommendation(
            None,
            [
                f"No recommendation: no eraser qualifies for --max-leakage {budget:g}. The lowest "
                f"leakage is {leakages[nearest]:.2f}, by {nearest}."
            ],
        )
    control = next(row for row in table.rows if row.label == ranking.control)
    if not (useful := [row for row in within if _is_gain(row, control)]):
        why = "no eraser measurably lowers leakage and keeps something of the rest"
        if ranking.product:
            why = "no eraser measurably beats doing nothing. Keep the vectors as they are"
        return Recommendation(
            None, [f"No recommendation: {why}{'' if budget is None else ', within the limit'}."]
        )
    if keep_space and not (useful := [row for row in useful if not any(_burden(table, row)[1:3])]):
        why = "no eraser that helps keeps the space and stores no rows. Leave out --keep-space"
        return Recommendation(None, [f"No recommendation: {why}."])

    with_task = {row.label: each for row in useful if (each := value(row, task_metric)) is not None}
    if budget is None:
        metric, why = None, "the best score"
    elif with_task:
        metric, useful = task_metric, [row for row in useful if row.label in with_task]
        why = f"the best task score among erasers with leakage up to {budget:g}"
        why += " (the table's places go by retention)"
    else:
        metric = ranking.retention
        why = f"the best retention among erasers with leakage up to {budget:g}"
    if keep_space:
        why += ", of those that keep the space"
    merits = {row.label: _merit(row, metric) for row in useful}
    useful.sort(key=lambda row: -merits[row.label].mean)
    tied = [row for row in useful if _is_tie(merits[useful[0].label], merits[row.label])]
    best = min(tied, key=lambda row: _burden(table, row))
    if best is not useful[0]:
        leader, ours = _burden(table, useful[0]), _burden(table, best)
        edge = next(text for text, a, b in zip(_EDGES, ours, leader, strict=True) if a < b)
        why = f"{why} within the margin of error, and unlike {useful[0].label} {edge}"

    sentences = [f"Recommendation: {best.label}, which has {why}.", _gains(table, best, control)]
    plain = [row for row in useful if not row.eraser.needs_concept]
    if best.eraser.needs_concept and plain:
        score = merits[plain[0].label].mean
        sentences.append(f"Without the label, the best is {plain[0].label}, at {score:.2f}.")
    if len(rivals) == 1:
        sentences.append("It had no rival here, so another eraser may do better.")
    if best.label in with_task and (before := value(control, task_metric)) is not None:
        sentences.append(
            f"The task score is {with_task[best.label]:.2f}, from {before:.2f} before."
        )
        if budget is None:
            sentences.append("Give --max-leakage X to choose by the task score within that budget.")
    if others := [row.label for row in tied if row is not best]:
        sentences.append(f"These rows cannot tell it from {', '.join(others)}.")
    return Recommendation(best, sentences + ([] if ranking.product else _doubts(table, best)))


def _gains(table: Table, best: Row, control: Row) -> str:
    assert table.ranking is not None
    factors = table.ranking.factors
    now, was = ([table.figure(row, each).mean for each in factors] for row in (best, control))
    if not table.ranking.product:
        return (
            f"No attacker found more leakage than {now[0]:.2f}, from {was[0]:.2f} before. "
            f"Retention is {now[1]:.2f}."
        )
    changes = map("{} from {:.2f} to {:.2f}".format, factors, was, now)
    before, after = (_merit(row, None).mean for row in (control, best))
    return f"It takes the score from {before:.2f} to {after:.2f}: {', and '.join(changes)}."


def _doubts(table: Table, best: Row) -> list[str]:
    assert table.ranking is not None
    leakage, budget, sentences = table.figure(best, table.ranking.leakage), table.budget, []
    if (floor := leakage.floor or 0) > HIGHEST_USEFUL_FLOOR:
        sentences.append(
            f"Beware: with a noise floor of {floor:.2f} the test set is too small to tell, and the "
            "true leakage may be far higher. Label more rows."
        )
    parts = [each for each in readings_in(leakage.details) if each.scope in ("class", "range")]
    if budget is None and (part := worst(parts)) and part.is_beyond_luck:
        sentences.append(f"Against the rest, {subject_of(part)} leaks most: {part.leakage:.2f}.")
    if budget is not None and (leakage.mean or 0) + (leakage.margin or 0) > budget:
        sentences.append("The interval of its leakage reaches beyond the budget.")
    return sentences


def _is_gain(row: Row, control: Row) -> bool:
    """Over doing nothing. By the audit that scores 0, like a constant output."""
    score = row.standing.score if row.standing else Figure(None)
    gain = (score.mean or 0, score.margin or 0)
    if control.competes:
        gain = _merit(row, None).lead_over(_merit(control, None)) or (0, 0)
    return gain[0] >= _USEFUL_SCORE and gain[0] > gain[1]


def _merit(row: Row, metric: str | None) -> Sampled:
    assert row.standing is not None
    return Sampled.of(row.by_seed(metric)) if metric else row.standing.merits[0]


def _is_tie(leader: Sampled, other: Sampled) -> bool:
    lead = leader.lead_over(other)
    return lead is None or not is_clear_lead(*lead)


def _burden(table: Table, row: Row) -> tuple[bool, bool, bool, float]:
    """In the order of `_EDGES`. Up to one full matrix, sizes count as equal, and then by tens."""
    width = table.sample.data.width if table.sample.data else 1
    size = math.inf if row.saved_bytes is None else row.saved_bytes / (8 * (width + 16) ** 2)
    return (
        row.eraser.needs_concept,
        not row.same_space,
        row.eraser.stores_rows,
        size if size == math.inf else math.ceil(math.log10(max(size, 1))),
    )


def on_a_new_class(chosen: Row, tables: Sequence[Table]) -> list[str]:
    """What a table of an unseen class says of it, if there is one."""
    for table in (each for each in tables if each.mark and each.is_of_dataset and each.ranking):
        assert table.ranking is not None
        scores = {row.label: row.standing.score for row in table.rows if row.standing}
        own, usual = (scores.get(e, Figure(None)) for e in (chosen.label, table.ranking.control))
        if own.mean is not None and usual.mean is not None:
            harm = " That is harm, so fit again whenever a class is added." if own.harms else ""
            return [
                f"On a class that it had not seen, it scored {own.mean:.2f}, and doing nothing "
                f"{usual.mean:.2f}.{harm}"
            ]
    return []


def oracle_advice(needs_concept: bool, new_class: str) -> list[str]:
    if not needs_concept:
        return []
    rule = f"A row of a class that it was not fitted on {new_class or 'is refused'}."
    return [f"It needs each row's label whenever it is used. {rule}"]


def space_advice(is_same_space: bool | None) -> str:
    if is_same_space:
        return (
            "Its output stays in the original space, so downstream models can take it without "
            "retraining. Check their scores all the same."
        )
    return (
        "Its output is in a new space, in some columns or in all, so downstream models need "
        "retraining on it."
    )
