"""The public functions that compute cells: `run`, `tune`, `study` and `verify`.

A *cell* is one method on one dataset with one seed. A *suite* lists the datasets, erasers and
metrics that run together. An *entry* is a plugin's name with parameters, as in "kram:epochs=50".
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

import pandas as pd
from pydantic import Field, NonNegativeInt

from erasebench.api.own_data import python_report
from erasebench.api.validation import Count, NonNegative, Positive, Share, validated
from erasebench.errors import InputError
from erasebench.log import log
from erasebench.planning.argument_types import (
    Entries,
    Jobs,
    Location,
    Locations,
    Names,
    Plugins,
    as_names,
    as_path,
    as_paths,
    as_text,
    as_tuple,
)
from erasebench.planning.arguments import (
    DataArguments,
    as_entries,
    as_plugins,
    execution_of,
    optional_data_source,
    suite_encoder,
    suite_finders,
)
from erasebench.planning.data_source import Labels
from erasebench.planning.request import Selection, Shard, Workers, default_profile
from erasebench.planning.suite import ProfileName
from erasebench.render.frame import text_frame
from erasebench.results.result import Result, require_some
from erasebench.workflows import recommendation as recommending
from erasebench.workflows import run as run_workflow
from erasebench.workflows import verify as verify_workflow
from erasebench.workflows.against import Against
from erasebench.workflows.study import study as study_workflow
from erasebench.workflows.tune import tune as tune_workflow
from erasebench.workflows.tune.search import SearchBudget

_OUT = "erasebench-out"


@validated
def run(
    suite: Location | None = None,
    *,
    data: Any = None,
    concept: Labels = None,
    erasers: Entries = (),
    datasets: Entries = (),
    metrics: Entries = (),
    attackers: Entries = (),
    plugins: Plugins = (),
    against: Location | None = None,
    tuned: bool = False,
    profile: ProfileName | None = None,
    tables: Names = (),
    max_rows: Count | None = None,
    all_pairs: bool = False,
    seeds: Count | None = None,
    first_seed: NonNegativeInt | None = None,
    sweep: Count | None = None,
    shard: tuple[Count, Count] | None = None,
    max_leakage: Share | None = None,
    keep_space: bool = False,
    report: Location | None = None,
    format: Literal["terminal", "md", "csv", "tex", "html"] | None = None,
    layout: Literal["summary", "paper", "details"] | None = None,
    paper_values: bool = True,
    bib: Location | None = None,
    dry_run: bool = False,
    device: str = "cpu",
    threads: Count = 1,
    jobs: Jobs = 1,
    timeout: Positive | None = None,
    max_memory: Positive | None = None,
    scheduler: Location | None = None,
    keep_fits: NonNegative | None = None,
    out: Location = _OUT,
    **columns: Unpack[DataArguments],
) -> Any:
    """Run a suite, or rank erasers on your own `data`, as `erasebench run` does.

    Every flag of that command is an argument here, and one that can be repeated takes a list.

    Args:
        data: vectors, with `concept`, `task`, `group` and `split` as one label per row; or a data
            frame or a file, with those as names of columns.
        erasers: entries such as "kram:epochs=50", or classes or instances.
        plugins: files, or classes.
        profile: "quick" by default, "standard" with `tuned`, or with `against` the profile of those
            results.
        tables: in the profile "paper", the only tables to fill, such as "Table 2".
        shard: the part's number and the number of parts, as in `(1, 8)`.
        jobs: worker processes, or "auto". With one and no limit, cells run in the caller's process.
            Otherwise a script needs `if __name__ == "__main__":`.
        timeout: seconds after which a cell fails.
        max_memory: gigabytes beyond which a cell fails.
        scheduler: the address of a Dask scheduler, to run the cells there.

    Returns:
        A data frame with a row for each dataset and eraser, best first: `place`, `score`, and each
        metric's mean over the seeds. A cell that failed or was skipped has its `status` and
        `reason`. Finders get a row for each fit, test set, group and metric, with a `value` or the
        reason in `gap`. With `data`, `attrs["recommendation"]` says which eraser to use, and
        `attrs["recommended"]` is its entry for `erasebench.fit`, or None. `attrs["price"]` is as
        in an audit, for the eraser `attrs["priced"]`: the recommended one, or else the first.

        With a `format`, it returns the command's tables as text. With `dry_run` or `shard`, it
        returns a row for each cell.
    """
    if shard:
        shard_number, shard_count = shard
        if shard_number > shard_count:
            raise InputError(
                f"shard must be (I, N) with I from 1 to N, such as (1, 8), not {shard}."
            )
    source = optional_data_source(data, concept, columns)
    selection = Selection(
        suite=as_text(suite),
        plugins=as_plugins(plugins, erasers),
        erasers=as_entries(erasers),
        datasets=as_entries(datasets),
        metrics=as_entries(metrics),
        attackers=as_entries(attackers),
        finders=suite_finders(data, columns),
        encoder=suite_encoder(data, columns),
        is_tuned=tuned,
        profile=profile or default_profile(is_tuned=tuned),
        tables=as_names(tables),
        max_rows=max_rows,
        seeds=seeds,
        first_seed=first_seed or 0,
        all_pairs=all_pairs,
        sweep=sweep,
        shard=Shard(*shard) if shard else None,
        max_leakage=max_leakage,
    )
    execution = execution_of(
        out=out,
        jobs=_worker_count(jobs, needs_worker=bool(timeout or max_memory or scheduler)),
        device=device,
        threads=threads,
        timeout=timeout,
        max_memory=max_memory,
        scheduler=as_text(scheduler),
        keep_fits=keep_fits,
    )
    rivals = Against(Path(against), profile, first_seed) if against else None
    wanted_report = python_report(report, "run")
    recommending.require_usable_options(
        selection, source, wanted_report, keep_space=keep_space, is_dry_run=dry_run
    )
    if dry_run:
        planned = run_workflow.preview(selection, execution, source, rivals)
        return pd.DataFrame(
            [
                (cell.dataset_label, cell.method.label, cell.seed, action)
                for cell, action in planned
            ],
            columns=["dataset", "eraser", "seed", "action"],
        )

    finished = run_workflow.run(selection, execution, source, rivals)
    if shard:  # A shard has no table, since the control's cells may be in another shard.
        return _cell_frame(finished.results)
    layout_name = finished.layout_for(format, layout) if format else (layout or "details")
    board = finished.board(layout_name, paper_values=paper_values)
    if bib:
        board.write_bib(Path(bib))
    frame = board.frame()
    if source is not None:
        advice = recommending.recommend_eraser(finished, board.datasets, keep_space=keep_space)
        frame.attrs["recommendation"] = " ".join([*advice.sentences, *advice.price.warnings])
        frame.attrs["recommended"] = advice.entry.label if advice.entry else None
        frame.attrs["priced"] = advice.price.eraser or None
        frame.attrs["price"] = [line.model_dump(mode="json") for line in advice.price.lines]
        if format:
            log.info(frame.attrs["recommendation"])
        if wanted_report:
            recommending.write_report(wanted_report, finished, source, board.datasets, advice)
    return board.text(format) if format else frame


@validated
def tune(
    suite: Location | None = None,
    *,
    data: Any = None,
    concept: Labels = None,
    erasers: Entries = (),
    datasets: Entries = (),
    plugins: Plugins = (),
    trials: Annotated[int, Field(ge=2)] = 12,
    fit_seconds: Count | None = None,
    max_leakage: Share | None = None,
    profile: ProfileName = "quick",
    max_rows: Count | None = None,
    seed: NonNegativeInt = 0,
    write: Location | None = None,
    device: str = "cpu",
    threads: Count = 1,
    jobs: Jobs = 1,
    timeout: Positive | None = None,
    max_memory: Positive | None = None,
    scheduler: Location | None = None,
    keep_fits: NonNegative | None = None,
    out: Location = _OUT,
    **columns: Unpack[DataArguments],
) -> pd.DataFrame:
    """Give each eraser the same trials, without test rows, and write a suite for `run`.

    The arguments are the flags of `erasebench tune`, in the form that `run` takes.

    Returns:
        A row for each dataset and eraser: the best trial's `parameters`, `merit` and `leakage`, or
        the `reason` why there is none, and the number of `trials`. `attrs["suite"]` is the written
        file.
    """
    source = optional_data_source(data, concept, columns)
    selection = Selection(
        suite=as_text(suite),
        plugins=as_plugins(plugins, erasers),
        erasers=as_entries(erasers),
        datasets=as_entries(datasets),
        finders=suite_finders(data, columns),
        encoder=suite_encoder(data, columns),
        profile=profile,
        max_rows=max_rows,
        first_seed=seed,
        max_leakage=max_leakage,
    )
    execution = execution_of(
        out=out,
        jobs=_worker_count(jobs, needs_worker=bool(timeout or max_memory or scheduler)),
        device=device,
        threads=threads,
        timeout=timeout,
        max_memory=max_memory,
        scheduler=as_text(scheduler),
        keep_fits=keep_fits,
    )
    budget = SearchBudget(trials, fit_seconds)
    tuned = tune_workflow.tune(selection, execution, budget, source, as_path(write))
    rows = []
    for search in tuned.searches:
        trial = search.best or search.trials[0]
        rows.append(
            {
                "dataset": search.cell.dataset.label,
                "eraser": search.cell.method.label,
                **asdict(trial),
                "seconds": search.seconds,
                "trials": len(search.trials),
            }
        )
    frame = pd.DataFrame(rows).drop(columns="scores")
    frame.attrs["suite"] = tuned.path
    return frame


@validated
def study(
    name: Location,
    *,
    seeds: Count | None = None,
    jobs: Jobs = 1,
    stored: Location | None = None,
    plugins: Plugins = (),
    out: Location = _OUT,
) -> pd.DataFrame:
    """Run a study, write its files to the folder studies in `out`, and return its table of texts.

    `stored` is the command's `--from`: measurements to use, with the parameters that made them.
    """
    table, results = study_workflow.study(
        str(name),
        execution_of(out=out, jobs=_worker_count(jobs, needs_worker=False)),
        seeds=seeds,
        stored=as_path(stored),
        plugins=as_plugins(plugins),
    )
    require_some(results)
    assert table is not None
    return text_frame(table)


@validated
def verify(
    places: Locations = _OUT,
    *,
    erasers: Names = (),
    datasets: Names = (),
    seeds: int | Sequence[int] = (),
    tolerance: NonNegative = 0.02,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """Run the stored cells of folders or packs again, in this process, and compare their scores.

    Returns:
        A row for each cell and metric, with its `stored` value and its value `again`. The cell's
        `verdict` is "agree" or "differ"; or "superseded" or "not verified", with a `reason`.
    """
    paths = as_paths(places)
    only = verify_workflow.CellFilter(as_tuple(erasers), as_tuple(datasets), as_tuple(seeds))
    rows = []
    for checked in verify_workflow.verify(
        paths, only, tolerance, as_plugins(plugins), Workers(jobs=0)
    ):
        result = checked.result
        # A cell that could not run has no comparison, and still gets a row.
        comparisons = [asdict(comparison) for comparison in checked.comparisons] or [{}]
        for comparison in comparisons:
            rows.append(
                {
                    "dataset": result.dataset.label,
                    "eraser": result.eraser.label,
                    "seed": result.seed,
                    "verdict": checked.word,
                    **comparison,
                    "reason": checked.reason,
                    "protocol": result.protocol,
                }
            )
    return pd.DataFrame(rows)


def _worker_count(jobs: Jobs, *, needs_worker: bool) -> Jobs:
    """Return the number of worker processes, where 0 means the caller's own process.

    One job runs there, unless a limit or a scheduler `needs_worker`.
    """
    return 0 if jobs == 1 and not needs_worker else jobs


def _cell_frame(results: Sequence[Result]) -> pd.DataFrame:
    """Return a row for each result, which says whether its cell was computed."""
    return pd.DataFrame(
        [
            (result.dataset.label, result.eraser.label, result.seed, result.status, result.reason)
            for result in results
        ],
        columns=["dataset", "eraser", "seed", "status", "reason"],
    )
