"""Run one cell: load, split, fit, transform, score."""

import math
import signal
import statistics
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial

import numpy as np

from erasebench.contracts.arrays import read_only
from erasebench.contracts.batches import erase, erase_shuffled, recheck
from erasebench.contracts.metric import Estimate, Evaluation, Part
from erasebench.errors import PLUGIN_FAULTS, InputError
from erasebench.running.draws import Draws
from erasebench.running.jobs import Job
from erasebench.running.loading import Loader
from erasebench.running.machine import limited_threads, warm_up
from erasebench.running.plan import Component
from erasebench.running.results import Outcome
from erasebench.running.seeds import derive_seed, seed_global_generators


def run_job(job: Job, loader: Loader) -> Job:
    """Settle every pending metric. Whatever a plugin raises ends up in the job."""
    warm_up()
    with redirect_stdout(sys.stderr), limited_threads(job.cell.settings.threads), _interruptible():
        try:
            evaluation = _fit(job, loader)
        except PLUGIN_FAULTS as error:
            job.give_up(job.pending, error)
            return job
        for metric in job.pending:
            try:
                job.outcomes[metric.label] = _score(metric, evaluation)
            except PLUGIN_FAULTS as error:
                job.give_up([metric], error)
    return job


@contextmanager
def _interruptible() -> Iterator[None]:
    """Make Ctrl-C end the cell. scikit-learn's MLPs catch it, and return half trained."""
    if threading.current_thread() is not threading.main_thread() or (
        signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    pressed = threading.Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise _Interrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        with suppress(_Interrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed.is_set():  # Even if a plugin caught everything, its result is not to be trusted.
        raise KeyboardInterrupt


class _Interrupt(BaseException):
    """Not a KeyboardInterrupt, so that it passes through code that catches those."""


def _fit(job: Job, loader: Loader) -> Evaluation:
    cell, loaded = job.cell, loader.load(job.cell)
    if job.data is None or loaded.content != job.data.content:
        raise InputError("The dataset gave other data when loaded again. Seed what it draws.")
    X, concept, task, groups = loaded.data.X, loaded.concept, loaded.data.task, loaded.data.groups
    split = loaded.split(cell)
    test_seed = derive_seed("metrics", cell.dataset.cls.name, cell.seed)
    own_seed = derive_seed("eraser", cell.dataset.cls.name, cell.eraser.cls.name, cell.seed)

    seed_global_generators(own_seed)
    eraser = cell.eraser.make(random_state=own_seed, device=cell.settings.device)
    # Indexing copies, so an eraser that writes to its input harms nothing.
    rows, y = split.train, None
    if eraser.needs_task and task is not None:
        rows = rows[task.known[rows]]
        y = task.values[rows]
    X_train, concept_train = X[rows], concept[rows]
    start = time.perf_counter()
    eraser.fit(X_train, y, concept=concept_train)
    fit_seconds = time.perf_counter() - start

    rows = np.concatenate(split)
    Z = erase_shuffled(eraser, X[rows], concept[rows], test_seed)
    if attacking := [metric for metric in job.pending if metric.panel]:
        try:
            recheck(eraser, X[rows], concept[rows], Z, test_seed)
        except PLUGIN_FAULTS as error:
            job.give_up(attacking, error)
    train, holdout, test = (
        Part(
            X=read_only(X[rows]),
            Z=read_only(erased),
            concept=concept[rows],
            task=None if task is None else task[rows],
            groups=None if groups is None else read_only(groups[rows]),
        )
        for rows, erased in zip(split, np.split(Z, np.cumsum([*map(len, split[:2])])), strict=True)
    )
    return Evaluation(
        train=train,
        holdout=holdout,
        test=test,
        transform=partial(erase, eraser),
        vocabulary=loaded.data.vocabulary,
        fit_seconds=fit_seconds,
        seed=test_seed,
        device=cell.settings.device,
        attackers={each.label: each.make() for metric in job.pending for each in metric.panel},
    )


def _score(metric: Component, evaluation: Evaluation) -> Outcome:
    seed_global_generators(evaluation.seed)  # Afresh, so that other metrics change nothing.
    score = metric.make().score(evaluation)
    if score is None:
        raise InputError(f"{metric.cls.__name__}.score returned nothing. Return a number.")
    if isinstance(score, Mapping):
        score = Estimate(statistics.fmean(map(float, score.values())), parts=score)
    elif not isinstance(score, Estimate):
        score = Estimate(score)
    value, draws = float(score.value), [float(draw) for draw in score.draws]
    for number in (value, *draws):
        if not math.isfinite(number):
            raise InputError(f"The score is {number}. Raise erasebench.Undefined if there is none.")
    return Outcome(
        status="ok",
        value=value,
        parts={str(name): float(part) for name, part in score.parts.items()},
        draws=Draws.around(value, draws) if draws else None,
        floor=score.floor,
        source=score.source,
    )
