"""What the contract asks of an eraser."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.checks.samples import ROWS, WIDTH, Check, sample
from erasebench.contracts import parameters
from erasebench.contracts.batches import recheck
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.model_file import read_model, restore
from erasebench.contracts.search_space import search_space
from erasebench.errors import Unavailable
from erasebench.protocol.seeds import seed_global_generators


def eraser_checks(cls: Any, values: dict[str, Any]) -> Iterator[Check]:
    X, concepts, task = sample()
    kinds = [kind for kind in KINDS if kind in cls.concept_kinds]
    main = concepts[kinds[0] if kinds else KINDS[0]][0]
    seed = {"random_state": 0} if "random_state" in parameters.defaults(cls) else {}

    def fitted(concept: Concept, rows: Array) -> Any:
        seed_global_generators(0)
        return cls(**seed | values).fit(rows, task.values, concept=concept)

    def output(eraser: Any, rows: Array, concept: Concept = main) -> Array:
        return to_numpy(eraser.transform(rows, **{"concept": concept} if cls.needs_concept else {}))

    @cache
    def first() -> tuple[Any, Array]:
        eraser = fitted(main, X.copy())
        return eraser, output(eraser, X.copy())

    def runs() -> None:
        first()

    def has_rows() -> str | None:
        shape = first()[1].shape
        is_right = len(shape) == 2 and shape[0] == ROWS and shape[1]
        return None if is_right else f"The output for {ROWS} rows has the shape {shape}."

    def is_finite() -> str | None:
        faults = np.count_nonzero(~np.isfinite(first()[1]))
        return f"{faults} values of the output are NaN or infinite." if faults else None

    def repeats() -> str | None:
        again = output(fitted(main, X.copy()), X.copy())
        return None if _equal(again, first()[1]) else "Two fits gave different outputs."

    def spares_input() -> str | None:
        rows = X.copy()
        eraser = fitted(main, rows)
        if not np.array_equal(rows, X):
            return "fit wrote to X."
        output(eraser, rows)
        return None if np.array_equal(rows, X) else "transform wrote to X."

    def takes(kind: str) -> str | None:
        for index, concept in enumerate(concepts[kind]):
            try:
                Z = as_matrix(output(fitted(concept, X.copy()), X.copy(), concept), "The output")
            except Unavailable:  # It may decline three classes, as long as it says so.
                if not index:
                    raise
            if len(Z) != ROWS:
                return f"The output has {len(Z)} rows for {ROWS}."
        return None

    def clones() -> str | None:
        given = seed | values
        for eraser in (clone(cls(**given)), clone(first()[0])):
            if changed := [key for key in given if repr(getattr(eraser, key)) != repr(given[key])]:
                return f"The parameter {changed[0]} was changed by __init__ or fit."
        return None

    def saves() -> str | None:
        eraser = first()[0]
        with tempfile.TemporaryDirectory() as folder:
            eraser.save(Path(folder, "eraser"))
            loaded = restore(cls, *read_model(Path(folder, "eraser")))
        is_same = _equal(output(loaded, X.copy()), output(eraser, X.copy()))
        return None if is_same else "The loaded eraser gives another output."

    yield Check(
        "fits and transforms",
        runs,
        f"make fit and transform work on {ROWS} float32 rows of {WIDTH} columns.",
        is_basic=True,
    )
    yield Check("row count", has_rows, "return a 2-D array with one row per input row.", True)
    yield Check("finite output", is_finite, "look for a division by 0, or an overflow.", True)
    yield Check(
        "same result for the same seed",
        repeats,
        "take a random_state parameter, and draw from np.random.default_rng(self.random_state).",
    )
    yield Check("input left unchanged", spares_input, "write X = X - ..., not X -= ..., or copy X.")
    yield Check(
        "output independent of the batch",
        lambda: recheck(first()[0], X, main, first()[1], 0),
        "make transform work on any number of rows, also on one.",
    )
    for kind in kinds:
        fix = f"handle {kind} concepts, or take that kind out of concept_kinds."
        yield Check(f"declared concept kind {kind}", partial(takes, kind), fix)
    if cls.search_space or cls.tradeoff:
        yield Check(
            "search space", lambda: None if search_space(cls) else "It is empty.", "fill it."
        )
    yield Check("clone", clones, "store each argument of __init__ unchanged, under its own name.")
    yield Check(
        "save and load",
        saves,
        "end the name of every fitted attribute in _, or write get_state and set_state.",
    )


def _equal(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 0, 1e-6 * np.abs(first).max())
