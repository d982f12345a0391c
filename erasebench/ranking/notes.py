"""The notes below a dataset's table: on missing scores, uneven seeds and mixed versions.

A *cell* is one method on one dataset with one seed. The *control* is the reference method, such as
the untouched vectors. A *trade-off curve* is one eraser at several values of a parameter.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from erasebench.ranking.grouping import group_by
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.results.notes import Note, NoteKind
from erasebench.results.protocols import FIXED_TEST_ROWS_SINCE
from erasebench.results.result import KEPT_AFTER, Result, Series, Status

# Tables show two decimals, so a smaller difference would not be seen.
_VISIBLE_DIFFERENCE = 0.005


def dataset_notes(dataset: DatasetRanking, results: Sequence[Result]) -> list[Note]:
    """Return the notes on a dataset and the results that it was built from.

    The notes on ranks are not among them, since `rank_methods` adds those.
    """
    gaps = [*_failures_and_skips(dataset), *_uneven_seeds(dataset), *_kept_scores(dataset)]
    mixtures = [
        *_mixed_versions(dataset),
        *_edited_code(results),
        *_differing_controls(results),
        *_differing_processors(results),
    ]
    return [
        *dataset.data_notes,
        *(Note(NoteKind.GAP, text) for text in gaps),
        *tuning_notes(dataset.newest, dataset.methods),
        *(Note(NoteKind.GAP, text) for text in mixtures),
    ]


def tuning_notes(
    result: Result, methods: Iterable[MethodResults], lead: str = "(tuned)"
) -> list[Note]:
    """Return a note for each way in which these methods were tuned, which starts with `lead`.

    `result` is any one of their results, and tells the protocol and the kind of data.
    """
    has_fixed_test_rows = result.protocol >= FIXED_TEST_ROWS_SINCE and not result.is_on_own_data
    overlap = ""
    if result.data and result.data.set_aside_rows:
        overlap = " The rows that are scored here took part in that search, which flatters it."
    elif not has_fixed_test_rows:
        overlap = " Other seeds split afresh, so their test rows overlap those."
    if result.series.is_on_unseen_class:
        overlap += " That search had all classes, so the unseen one is new only to the fit."
    tunings = dict.fromkeys(method.record.tuning for method in methods if method.record.tuning)
    return [Note(NoteKind.METHOD, f"{lead}: {tuning}.{overlap}") for tuning in tunings]


def new_class_notes(series: Series, methods: Iterable[MethodResults]) -> list[Note]:
    """Return notes on what each method does with a row of a class that it was not fitted on.

    There are none unless the erasers were fitted without one class, and scored on that class.
    """
    if not series.is_on_unseen_class:
        return []
    notes = []
    for behaviour, group in group_by(methods, lambda method: method.record.new_class).items():
        if behaviour:
            names = ", ".join(method.name for method in group)
            notes.append(Note(NoteKind.METHOD, f"{names}: a row of a new class {behaviour}."))
    return notes


def _failures_and_skips(dataset: DatasetRanking) -> list[str]:
    """Return a sentence for each reason why scores failed or were skipped."""
    # For each status and reason: the labels of the metrics that it affected, by method.
    affected: dict[tuple[Status, str], dict[MethodResults, set[str]]] = defaultdict(dict)
    for method in dataset.methods:
        for score in method.all_scores:
            if score.status != "ok":
                affected[score.status, score.reason].setdefault(method, set()).add(score.label)

    sentences = []
    for (status, reason), by_method in affected.items():
        # The metrics and the methods are named, unless it is all of them.
        metrics = sorted(set().union(*by_method.values()))
        subjects = []
        if len(metrics) < len(dataset.metrics):
            subjects.append(", ".join(metrics))
        if len(by_method) < len(dataset.methods) or len(by_method) == 1:
            subjects.append(", ".join(method.name for method in by_method))
        sentences.append(f"{' of '.join(subjects) or 'All'} {status}: {reason}")
    return sentences


def _uneven_seeds(dataset: DatasetRanking) -> list[str]:
    """Return sentences on the methods and metrics that ran with other seeds than the rest."""
    sentences = []
    for method in dataset.methods:
        n_seeds = len(method.scores)
        counts = {label: len(method.by_seed(label)) for label in method.estimates}
        for count in set(counts.values()) - {0, n_seeds}:
            metrics = ", ".join(label for label in counts if counts[label] == count)
            sentences.append(f"{method.label}: only {count} of {n_seeds} seeds ran {metrics}.")
    sentences.sort()

    current = [method for method in dataset.methods if not method.is_superseded]
    ranked_seed_sets = {frozenset(method.scores) for method in current if not method.record.curve}
    curve_seed_sets = {frozenset(method.scores) for method in current if method.record.curve}
    if curve_seed_sets - ranked_seed_sets:
        numbers = ", ".join(map(str, sorted(frozenset().union(*curve_seed_sets))))
        sentences.append(f"The seeds of the trade-off curves: {numbers}.")
    if len(ranked_seed_sets) > 1:
        sentences.append(
            "Rows have different seeds, as when a shard is missing. A score uses only those that "
            "the control has too, and rows that share none count as tied."
        )
    return sentences


def _kept_scores(dataset: DatasetRanking) -> list[str]:
    """Return a sentence for each method that kept old scores because a rerun gave none."""
    sentences = []
    for method in dataset.methods:
        reasons = [score.rerun_fault for score in method.all_scores if score.rerun_fault]
        if reasons:
            sentences.append(f"{method.label}: {KEPT_AFTER} {reasons[0]}")
    return sentences


def _mixed_versions(dataset: DatasetRanking) -> list[str]:
    """Return sentences on superseded methods, and on metrics that ran in several versions."""
    sentences = []
    if any(method.is_superseded for method in dataset.methods):
        sentences.append(
            "Rows marked @ are from an older revision, code or parameters, and get no rank."
        )
    for metric in dataset.metrics:
        # One score is kept for each `version`, a hash of the code and parameters. Equal hashes mean
        # equal parameters, and are far quicker to compare than identities.
        versions = {
            (score.version, score.revision): score
            for method in dataset.methods
            for score in method.by_seed(metric.label).values()
        }
        if len({score.identity for score in versions.values()}) > 1:
            sentences.append(
                f"{metric.label} comes from several versions of the metric. Run all cells again."
            )
    return sentences


def _edited_code(results: Sequence[Result]) -> list[str]:
    """Return a sentence for each method whose code changed between seeds, under one revision."""
    sentences = []
    by_method = group_by(results, lambda result: (result.eraser.label, result.eraser.identity))
    for (label, _), results_of_method in by_method.items():
        versions = {result.eraser.version for result in results_of_method if result.output}
        if len(versions) > 1 and not results_of_method[0].eraser.is_from_file:
            sentences.append(f"{label}: its seeds ran with different code, under one revision.")
    return sentences


def _differing_controls(results: Sequence[Result]) -> list[str]:
    """Return a sentence if the control is stored more than once, with different leakages.

    That happens when folders of results are merged.
    """
    by_seed = defaultdict(list)
    for result in results:
        if result.ranking and result.is_of_control:
            for score in result.scores:
                if score.label == result.ranking.leakage and score.value is not None:
                    by_seed[result.seed].append(score.value)
    difference = max((max(copies) - min(copies) for copies in by_seed.values()), default=0)
    if difference < _VISIBLE_DIFFERENCE:
        return []
    return [
        f"The control is stored more than once, with leakages up to {difference:.2f} apart. The "
        "newest counts, for every row's score."
    ]


def _differing_processors(results: Sequence[Result]) -> list[str]:
    """Return a sentence if the cells ran on several kinds of processor."""
    processors = {
        str(result.environment.get("processor")) for result in results if result.status == "ok"
    }
    if len(processors) < 2:
        return []
    return [f"Times do not compare, since cells ran on {' and '.join(sorted(processors))}."]
