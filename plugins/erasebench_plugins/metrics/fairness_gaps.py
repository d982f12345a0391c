"""Measure how differently a model that is retrained on the erased rows treats the concept's groups.

The *groups* are the classes of the concept, or the quarters of a number. A *label* is a class of
the task. If the user named several columns as the concept, each of these *attributes* gets a gap of
its own, and the score is the largest. The model is the one whose accuracy `downstream.py` gives.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.metrics.instruments.downstream import predict_downstream, task_of
from erasebench_plugins.metrics.instruments.group_gaps import (
    FEWEST_ROWS,
    Contrast,
    contrast_groups,
    estimate_gap,
    largest_gap,
    name_some,
    root_mean_square,
    row_weights,
)
from erasebench_plugins.metrics.instruments.groupings import (
    Grouping,
    grouping_notes,
    groupings_by_attribute,
)
from erasebench_plugins.types import Array


class _FairnessGap(erasebench.Metric):
    """The base of the gaps, which are measured for each attribute."""

    higher_is_better = False
    needs = ("task",)

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the largest gap of any attribute. The details hold each attribute's."""
        gaps = {}
        notes: list[str] = []
        for attribute, groupings in groupings_by_attribute(evaluation.test.concept).items():
            subject = f"The {self.heading.lower()}"
            if attribute:
                subject += f" of {attribute}"
            gap = self._gap_of_attribute(evaluation, groupings, subject, notes)
            if gap:
                gaps[attribute] = gap
        if not gaps:
            raise erasebench.Undefined(" ".join(notes))
        notes += grouping_notes(evaluation.test.concept)
        notes += self._task_notes(task_of(evaluation.test))
        return replace(largest_gap(list(gaps.values()), {"by-attribute": gaps}), notes=notes)

    def _task_notes(self, task: erasebench.Concept) -> list[str]:
        """Return a sentence on what the gap means for this task, unless it has two labels."""
        raise NotImplementedError

    def _gap_of_attribute(
        self,
        evaluation: erasebench.Evaluation,
        groupings: Sequence[Grouping],
        subject: str,
        notes: list[str],
    ) -> erasebench.Estimate | None:
        """Return one attribute's gap, or None if there are too few rows.

        Whatever is left out is told in a sentence that starts with `subject`, and joins `notes`.
        """
        raise NotImplementedError


class ParityGap(_FairnessGap):
    """Demographic parity: how much more often one group is predicted a label than another is.

    The label and the two groups are those that differ most. For a numeric task, it is the gap
    between the groups' mean predictions, in standard deviations of the task.
    """

    name = "parity-gap"
    heading = "Parity gap"
    value_range = (0, np.inf)
    citation = "Dwork et al. 2012. Fairness through awareness. arXiv:1104.3913."

    def _task_notes(self, task: erasebench.Concept) -> list[str]:
        """Say which units the gap is in, or which of many labels it is of."""
        if task.kind != "categorical":
            return [
                "The task is numeric. So the parity gap is that of the groups' mean predictions, "
                "in standard deviations of the task, and there is no opportunity gap."
            ]
        if len(task.classes) > 2:
            return ["The parity gap is the largest of any task label."]
        return []

    def _gap_of_attribute(
        self,
        evaluation: erasebench.Evaluation,
        groupings: Sequence[Grouping],
        subject: str,
        notes: list[str],
    ) -> erasebench.Estimate | None:
        """Compare the groups' predictions. Test rows count whether or not they have a label."""
        weights = row_weights(evaluation)
        contrasts = [
            contrast_groups(weights, grouping, values)
            for values in _compared_predictions(evaluation)
            for grouping in groupings
        ]
        measured = _measured(contrasts, subject, "test rows", notes)
        return estimate_gap(measured) if measured else None


class OpportunityGap(_FairnessGap):
    """Equal opportunity: how much more often one group gets its true label than another does.

    For a task of two labels, each label has a gap, and the larger one counts. With more labels, it
    is the root mean square of their gaps.
    """

    name = "opportunity-gap"
    heading = "Opportunity gap"
    value_range = (0, 1)
    task_kinds = ("categorical",)
    citation = "Hardt et al. 2016, arXiv:1610.02413; De-Arteaga et al. 2019, arXiv:1901.09451."

    def _task_notes(self, task: erasebench.Concept) -> list[str]:
        """Say how the gaps of many labels are combined."""
        if len(task.classes) > 2:
            return ["The opportunity gap is the root mean square of the task labels' gaps."]
        return []

    def _gap_of_attribute(
        self,
        evaluation: erasebench.Evaluation,
        groupings: Sequence[Grouping],
        subject: str,
        notes: list[str],
    ) -> erasebench.Estimate | None:
        """Compare the groups' true-positive rates, label by label."""
        task = task_of(evaluation.test)
        is_right = predict_downstream(evaluation).predicted == task.values
        weights = row_weights(evaluation)
        contrasts_by_label = {
            str(label): [
                contrast_groups(weights, grouping, is_right, is_counted=task.values == code)
                for grouping in groupings
            ]
            for code, label in enumerate(task.classes)
        }
        if len(task.classes) > 2:
            return _gap_over_labels(contrasts_by_label, subject, notes)

        # Only the user knows which of two labels is the favourable one, so both are reported.
        gaps = {}
        for label, contrasts in contrasts_by_label.items():
            rows = "test rows with that label"
            measured = _measured(contrasts, f"{subject} for {label}", rows, notes)
            if measured:
                gaps[label] = estimate_gap(measured)
        return largest_gap(list(gaps.values()), {"by-label": gaps}) if gaps else None


def _compared_predictions(evaluation: erasebench.Evaluation) -> list[Array]:
    """Return the quantities whose means should be equal in all groups, with a value for each row.

    Each says whether a row is predicted one label, or is one predicted number in units of the
    task's standard deviation.
    """
    predicted = predict_downstream(evaluation).predicted
    task = task_of(evaluation.train)
    if task.kind != "categorical":
        deviations = task.values[task.known].std(axis=0)
        return list((predicted / np.where(deviations > 0, deviations, 1)).T)
    if len(task.classes) == 2:  # The other label has the same gap.
        return [predicted == 1]
    return [predicted == code for code in np.unique(predicted)]


def _measured(
    contrasts: Sequence[Contrast], subject: str, rows: str, notes: list[str]
) -> list[Contrast]:
    """Return the contrasts that have two groups, and add a note on any groups that are too small.

    `subject` names the gap, and `rows` says in words which rows a group has too few of.
    """
    measured = [contrast for contrast in contrasts if contrast.is_measured]
    left_out = [name for contrast in contrasts for name in contrast.left_out]
    too_few = f"these have under {FEWEST_ROWS} {rows}: {name_some(left_out)}"
    if not measured:
        reason = too_few if left_out else "the test rows hold one group only"
        notes.append(f"{subject} is undefined, since {reason}.")
    elif left_out:
        notes.append(f"{subject} leaves out some groups, since {too_few}.")
    return measured


def _gap_over_labels(
    contrasts_by_label: dict[str, list[Contrast]], subject: str, notes: list[str]
) -> erasebench.Estimate | None:
    """Return the root mean square of the labels' gaps, or None if no label has two groups.

    Each label has a contrast for each dimension of the concept, and the worst dimension counts.
    """
    gaps = []
    for of_dimension in zip(*contrasts_by_label.values(), strict=True):
        measured = [contrast for contrast in of_dimension if contrast.is_measured]
        if measured:
            gaps.append(estimate_gap(measured, root_mean_square))
    if not gaps:
        notes.append(
            f"{subject} is undefined, since no task label has {FEWEST_ROWS} test rows in each of "
            "two groups."
        )
        return None
    incomplete = [
        label
        for label, contrasts in contrasts_by_label.items()
        if any(contrast.left_out for contrast in contrasts)
    ]
    if incomplete:
        notes.append(
            f"{subject} leaves out the groups that have under {FEWEST_ROWS} test rows with a "
            f"label. That affects these labels: {name_some(incomplete)}."
        )
    return largest_gap(gaps, details={})
