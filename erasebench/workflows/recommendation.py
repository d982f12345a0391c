"""After a run on the user's own data, recommend an eraser, and write a report on it.

A *cell* is one eraser on one dataset with one seed. An *entry* is an eraser's name with parameters,
as in `kram:epochs=50`. The run has not seen the test rows of its first seed. The report is an audit
on those rows, as `fit` makes one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from erasebench.errors import InputError
from erasebench.evaluation.job_runner import cell_conditions
from erasebench.log import warn
from erasebench.planning.cell import Cell
from erasebench.planning.components import non_default_parameters
from erasebench.planning.data_source import DataSource
from erasebench.planning.request import Selection
from erasebench.ranking.gate import judge
from erasebench.ranking.recommendation import (
    new_class_advice,
    oracle_advice,
    recommend,
    space_advice,
)
from erasebench.ranking.standings import DatasetRanking
from erasebench.results.store import Store
from erasebench.text.entries import Entry
from erasebench.workflows.audit_fit import audit_cell, audit_fit, stages_for
from erasebench.workflows.copied_columns import columns_that_apply_copies
from erasebench.workflows.report import Report, describe_removal
from erasebench.workflows.run import Run
from erasebench.workflows.run_price import RunPrice, price_in_run

_SEARCH = (
    "Given this limit and no eraser, `fit` searches further, and turns erasers down until one "
    "meets it."
)


@dataclass(frozen=True)
class Recommendation:
    """Which eraser to use on the user's data, and why."""

    sentences: list[str]
    #: The recommended eraser's cell with the first seed. None if no eraser qualifies.
    cell: Cell | None
    #: No eraser meets the limit on leakage as it is, so the search of `fit` is what is left to try.
    needs_search: bool = False
    #: The price of the recommended eraser, or if there is none, of the table's first.
    price: RunPrice = field(default_factory=RunPrice)

    @property
    def entry(self) -> Entry | None:
        """The eraser with all its non-default parameters, or None if none is recommended.

        Those include any that the run's profile set to shorten training, since `fit` does not set
        them.
        """
        if self.cell is None:
            return None
        eraser = self.cell.method
        return Entry(eraser.cls.name, non_default_parameters(eraser.cls, eraser.parameters))


def require_usable_options(
    selection: Selection,
    source: DataSource | None,
    report: Report | None,
    *,
    keep_space: bool,
    is_dry_run: bool,
) -> None:
    """Refuse --keep-space and --report before a run, if it will make no recommendation."""
    if keep_space and source is None:
        raise InputError("--keep-space is for the recommendation on --data. Leave it out.")
    if report is None:
        return
    if source is None or selection.shard or is_dry_run:
        raise InputError("--report is for a whole run on --data. For a suite, give --format html.")
    report.require_usable(*source.files)


def recommend_eraser(
    run: Run, datasets: Sequence[DatasetRanking], *, keep_space: bool
) -> Recommendation:
    """Recommend the best eraser of the first of these rankings.

    Any further ranking is on a class that the erasers were not fitted on, and only adds advice.
    With `keep_space`, an eraser qualifies only if its output stays in the input's space, and it
    stores no train rows.
    """
    task_metric = run.setup.suite.task_metric
    advice = recommend(
        datasets[0], task_metric.label if task_metric else None, keep_space=keep_space
    )
    method = advice.method
    price = price_in_run(run.setup.price, datasets[0], method)
    if method is None:
        sentences = [*advice.sentences, _SEARCH] if advice.misses_budget else advice.sentences
        return Recommendation(sentences, cell=None, needs_search=advice.misses_budget, price=price)
    sentences = [
        *advice.sentences,
        *oracle_advice(method.record.needs_concept, method.record.new_class),
        *new_class_advice(method, datasets),
        space_advice(method.keeps_space),
        _independence_sentence(run.cells[0]),
    ]
    cell = next(cell for cell in run.cells if cell.method.label == method.label)
    return Recommendation(sentences, cell, price=price)


def _independence_sentence(first_cell: Cell) -> str:
    """Say which rows had no part in the choice, and how to audit the eraser on them."""
    command = f"`fit` with seed {first_cell.seed}" if first_cell.seed else "`fit`"
    return (
        f"It was chosen without the {first_cell.settings.set_aside_rows:,} test rows, on which "
        f"{command} audits it."
    )


def write_report(
    report: Report,
    run: Run,
    source: DataSource,
    datasets: Sequence[DatasetRanking],
    recommendation: Recommendation,
) -> None:
    """Audit the recommended eraser, or the data as it is if there is none, and write the report.

    The eraser is fitted again, on the split that has the test rows. Nothing is written if no cell
    has a score, or if a report exists and a cell that once had scores has now failed.
    """
    if not any(result.status == "ok" for result in run.results):
        return
    if report.path.exists() and _has_failed_rerun(run):
        warn(f"{report.path} is left as it was, since a cell that had scores has now failed.")
        return
    user_data = run.setup.user_data
    assert user_data is not None
    chosen = recommendation.cell
    stages = stages_for(replace(audit_cell(run.setup), method=(chosen or run.cells[0]).method))
    fit = None
    if chosen:
        with cell_conditions(chosen):
            fit = stages.fit()
    audit = audit_fit(run.setup, stages, fit, columns_that_apply_copies(user_data))
    what_was_removed = "Nothing."
    if chosen:
        what_was_removed = describe_removal(user_data, chosen.method)
        audit = audit.with_notes(
            "The eraser was chosen on other rows than this audit's test rows. So the figures of "
            "the recommendation and of the alternatives differ a little from the audit's."
        )
    report.write(
        audit,
        user_data,
        files={"Data": source.data, "Labels": source.labels},
        method=[what_was_removed, *recommendation.sentences],
        verdict=judge(audit, run.setup.selection.max_leakage),
        tried=datasets[0],
        erasure=(stages, fit),
    )


def _has_failed_rerun(run: Run) -> bool:
    """Return whether a cell failed in this run that has scores from an earlier one."""
    failed = {result.cell_id for result in run.results if result.status == "failed"}
    if not failed:
        return False
    stored = Store(run.out).read_all(warns=False)
    return any(result.cell_id in failed and result.status == "ok" for result in stored)
