"""Decide which results are of one method, whatever their labels.

A *record* (an `Entrant`) describes a plugin as it ran. Its `identity` sums up its name, its
parameters and its revision, which is the version number that its author declares. Its *label* is
its name with the parameters as a user wrote them. Two results are of one method if the identities
are equal. Their labels may still differ, as `kram` and `kram:lam=0.5` do if 0.5 is the default. The
same holds for metrics and datasets. Labels are unified within a *series*, which is a suite under
one profile and protocol.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from erasebench.ranking.grouping import group_by
from erasebench.results.result import SUPERSEDED, Entrant, MethodRecord, Result

Record = TypeVar("Record", bound=Entrant)
# The fields of a record that only say what it is called, and where it stands.
_NAMING_FIELDS = {"label", "position", "shown_as", "entry", "heading"}


def unify_labels(results: Iterable[Result]) -> list[Result]:
    """Return the results newest first, with one label for each method, metric and dataset."""
    newest_first = sorted(results, key=lambda result: result.finished, reverse=True)
    newest_first = _supersede_replaced_code(newest_first)
    renamed: dict[int, Result] = {}
    for in_series in group_by(newest_first, lambda result: result.series).values():
        renamed |= zip(map(id, in_series), _unify_series(in_series), strict=True)
    return [renamed[id(result)] for result in newest_first]


def current_identities(records: Iterable[Entrant]) -> dict[str, Hashable]:
    """Return the identity that each label now stands for, from records that are newest first.

    Among a label's records, the one with the highest revision decides, and then the newest.
    """
    by_revision = sorted(records, key=lambda record: -record.revision)
    return {record.label: record.identity for record in reversed(by_revision)}


def _supersede_replaced_code(results: Sequence[Result]) -> list[Result]:
    """Give the revision `SUPERSEDED` to methods whose code has since been replaced.

    An author may edit a method without increasing its revision. If a newer result shows that the
    edit changed the output, the older results must not be averaged with the newer. The results are
    given and returned newest first.
    """
    newest: dict[Hashable, MethodRecord] = {}
    newest_hash: dict[Hashable, str] = {}
    checked = []
    for result in results:
        method = result.eraser
        key = result.suite, method.label, method.identity
        newest_record = newest.setdefault(key, method)
        # `version` is a hash of the code and parameters, and `replaces` lists outdated hashes.
        is_replaced = method.version in newest_record.replaces
        if method.released and not is_replaced:
            # The result was stored before plugins had revisions, under the hash `released`. Of such
            # results, only those with the newest hash count as revision 1.
            is_replaced = newest_hash.setdefault(key, method.released) != method.released
        if is_replaced:
            method = method.model_copy(update={"revision": SUPERSEDED})
            result = result.model_copy(update={"eraser": method})
        checked.append(result)
    return checked


def _unify_series(results: Sequence[Result]) -> list[Result]:
    """Return the results of one series, with one label for each method, metric and dataset."""
    # The suite's ranking refers to its control and its metrics by label, so those labels must stay.
    preferred = set()
    for ranking in {result.ranking for result in results if result.ranking}:
        preferred |= {ranking.control, ranking.probe or "", ranking.bound or "", *ranking.factors}

    methods = {
        variant: _Renamer([result.eraser for result in group], preferred)
        for variant, group in group_by(results, _variant).items()
    }
    metrics = _Renamer([score for result in results for score in result.scores], preferred)
    # Two kinds of dataset have no say in the choice of labels: a finder's, since its scores refer
    # to the datasets by label, and a user's own, which is labelled after its file.
    renamable = [result for result in results if not (result.finding or result.is_on_own_data)]
    datasets = _Renamer([result.dataset for result in renamable], preferred)
    finders = {result.eraser.label: result.finding.finder for result in results if result.finding}

    renamed = []
    for result in results:
        method = methods[_variant(result)].rename(result.eraser)
        changes: dict[str, object] = {
            "eraser": method,
            "dataset": datasets.rename(result.dataset),
            "scores": [metrics.rename(score) for score in result.scores],
        }
        if result.finding:
            changes["finding"] = result.finding.model_copy(update={"finder": finders[method.label]})
        renamed.append(result.model_copy(update=changes))
    return renamed


def _variant(result: Result) -> Hashable:
    """Return a key that two methods must share to get the same label.

    A tuned eraser, or a point of a trade-off curve, keeps the label that says how its parameters
    were chosen. A finder keeps the label that says how many labelled rows it got, which is the
    count `finding.labels`.
    """
    if result.eraser.tuning or result.eraser.curve:
        return result.eraser.label
    return result.finding.labels if result.finding else None


class _Renamer(Generic[Record]):
    """Chooses one label for each identity among some records, which are newest first.

    Of the labels that now stand for an identity, a preferred one wins, or else the shortest.
    """

    def __init__(self, records: Sequence[Record], preferred: Container[str]) -> None:
        labels_per_name = Counter({record.label: record.name for record in records}.values())
        # Most names have one label, and computing identities is slow.
        records = [record for record in records if labels_per_name[record.name] > 1]
        self._current = current_identities(records)
        self._chosen: dict[Hashable, Record] = {}

        def preference(record: Record) -> tuple[bool, int, str]:
            """Return a sort key that puts the best label first."""
            return record.label not in preferred, len(record.label), record.label

        for record in sorted(records, key=preference):
            if record.identity == self._current[record.label]:
                self._chosen.setdefault(record.identity, record)

    def rename(self, record: Record) -> Record:
        """Return the record under the label that was chosen for its identity."""
        if record.label not in self._current:
            return record
        chosen = self._chosen.get(record.identity, record)
        if chosen.label == record.label:
            return record
        return record.model_copy(update=chosen.model_dump(include=_NAMING_FIELDS))
