"""The checks that a metric keeps its contract."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from erasebench.arrays import read_only
from erasebench.checks.check import Check
from erasebench.checks.samples import ROWS, make_sample
from erasebench.contracts.attacker import Attacker
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Vocabulary
from erasebench.contracts.metric import Evaluation, Metric, Part
from erasebench.evaluation.stages import measure
from erasebench.planning.components import Component
from erasebench.registry import Registry
from erasebench.text.entries import Entry

# In place of an eraser, this many of the first columns are set to 0.
_ERASED_COLUMNS = 8


def metric_checks(cls: type[Metric], values: dict[str, Any]) -> Iterator[Check]:
    """Yield a check for each kind of concept that a metric takes. `values` are its parameters."""
    tester = _MetricTester(cls, values)
    for concept in tester.concepts:
        if concept.kind in cls.concept_kinds:
            yield Check(
                f"a finite, repeatable score for {concept.kind} concepts",
                partial(tester.check_repeatable, concept),
                fix="copy arrays before writing to them, seed with evaluation.seed, and list in "
                "concept_kinds only what it takes.",
            )


class _MetricTester:
    """The check of one metric class, on a synthetic sample X and an erased copy Z."""

    def __init__(self, cls: type[Metric], values: dict[str, Any]) -> None:
        self.cls = cls
        self.values = values
        sample = make_sample()
        self.X = sample.X
        self.Z = sample.X.copy()
        self.Z[:, :_ERASED_COLUMNS] = 0
        self.concepts = [concepts[0] for concepts in sample.concepts.values()]
        if cls.for_finders:
            # Such a metric scores methods that find groups. It reads one column of Z per group.
            self.concepts = [sample.groups]
            self.Z = self.Z[:, -len(sample.groups.dimensions) :]

        if "categorical" in cls.task_kinds:
            self.task = sample.task
        else:  # Any kind that the metric takes will do. `min` picks the same one every time.
            self.task = sample.concepts[min(cls.task_kinds)][0]
        self.attackers = _linear_attackers() if cls.uses_attackers else {}

    def check_repeatable(self, concept: Concept) -> str | None:
        """Score two equal evaluations, and return None if the scores agree, or else a message."""
        metric = Component(self.cls, Entry(self.cls.name), self.values)
        first = measure(metric, self._evaluation(concept)).value
        second = measure(metric, self._evaluation(concept)).value
        if first != second:
            return f"It gave {first}, and then {second}."
        return None

    def _evaluation(self, concept: Concept) -> Evaluation:
        """Return a new evaluation of the sample, with all that any metric may need."""
        train, validation, test = (
            Part(
                X=read_only(self.X[rows]),
                Z=read_only(self.Z[rows]),
                concept=concept[rows],
                task=self.task[rows],
                twins=read_only(rows // 2),  # Each two rows count as versions of one item.
            )
            for rows in np.split(np.arange(ROWS), 3)
        )
        return Evaluation(
            train=train,
            holdout=validation,
            test=test,
            transform=np.copy,
            vocabulary=Vocabulary([str(row) for row in range(ROWS)], self.X),
            fit_seconds=1.0,
            seed=0,
            device="cpu",
            attackers=self.attackers,
            threshold=0.0,
            behaviour=_fake_behaviour,
            edit=lambda: np.copy,
        )


def _linear_attackers() -> dict[str, Attacker]:
    """Return the built-in linear attackers by name. They are fast enough for a check."""
    offers = Registry().all("attacker")
    return {offer.name: offer.item() for offer in offers if offer.built_in and offer.item.is_linear}


def _fake_behaviour(edit: object) -> dict[str, Any]:
    """Stand in for a model that gets 1 item in 20 wrong, or 1 in 4 if its states are edited.

    The result has the keys that the built-in metrics of a model's behaviour read.
    """
    items_per_mistake = 4 if edit else 20
    is_right = {"made-up": np.arange(ROWS) % items_per_mistake > 0}
    return {"targeted": is_right, "others": is_right, "losses": np.ones(ROWS)}
