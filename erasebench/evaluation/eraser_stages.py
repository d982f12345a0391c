"""Run one cell: split, fit, transform, score."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.contracts.affine import is_same_space
from erasebench.contracts.batches import erase, erase_shuffled, recheck
from erasebench.contracts.metric import Evaluation, Part
from erasebench.errors import PLUGIN_FAULTS
from erasebench.evaluation.finder_stages import discovered, scorer
from erasebench.evaluation.interrupts import interruptible
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loaded
from erasebench.evaluation.machine import on_machine, subnormals_as_zero, warm_up
from erasebench.evaluation.measuring import measure
from erasebench.planning.cell import Cell
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.protocol.split import Split


def run_job(job: Job, loaded: Loaded, after_metric: Callable[[], None] = lambda: None) -> Job:
    """Settle every pending metric. Whatever a plugin raises ends up in the job."""
    with cell_conditions(job.cell):
        try:
            if job.cell.finding:
                score = scorer(job.cell, loaded, test_seed(job.cell))
            else:
                score = partial(measure, evaluation=_fit(job, loaded))
        except PLUGIN_FAULTS as error:
            job.give_up(job.pending, error)
            return job
        for metric in job.pending:
            try:
                job.outcomes[metric.label] = score(metric)
            except PLUGIN_FAULTS as error:
                job.give_up([metric], error)
            after_metric()
    return job


@contextmanager
def cell_conditions(cell: Cell) -> Iterator[None]:
    warm_up()
    with (
        redirect_stdout(sys.stderr),
        on_machine(cell.settings),
        subnormals_as_zero(cell.settings.threads),
        interruptible(),
    ):
        yield


def _fit(job: Job, loaded: Loaded) -> Evaluation:
    cell, split = job.cell, loaded.split(job.cell)
    eraser, seconds = fit_eraser(cell, loaded, split.train)
    rows = split.rows
    X, concept = loaded.data.X[rows], loaded.concept[rows]
    Z = erase_shuffled(eraser, X, concept, test_seed(cell))
    if attacking := [metric for metric in job.pending if metric.panel]:
        try:
            recheck(eraser, X, concept, Z, test_seed(cell))
        except PLUGIN_FAULTS as error:
            job.give_up(attacking, error)
    job.same_space = is_same_space(X, Z)
    del X
    return evaluation_of(cell, loaded, split, Z, partial(erase, eraser), seconds)


def fit_eraser(cell: Cell, loaded: Loaded, rows: Array) -> tuple[Any, float]:
    """The fitted eraser, and the seconds that it took: NaN if it was fitted elsewhere."""
    own_seed = derive_seed("eraser", cell.dataset.cls.name, cell.eraser.cls.name, cell.seed)
    seed_global_generators(own_seed)
    eraser = cell.eraser.make(random_state=own_seed, device=cell.settings.device)
    task, y = loaded.data.task, None
    if eraser.needs_task and task is not None:
        rows = rows[task.known[rows]]
        y = task.values[rows]
    start = time.perf_counter()
    if cell.guide:
        rows, concept = discovered(cell, loaded, rows, with_unlabelled=y is None)
    else:
        concept = loaded.concept[rows]
    # Indexing copies, so an eraser that writes to its input harms nothing.
    X = loaded.data.X[rows]
    eraser.fit(X, y, concept=concept)
    seconds = time.perf_counter() - start
    return eraser, math.nan if getattr(eraser, "was_fitted_elsewhere", False) else seconds


def test_seed(cell: Cell) -> int:
    return derive_seed("metrics", cell.dataset.cls.name, cell.seed)


def evaluation_of(
    cell: Cell,
    loaded: Loaded,
    split: Split,
    Z: Array,
    transform: Callable[[Array], Array],
    fit_seconds: float,
) -> Evaluation:
    """`Z` holds the erased train, holdout and test rows, in that order."""
    task, groups = loaded.data.task, loaded.data.groups
    train, holdout, test = (
        Part(
            X=read_only(loaded.data.X[rows]),
            Z=read_only(erased),
            concept=loaded.concept[rows],
            task=None if task is None else task[rows],
            groups=None if groups is None else read_only(groups[rows]),
        )
        for rows, erased in zip(split, np.split(Z, np.cumsum([*map(len, split[:2])])), strict=True)
    )
    return Evaluation(
        train=train,
        holdout=holdout,
        test=test,
        transform=transform,
        vocabulary=loaded.data.vocabulary,
        fit_seconds=fit_seconds,
        seed=test_seed(cell),
        device=cell.settings.device,
        attackers={each.label: each.make() for metric in cell.metrics for each in metric.panel},
    )
