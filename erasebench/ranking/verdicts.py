"""Judge whether an eraser's numbers agree with a paper's, and find the recorded reason if not.

The verdict is always computed from the numbers, as a table shows them. A suite's recorded verdict
only supplies the reason, and only to results that it was written for and that bear it out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.results.paper import PAPER_PROFILE, Paper, Side


class Agreement(StrEnum):
    """How a row's numbers compare with the paper's. Tables show these words."""

    AGREES = "agrees"
    DIFFERS = "differs"
    #: No number differs, but we lack one that the paper reports.
    INCOMPLETE = "incomplete"


class NoReason(StrEnum):
    """Why a row that differs has no reason, as a table says it."""

    OTHER_PROFILE = (
        "No reason is given, since this run lacks the paper's sizes and recipes. `--profile paper` "
        "gives that comparison."
    )
    OTHER_DATA = "No reason is given, since the suite's verdicts were written for other data."
    NOT_RECORDED = "No reason is given, since the suite records no verdict."
    OTHER_NUMBERS = (
        "No reason is given, since the suite's verdict was written for a run whose numbers "
        "compared otherwise with the paper's."
    )


@dataclass(frozen=True)
class Verdict:
    """How one eraser on one dataset compares with the paper, in some of the paper's metrics."""

    agreement: Agreement
    #: The side of the paper's number on which ours lies, for each metric that is out of tolerance.
    differences: Mapping[str, Side]
    #: If it differs: the suite's reason, or else why none applies.
    reason: str = ""


@dataclass(frozen=True)
class Comparison:
    """One eraser's results on one dataset, beside the row that a paper prints for them."""

    paper: Paper
    #: The paper's names for the dataset and the eraser.
    dataset: str
    eraser: str
    #: The results on that dataset or on its stand-in, and the eraser's among them.
    source: DatasetRanking
    method: MethodResults

    def verdict(self, metrics: Iterable[str]) -> Verdict | None:
        """Return the verdict on these metrics, or None if the paper reports none of them."""
        reported = [metric for metric in metrics if self._theirs(metric) is not None]
        if not reported:
            return None
        differences = self._differences(reported)
        if differences:
            return Verdict(Agreement.DIFFERS, differences, self._reason())
        if any(self._ours(metric) is None for metric in reported):
            return Verdict(Agreement.INCOMPLETE, differences)
        return Verdict(Agreement.AGREES, differences)

    def _ours(self, metric: str) -> float | None:
        """Return our mean of the metric, if we have one."""
        return self.method.estimate(metric).mean

    def _theirs(self, metric: str) -> float | None:
        """Return the paper's number for the metric, if it reports one."""
        return self.paper.datasets[self.dataset].value(self.eraser, metric)

    def _differences(self, metrics: Iterable[str]) -> dict[str, Side]:
        """Return on which side our number lies, for each of the metrics where it is too far off."""
        differences = {}
        for metric in metrics:
            ours = self._ours(metric)
            theirs = self._theirs(metric)
            if ours is not None and theirs is not None:
                side = self.paper.metrics[metric].side_beyond_tolerance(ours, theirs)
                if side:
                    differences[metric] = side
        return differences

    def _reason(self) -> str:
        """Return the suite's reason if it belongs to these results, and otherwise why not."""
        result = self.source.newest
        if result.profile != PAPER_PROFILE or result.resized_to:
            return NoReason.OTHER_PROFILE
        if not self.paper.verdicts:
            return NoReason.NOT_RECORDED
        on_dataset = self.paper.verdicts.get(self.source.label)
        assert result.data is not None
        if on_dataset is None or not result.data.table_id.startswith(on_dataset.table):
            return NoReason.OTHER_DATA
        recorded = on_dataset.erasers.get(self.eraser)
        if recorded is None:
            return NoReason.NOT_RECORDED
        # A reason may speak of a metric in another table, so all that were measured must match.
        compared = self.paper.compared_metrics(self.dataset, self.eraser)
        measured = [metric for metric in compared if self._ours(metric) is not None]
        expected = {metric: side for metric, side in recorded.differs.items() if metric in measured}
        if self._differences(measured) != expected:
            return NoReason.OTHER_NUMBERS
        return recorded.reason
