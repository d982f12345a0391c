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
from typing import Any

import numpy as np

from erasebench.contracts.arrays import Array, as_matrix, read_only
from erasebench.contracts.concept import Concept
from erasebench.contracts.metric import Evaluation, Part
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable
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
    X, concept, task = loaded.data.X, loaded.concept, loaded.data.task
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

    # All splits in one shuffled call, so that the eraser cannot treat them differently.
    rows = np.concatenate(split)
    order = np.random.default_rng(test_seed).permutation(len(rows))
    Z = _transform(eraser, X[rows[order]], concept[rows[order]])[np.argsort(order)]
    train, holdout, test = (
        Part(
            X=read_only(X[rows]),
            Z=read_only(erased),
            concept=concept[rows],
            task=None if task is None else task[rows],
        )
        for rows, erased in zip(split, np.split(Z, np.cumsum([*map(len, split[:2])])), strict=True)
    )
    return Evaluation(
        train=train,
        holdout=holdout,
        test=test,
        transform=partial(_transform, eraser),
        vocabulary=loaded.data.vocabulary,
        fit_seconds=fit_seconds,
        seed=test_seed,
        device=cell.settings.device,
    )


def _transform(eraser: Any, X: Array, concept: Concept | None = None) -> Array:
    if eraser.needs_concept and concept is None:
        raise Unavailable("An oracle cannot erase vectors whose concept is unknown.")
    labels = {"concept": concept} if eraser.needs_concept else {}
    Z = as_matrix(eraser.transform(np.array(X), **labels), "The eraser's output")
    if len(Z) != len(X):
        raise InputError(f"transform returned {len(Z)} rows for {len(X)}. Return one for each.")
    return Z


def _score(metric: Component, evaluation: Evaluation) -> Outcome:
    seed_global_generators(evaluation.seed)  # Afresh, so that other metrics change nothing.
    score = metric.make().score(evaluation)
    if score is None:
        raise InputError(f"{metric.cls.__name__}.score returned nothing. Return a number.")
    parts = {str(key): float(score[key]) for key in score} if isinstance(score, Mapping) else {}
    value = statistics.fmean(parts.values()) if isinstance(score, Mapping) else float(score)
    if not math.isfinite(value):
        raise InputError(f"The score is {value}. Raise erasebench.Undefined if there is none.")
    return Outcome(status="ok", value=value, parts=parts)
