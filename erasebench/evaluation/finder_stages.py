"""A finder's cell: fit once, and score each group's activations on each test set."""

import json
import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array, read_only
from erasebench.contracts.batches import require_rowwise
from erasebench.contracts.concept import Concept
from erasebench.contracts.metric import Evaluation, Part
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.finding import activations, finder_inputs, fit_in_cell, group_labels
from erasebench.evaluation.loading import Loaded, Loader, TestSet, require_groups
from erasebench.evaluation.stages import Fit, Stages, measure
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import plain
from erasebench.results.result import PART_JOINT, FindingRecord, Gap, MethodRecord, Outcome
from erasebench.text.entries import Entry
from erasebench.text.wording import listed

# Beside a matrix for the training rows, the holdout rows and each test set, in that order, the
# output holds as JSON the groups that are their columns, and the finder's threshold.
_ABOUT = "about"


class FinderStages(Stages):
    """A finder cannot be saved, so its output is what is stored."""

    def __init__(self, cell: Cell, loaded: Loaded) -> None:
        super().__init__(cell, loaded)
        assert cell.finding is not None
        self._own = cell.finding.embedding.dataset

    @staticmethod
    def load(cell: Cell, loader: Loader) -> Loaded:
        return replace(loader.load(cell), test_sets=loader.test_sets(cell))

    @staticmethod
    def describe(cell: Cell, **facts: Any) -> dict[str, Any]:
        assert cell.finding is not None
        finder, cls = cell.method, cell.method.cls
        finding = FindingRecord(
            **asdict(cell.finding.embedding),
            finder=Entry(cls.name, finder.entry.parameters).label,
            labels=finder.labels,
            needs_labels=cls.needs_labels,
            shares=facts.get("shares", {}),
            published=facts.get("published", {}).get(cls.name, {}),
        )
        record = MethodRecord(**finder.cited(), entry=finder.label, needs_task=cls.needs_task)
        return {"eraser": record, "finding": finding}

    def facts(self) -> dict[str, Any]:
        require_groups(concept := self.loaded.concept)
        means = concept.values[self.split.train].mean(axis=0).tolist()
        shares = dict(zip(concept.dimensions, means, strict=True))
        return {"shares": shares, "published": plain(self.loaded.data.published)}

    def inputs(self) -> list[Any]:
        contents = {name: each.content for name, each in self.loaded.test_sets.items()}
        return [*finder_inputs(self.loaded), self._own, contents]

    def _sets(self) -> list[tuple[str, TestSet]]:
        """Train, holdout, and the test sets that share a group and the encoder's width."""
        X, concept = self.loaded.data.X, self.loaded.concept
        train, holdout, test = (TestSet(X[rows], concept[rows], "") for rows in self.split)
        tests = [
            (name, each)
            for name, each in ({self._own: test} | dict(self.loaded.test_sets)).items()
            if each.X.shape[1] == X.shape[1] and {*each.concept.dimensions} & {*concept.dimensions}
        ]
        return [("", train), ("", holdout), *tests]

    def fit(self) -> Fit:
        finder = fit_in_cell(self.cell, self.cell.method, self.loaded, self.split.train)
        X, wanted = self.loaded.data.X[self.split.train], self.loaded.concept.dimensions
        known = activations(finder, X[:2])
        if not (groups := [group for group in wanted if group in known]):
            raise Unavailable(
                f"It knows the groups {listed([*known])}, and the dataset has {listed(wanted)}. "
                "Use the same names."
            )

        def matrix(X: Array) -> Array:
            found = activations(finder, X)
            return np.column_stack([found[group] for group in groups])

        output = {str(place): matrix(each.X) for place, (_, each) in enumerate(self._sets())}
        require_rowwise(lambda rows: matrix(X[rows]), X, output["0"], self.seed)
        about = json.dumps([groups, finder.threshold], default=float).encode()
        return Fit(output | {_ABOUT: np.frombuffer(about, np.uint8)})

    def scorer(self, fit: Fit) -> Callable[[Component], Outcome]:
        known, threshold = json.loads(fit.output[_ABOUT].tobytes())
        concept, finder = self.loaded.concept, self.cell.method
        taught = group_labels(concept[self.split.train[: finder.labels]])
        train, holdout, *tests = (
            (name, each, dict(zip(known, fit.output[str(place)].T, strict=True)))
            for place, (name, each) in enumerate(self._sets())
        )
        evaluations, gaps = {}, {}
        for name, test, found in tests:
            shared = [group for group in test.concept.dimensions if group in concept.dimensions]
            labels = group_labels(test.concept)
            for group in shared:
                if group not in found and (group in taught or not finder.cls.needs_labels):
                    gaps[f"{name}{PART_JOINT}{group}"] = Gap.UNKNOWN_GROUP
                elif group not in found or group not in labels:
                    gaps[f"{name}{PART_JOINT}{group}"] = Gap.FEW_ROWS
            if groups := [group for group in shared if group in found and group in labels]:
                evaluations[name] = Evaluation(
                    train=_part(*train[1:], groups),
                    holdout=_part(*holdout[1:], groups),
                    test=_part(test, found, groups),
                    transform=_no_transform,
                    vocabulary=None,
                    fit_seconds=math.nan,
                    seed=self.seed,
                    device=self.cell.settings.device,
                    threshold=threshold,
                )

        def score(metric: Component) -> Outcome:
            by_set = {name: measure(metric, each).parts for name, each in evaluations.items()}
            if not all(by_set.values()):
                raise InputError(
                    f"{metric.cls.__name__}.score must return a number for each group."
                )
            parts = {f"{n}{PART_JOINT}{g}": v for n, e in by_set.items() for g, v in e.items()}
            if self._own in by_set:
                mean = statistics.fmean(by_set[self._own].values())
                return Outcome(status="ok", value=mean, parts=parts, gaps=gaps)
            return Outcome(
                status="skipped", reason=Gap.FEW_ROWS, undefined=True, parts=parts, gaps=gaps
            )

        return score


def _part(rows: TestSet, found: Mapping[str, Array], groups: list[str]) -> Part:
    frame = pd.DataFrame(rows.concept.values, columns=[*rows.concept.dimensions])
    Z, concept = np.column_stack([found[g] for g in groups]), Concept(frame[groups], "vector")
    return Part(X=read_only(rows.X), Z=read_only(Z), concept=concept, task=None)


def _no_transform(_: Array) -> Array:
    raise Unavailable("A finder erases nothing.")
