"""The notes below the finders' tables, on the finders, their data and their missing results.

A finder scores each text for identity groups, such as gender/female. A *cell* is one finder on one
dataset with one seed. `about` is the part of a stored result that only finders have.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from erasebench.ranking.finders import FinderResult, FinderSeries
from erasebench.ranking.grouping import group_by
from erasebench.results.notes import Note, NoteKind
from erasebench.results.result import Status


class _Trouble(NamedTuple):
    """One reason why scores failed or were skipped."""

    status: Status
    reason: str
    #: The label of the metric, or "" if the whole cell has no value.
    metric: str


def method_notes(finders: FinderSeries) -> list[Note]:
    """Return a note about each finder that describes it, and then one on the labels that it had."""
    by_finder = group_by(finders.results, lambda result: result.about.finder)
    descriptions = []
    names_by_labels = defaultdict(list)
    for finder, results in by_finder.items():
        description = results[0].result.eraser.description
        if description:
            descriptions.append(Note(NoteKind.METHOD, description, subject=finder))
        names_by_labels[_labels_text(results)].append(finder)
    sentences = [f"{', '.join(names)} had {text}." for text, names in names_by_labels.items()]
    return [*descriptions, Note(NoteKind.METHOD, " ".join(sentences))]


def _labels_text(results: Sequence[FinderResult]) -> str:
    """Return words for the labels that one finder had in these results."""
    if not any(about.needs_labels for _, about in results):
        return "no labels"
    counts = {about.labels for _, about in results}
    few = ", ".join(str(count) for count in sorted(filter(None, counts)))
    if not few:
        return "the labels of all train rows"
    if None not in counts:
        return f"{few} labelled rows"
    return f"the labels of all train rows, and in further runs only {few} of them"


def data_notes(finders: FinderSeries) -> list[Note]:
    """Return the notes that name the encoders, and then each dataset's size and other notes."""
    encoders = []
    by_dataset: dict[str, list[Note]] = {}
    for result, about in finders.results:
        if result.data is None:
            continue
        train_rows, _, test_rows = result.data.rows
        size = Note(NoteKind.DATA, f"{train_rows:,} train and {test_rows:,} test rows.")
        notes = by_dataset.setdefault(about.dataset, [size])
        for note in result.data.classified_notes:
            if note.kind is NoteKind.ENCODER:
                encoders.append(note)
            elif note not in notes:
                notes.append(note)
    on_datasets = [note.about(dataset) for dataset, notes in by_dataset.items() for note in notes]
    return [*dict.fromkeys(encoders), *on_datasets]


def gap_notes(finders: FinderSeries) -> list[Note]:
    """Return the notes on the cells that failed, were skipped, or are outdated.

    Only the note on a dataset that was skipped as a whole has that dataset as its subject.
    """
    not_loaded = []
    # For each trouble: the finders that it affected on each dataset. Dicts serve as ordered sets.
    affected: dict[_Trouble, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for result, about in finders.results:
        if result.data is None and result.status == "skipped":
            not_loaded.append(Note(NoteKind.GAP, f"Skipped: {result.reason}", about.dataset))
            continue
        for score in result.scores:
            if score.status != "ok":
                metric = score.label if result.status == "ok" else ""
                finder = result.eraser.label if result.data else "all"
                affected[_Trouble(score.status, score.reason, metric)][about.dataset][finder] = None

    texts = [_describe(trouble, by_dataset) for trouble, by_dataset in affected.items()]
    if any(trouble.status == "failed" for trouble in affected):
        texts.append("Means leave out the cells that failed, so those finders are not comparable.")
    if finders.outdated:
        texts.append(f"{finders.outdated} results from older code or other data are left out.")
    return [*dict.fromkeys(not_loaded), *(Note(NoteKind.GAP, text) for text in texts)]


def _describe(trouble: _Trouble, finders_by_dataset: dict[str, dict[str, None]]) -> str:
    """Return a sentence on which finders failed or were skipped on which datasets, and why."""
    datasets_by_finders = group_by(
        finders_by_dataset, lambda dataset: ", ".join(finders_by_dataset[dataset])
    )
    who = "; ".join(
        f"{finders} on {', '.join(datasets)}" for finders, datasets in datasets_by_finders.items()
    )
    metric = f"{trouble.metric} of " if trouble.metric else ""
    return f"{metric}{who} {trouble.status}: {trouble.reason}"
