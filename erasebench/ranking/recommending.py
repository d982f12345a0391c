"""Say in plain words which eraser of a table to ship."""

from dataclasses import dataclass

from erasebench.ranking.gate import worst
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR
from erasebench.ranking.table import Row, Table
from erasebench.results.result import CLASSES

# Below this an eraser does next to nothing, or keeps next to nothing.
_USEFUL_SCORE = 0.02


@dataclass(frozen=True)
class Recommendation:
    row: Row | None
    sentences: list[str]


def recommend(table: Table, task_metric: str | None) -> Recommendation:
    """Never a control, nor an oracle, which would need the concept of every row that it erases."""
    ranking, budget = table.ranking, table.budget
    if ranking is None:
        return Recommendation(None, ["No recommendation: that needs leakage and retention."])

    def value(row: Row, metric: str | None) -> float | None:
        return table.figure(row, metric).mean

    def score(row: Row) -> float:
        return (row.standing.score.mean if row.standing else None) or 0.0

    rivals = [
        row
        for row in table.rows
        if row.standing and row.standing.merits
        if not (row.eraser.is_control or row.eraser.needs_concept)
    ]
    if not rivals:
        return Recommendation(None, ["No recommendation: no eraser has a rank. See the notes."])
    within = [row for row in rivals if row.standing and row.standing.qualifies]
    if not within:
        nearest = min(rivals, key=lambda row: value(row, ranking.leakage) or 0)
        return Recommendation(
            None,
            [
                f"No recommendation: no eraser qualifies for --max-leakage {budget:g}. The lowest "
                f"leakage is {value(nearest, ranking.leakage):.2f}, by {nearest.label}."
            ],
        )
    with_task = {row.label: each for row in within if (each := value(row, task_metric)) is not None}
    if budget is None:
        best, why = max(within, key=score), "the best score"
        if score(best) < _USEFUL_SCORE:
            return Recommendation(
                None,
                ["No recommendation: no eraser lowers leakage and keeps something of the rest."],
            )
    elif with_task:
        best = max(within, key=lambda row: with_task.get(row.label, float("-inf")))
        why = f"the best task score among erasers with leakage up to {budget:g}"
        why += " (the table's places go by retention)"
    else:
        best = max(within, key=lambda row: value(row, ranking.retention) or 0)
        why = f"the best retention among erasers with leakage up to {budget:g}"

    control = next(row for row in table.rows if row.label == ranking.control)
    sentences = [
        f"Recommendation: {best.label}, which has {why}.",
        f"No attacker found more leakage than {value(best, ranking.leakage):.2f}, from "
        f"{value(control, ranking.leakage):.2f} before. "
        f"Retention is {value(best, ranking.retention):.2f}.",
    ]
    if len(rivals) == 1:
        sentences.append("It had no rival here, so another eraser may do better.")
    if best.label in with_task and (before := value(control, task_metric)) is not None:
        sentences.append(
            f"The task score is {with_task[best.label]:.2f}, from {before:.2f} before."
        )
        if budget is None:
            sentences.append("Give --max-leakage X to choose by the task score within that budget.")
    if best.standing and best.standing.tied_with and not (with_task and budget is not None):
        sentences.append(f"These rows cannot tell it from {', '.join(best.standing.tied_with)}.")
    if (floor := table.figure(best, ranking.leakage).floor or 0) > HIGHEST_USEFUL_FLOOR:
        sentences.append(
            f"Beware: with a noise floor of {floor:.2f} the test set is too small to tell, and the "
            "true leakage may be far higher. Label more rows."
        )
    if classes := table.figure(best, ranking.leakage).details.get(CLASSES):
        name = worst(classes)
        if classes[name].value > max(classes[name].floor or 0, budget or 0):
            sentences.append(
                f"The class {name!r} leaks most: {classes[name].value:.2f} against the rest"
                + ("." if budget is None else ", which is beyond the budget.")
            )
    margin = table.figure(best, ranking.leakage).margin or 0
    if budget is not None and (value(best, ranking.leakage) or 0) + margin > budget:
        sentences.append("The interval of its leakage reaches beyond the budget.")
    return Recommendation(best, sentences)


def space_advice(is_same_space: bool | None) -> str:
    if is_same_space:
        return (
            "Its output stays in the original space, so downstream models can take it without "
            "retraining. Check their scores all the same."
        )
    return "Its output is in a new space, so downstream models need retraining on it."
