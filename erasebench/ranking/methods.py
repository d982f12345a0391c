"""Which results are of one method: equal names, parameters and revisions, whatever the labels."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from erasebench.ranking.grouping import grouped
from erasebench.results.result import SUPERSEDED, Entrant, MethodRecord, Result

Record = TypeVar("Record", bound=Entrant)
_NAMING = {"label", "position", "shown_as", "entry", "heading"}


def unified(results: Iterable[Result]) -> list[Result]:
    """Newest first. Equal erasers, finders, metrics and datasets each get one label."""
    found = _dated(sorted(results, key=lambda result: result.finished, reverse=True))
    renamed: dict[int, Result] = {}
    for group in grouped(found, lambda result: result.series).values():
        renamed |= zip(map(id, group), _with_one_label(group), strict=True)
    return [renamed[id(result)] for result in found]


def current_identities(records: Iterable[Entrant]) -> dict[str, tuple[Any, ...]]:
    """By label, from records that are newest first: that of the highest revision."""
    ordered = sorted(records, key=lambda record: -record.revision)
    return {record.label: record.identity for record in reversed(ordered)}


def _dated(results: Sequence[Result]) -> list[Result]:
    """Code that is known to have given other numbers is not of its successor's revision."""
    newest, released, dated = dict[object, MethodRecord](), dict[object, str](), []
    for result in results:
        method, key = result.eraser, (result.suite, result.eraser.label, result.eraser.identity)
        if method.version in newest.setdefault(key, method).replaces or (
            method.released and released.setdefault(key, method.released) != method.released
        ):
            method = method.model_copy(update={"revision": SUPERSEDED})
            result = result.model_copy(update={"eraser": method})
        dated.append(result)
    return dated


def _with_one_label(results: Sequence[Result]) -> list[Result]:
    rankings = {each.ranking for each in results if each.ranking}
    ranked = {label for e in rankings for label in (e.control, e.probe or "", *e.factors)}

    def method_sort(result: Result) -> object:
        """A tuned eraser, or a point on a curve, keeps the label that says how it was chosen."""
        is_chosen = result.eraser.tuning or result.eraser.curve
        return result.eraser.label if is_chosen else result.finding and result.finding.labels

    sorts = grouped(results, method_sort).items()
    methods = {sort: _renamer([each.eraser for each in group], ranked) for sort, group in sorts}
    finders = {each.eraser.label: each.finding.finder for each in results if each.finding}
    metric = _renamer([score for each in results for score in each.scores], ranked)
    # A finder's scores name their datasets, and the user's own data is named after its file.
    datasets = [each.dataset for each in results if not (each.finding or each.is_on_own_data)]
    dataset, renamed = _renamer(datasets, ranked), []
    for result in results:
        method, finding = methods[method_sort(result)](result.eraser), result.finding
        changes = {
            "eraser": method,
            "finding": finding and finding.model_copy(update={"finder": finders[method.label]}),
            "dataset": dataset(result.dataset),
            "scores": [*map(metric, result.scores)],
        }
        renamed.append(result.model_copy(update=changes))
    return renamed


def _renamer(records: Sequence[Record], ranked: set[str]) -> Callable[[Record], Record]:
    """Of the labels that now stand for an identity, a ranking's own wins, or else the shortest."""
    names = grouped({each.label: each.name for each in records}.values(), str)
    records = [each for each in records if len(names[each.name]) > 1]  # Most have one label.
    current, best = current_identities(records), dict[Any, Record]()
    for each in sorted(records, key=lambda e: (e.label not in ranked, len(e.label), e.label)):
        if each.identity == current[each.label]:
            best.setdefault(each.identity, each)

    def rename(record: Record) -> Record:
        model = best.get(record.identity, record) if record.label in current else record
        if model.label == record.label:
            return record
        return record.model_copy(update=model.model_dump(include=_NAMING))

    return rename
