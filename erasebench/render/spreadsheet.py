"""CSV: the leaderboards, and the tidy export of every score."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from erasebench.ranking.leaderboard import part_scores
from erasebench.ranking.observations import Observation
from erasebench.ranking.table import Figure, Standing, Table
from erasebench.ranking.uncertainty import Sampled
from erasebench.render.columns import one_line
from erasebench.results.result import CURVE, KEPT_AFTER, Result, Score

_SCORE_FIELDS = ("suite", "dataset", "eraser", "seed", "metric", "value", "status")
_CONTEXT_FIELDS = ("reason", "profile", "table_id", "eraser_version", "higher_is_better")
_AUDIT_FIELDS = ("margin", "floor", "source", "eraser_revision", "protocol")
_LAST = ("protocol", "notes")


def render(tables: Sequence[Table], seen: Sequence[Observation] = ()) -> str:
    """All tables in one sheet. Each metric has a mean, a standard deviation and a place.

    Finders get a line for each observation.
    """
    records = [asdict(each) for each in seen]
    for table in tables:
        sample = table.sample
        notes = [*(f"{each}." for each in dict.fromkeys(table.groups)), *table.notes]
        for row in table.rows:
            record: dict[str, Any] = {
                "suite": sample.suite,
                "profile": sample.profile,
                "dataset": table.subject,
                "table_id": "" if table.is_overall or table.caption else _table_id(sample),
                "eraser": row.label,
                "section": row.section,
                "tuned": bool(row.eraser.tuning),
                "seeds": row.seeds,
                "status": row.status,
            }
            for column, figure in zip(table.columns, row.figures, strict=True):
                record |= _figure(column.label, column.higher_is_better, figure)
            record |= {"highlighted": True} if row.is_marked else {}
            if row.standing:
                is_score = not table.is_overall or table.budget is None
                record |= _standing(row.standing, "score" if is_score else "mean retention")
            records.append(record | {"protocol": sample.protocol, "notes": " ".join(notes)})
    names = dict.fromkeys(name for record in records for name in record if name not in _LAST)
    fields = [*names, *_LAST]
    return _csv([fields, *([record.get(name) for name in fields] for record in records)])


def _figure(label: str, higher_is_better: bool, figure: Figure) -> dict[str, Any]:
    value = figure.why_none if figure.mean is None else figure.mean
    optional = {
        "(the paper's)": figure.published,
        "margin": figure.margin,
        "floor": figure.floor,
        "source": figure.source or None,
        "rising": figure.is_rising if CURVE in figure.details else None,
        **{
            f"by {kind}": "; ".join(f"{name}: {each.value:.4f}" for name, each in named.items())
            for kind, named in figure.details.items()
        },
    }
    return {
        f"{label} {'↑' if higher_is_better else '↓'}": value,
        f"{label} sd": figure.spread,
        f"{label} place": figure.place,
        **{f"{label} {name}": each for name, each in optional.items() if each is not None},
    }


def _standing(standing: Standing, label: str) -> dict[str, Any]:
    best, worst = standing.places or (None, None)
    return {
        **_figure(label, True, standing.score),
        "score place": best,
        "score worst place": worst,
        "tied with": "; ".join(standing.tied_with),
        "no place because": standing.left_out,
        "pareto front": standing.on_front,
        "fools probe": standing.fools_probe,
        **({"does harm": True} if standing.score.harms else {}),
    }


def render_scores(results: Iterable[Result]) -> str:
    """One line per cell and metric, and one for each part of a metric."""
    lines = [
        (
            *(result.suite, result.dataset.label, result.eraser.label, result.seed),
            *(score.label, score.value, score.status, _reason(score)),
            *(result.profile, _table_id(result), result.eraser.version, score.higher_is_better),
            *(_margin(score), score.floor, score.source, result.eraser.revision, result.protocol),
        )
        for result in results
        for whole in sorted(result.scores, key=lambda score: (score.position, score.label))
        for score in (whole, *part_scores(whole, [*whole.parts, *whole.gaps]))
    ]
    return _csv([(*_SCORE_FIELDS, *_CONTEXT_FIELDS, *_AUDIT_FIELDS), *lines])


def _reason(score: Score) -> str:
    return f"{KEPT_AFTER} {score.rerun_fault}" if score.rerun_fault else score.reason


def _margin(score: Score) -> float | None:
    return Sampled.of({0: score}).margin if score.draws else None


def _table_id(result: Result) -> str:
    return result.data.table_id if result.data else ""


def _csv(lines: Iterable[Sequence[Any]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_inert, line) for line in lines)
    return output.getvalue()


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
