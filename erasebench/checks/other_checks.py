"""What the contract asks of a dataset, a metric, an attacker and a finder."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.checks.samples import ROWS, WIDTH, Check, sample
from erasebench.contracts.attacker import Attack, Attacker
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.dataset import Data, Vocabulary
from erasebench.contracts.metric import Evaluation, Part
from erasebench.evaluation.finding import activations, fit_finder
from erasebench.evaluation.loading import checked_concept
from erasebench.evaluation.stages import measure
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import data_fingerprint
from erasebench.protocol.seeds import seed_global_generators
from erasebench.protocol.split import split_rows
from erasebench.registry import Registry
from erasebench.text.entries import Entry


def dataset_checks(cls: Any, values: dict[str, Any]) -> Iterator[Check]:
    def load() -> Data:
        seed_global_generators(0)
        data: Data = cls(**values).load()
        for name, kind in cls.concepts.items():
            checked_concept(data, name, kind)
        return data

    first = cache(load)

    def loads() -> None:
        first()

    def repeats() -> str | None:
        again = load()
        pairs = (
            {data_fingerprint(each, name) for each in (first(), again)} for name in cls.concepts
        )
        return "Two loads gave different data." if any(len(pair) > 1 for pair in pairs) else None

    def splits() -> None:
        for name in cls.concepts:
            split_rows(first(), first().concepts[name], cls.name, 0)

    yield Check("loads its declared concepts", loads, "return an erasebench.Data.", is_basic=True)
    yield Check("same data on every load", repeats, "seed whatever load draws.")
    yield Check("can be split", splits, "give more rows.")
    yield Check(
        "source and licence",
        lambda: None if cls.source and cls.licence else "One of them is empty.",
        "set source and licence in the class.",
    )


def metric_checks(cls: Any, values: dict[str, Any]) -> Iterator[Check]:
    X, concepts, classes = sample()
    Z = np.hstack([np.zeros_like(X[:, :8]), X[:, 8:]])
    task = classes if KINDS[0] in cls.task_kinds else concepts[min(cls.task_kinds)][0]
    offers = Registry().all("attacker") if cls.uses_attackers else []
    panel = {
        offer.name: offer.item() for offer in offers if offer.built_in and offer.item.is_linear
    }

    def scores(concept: Concept) -> str | None:
        def evaluation() -> Evaluation:
            train, holdout, test = (
                Part(X=read_only(X[r]), Z=read_only(Z[r]), concept=concept[r], task=task[r])
                for r in np.split(np.arange(ROWS), 3)
            )
            return Evaluation(
                train=train,
                holdout=holdout,
                test=test,
                transform=np.copy,
                vocabulary=Vocabulary([str(row) for row in range(ROWS)], X),
                fit_seconds=1.0,
                seed=0,
                device="cpu",
                attackers=panel,
                threshold=0.0,
                behaviour=_made_up_behaviour,
                edit=lambda: np.copy,
            )

        metric = Component(cls, Entry(cls.name), values)
        first, second = (measure(metric, evaluation()).value for _ in range(2))
        return None if first == second else f"It gave {first}, and then {second}."

    if cls.for_finders:
        concepts, Z = {"vector": [_groups(concepts)]}, Z[:, -3:]
    for kind in (kind for kind in concepts if kind in cls.concept_kinds):
        yield Check(
            f"a finite, repeatable score for {kind} concepts",
            partial(scores, concepts[kind][0]),
            "copy arrays before writing to them, seed with evaluation.seed, and list in "
            "concept_kinds only what it takes.",
        )


def _made_up_behaviour(edit: Any) -> dict[str, Any]:
    right = {"made-up": np.arange(ROWS) % (4 if edit else 20) > 0}
    return {"targeted": right, "others": right, "losses": np.ones(ROWS)}


def finder_checks(cls: Any, values: dict[str, Any]) -> Iterator[Check]:
    X, concepts, task = sample()
    data, rows = Data(X, {}, task=task, encoder=cast(Any, _MadeUpEncoder())), np.arange(ROWS)

    def fitted() -> Any:
        finder = Component(cls, Entry(cls.name), values)
        return fit_finder(finder, data, _groups(concepts), rows, rows[:0], 0, "cpu")

    def agrees(rows: slice, finder: Callable[[], Any]) -> str | None:
        whole, again = activations(first(), X), activations(finder(), X[rows])
        is_same = all(np.allclose(whole[name][rows], again[name], 1e-3, 1e-3) for name in whole)
        return None if is_same else "The activations differ."

    first = cache(fitted)
    yield Check(
        "a finite activation for each row",
        lambda: None if activations(first(), X) else "It knows no group.",
        "return a mapping from each group to one number per row.",
        is_basic=True,
    )
    yield Check(
        "same result for the same seed",
        partial(agrees, slice(None), fitted),
        "draw from search.seed.",
    )
    yield Check(
        "independent of the batch", partial(agrees, slice(1), first), "compute statistics in fit."
    )


class _MadeUpEncoder:
    def texts(self, texts: Sequence[str]) -> Array:
        return np.random.default_rng(0).normal(size=(len(texts), WIDTH)).astype(np.float32)


def _groups(concepts: dict[str, list[Concept]]) -> Concept:
    return Concept(concepts["vector"][0].values > 0.5, "vector")


def attacker_checks(cls: type[Attacker], values: dict[str, Any]) -> Iterator[Check]:
    X, concepts, _ = sample()
    view = tuple(map(read_only, np.split((X - X.mean(axis=0)) / X.std(axis=0), 2)))

    def guesses(concept: Concept) -> str | None:
        attack = Attack(
            concept=concept[: ROWS // 2],
            standardised=(view[0], view[1]),
            whitened=(view[0], view[1]),
            spreads=np.ones(WIDTH),
            seed=0,
            device="cpu",
        )
        guessed = np.asarray(cls(**values).guess(attack))
        is_valid = guessed.shape == attack.concept.shape and np.isfinite(guessed).all()
        if is_valid and (not concept.classes or np.isin(guessed, concept.values).all()):
            return None
        return f"It returned {guessed.dtype} of shape {guessed.shape}."

    for kind in (kind for kind in KINDS if kind in cls.concept_kinds):
        yield Check(
            f"a guess for each row of {kind} concepts",
            partial(guesses, concepts[kind][-1]),
            "return class codes or finite numbers, in the form of attack.concept.values.",
        )
