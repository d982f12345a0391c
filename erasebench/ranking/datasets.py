"""Group erasers' results by dataset, average them over their seeds, and rank each dataset.

A result is of one method on one dataset with one seed. Results are compared only within a *series*:
one suite, profile (the size of a run) and protocol (the rules for splitting and auditing). A
*label* is a plugin's name with its parameters, as in `kram:lam=0.7`. If the data behind a dataset's
label has changed, each version has another `table_id` and is ranked apart.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from erasebench.ranking.counted import uncounted_datasets
from erasebench.ranking.estimates import estimate_over_seeds, part_scores
from erasebench.ranking.grouping import group_by
from erasebench.ranking.identities import current_identities, unify_labels
from erasebench.ranking.notes import dataset_notes
from erasebench.ranking.scores import rank_methods
from erasebench.ranking.settings import one_row_each
from erasebench.ranking.standings import Breakdown, DatasetRanking, MethodResults, MetricInfo
from erasebench.results.notes import Note, NoteKind
from erasebench.results.result import Result, Score

_DOES_NOT_COUNT = "This dataset does not count for the suite's overall ranking in this profile."


class _DatasetKey(NamedTuple):
    """A dataset within a suite, profile and protocol. Its data may have several versions."""

    suite: str
    dataset: str
    profile: str
    protocol: int


def rank_datasets(results: Iterable[Result], budget: float | None = None) -> list[DatasetRanking]:
    """Return a ranking for each version of each dataset, by suite and in the suite's order.

    The results must be of erasers. With a leakage `budget`, they are ranked by their retention
    within it, and not by their score.
    """
    results = unify_labels(results)
    loaded = {_dataset_key(result) for result in results if result.data}
    # A run that lacked the data adds nothing to one that had it.
    results = [result for result in results if result.data or _dataset_key(result) not in loaded]
    groups = group_by(
        results, lambda result: (_dataset_key(result), result.data.table_id if result.data else "")
    )
    version_counts = Counter(dataset_key for dataset_key, _ in groups)

    def suite_order(key: tuple[_DatasetKey, str]) -> tuple[str, int, tuple[_DatasetKey, str]]:
        """Return a sort key that orders the groups by suite, and then as the suite lists them."""
        dataset_key, _ = key
        # The control's result decides, since a submitted one may come from a run on one dataset.
        deciding = next((result for result in groups[key] if result.is_of_control), groups[key][0])
        return dataset_key.suite, deciding.dataset.position, key

    datasets = []
    for key in sorted(groups, key=suite_order):
        dataset_key, table_id = key
        dataset = _rank_dataset(groups[key], budget)
        if version_counts[dataset_key] > 1:
            dataset.has_other_versions = True
            text = (
                f"Table {table_id[:8]}: other results for this dataset come from other data, and "
                "stand in a table of their own."
            )
            dataset.notes.append(Note(NoteKind.GAP, text))
        datasets.append(dataset)
    for of_series in group_by(datasets, lambda dataset: dataset.series).values():
        for dataset in uncounted_datasets(of_series):
            dataset.notes.append(Note(NoteKind.RANKING, _DOES_NOT_COUNT))
    return datasets


def main_versions(
    datasets: Iterable[DatasetRanking], highlighted: Collection[str] = ()
) -> list[DatasetRanking]:
    """Return one version of each loaded dataset of a series, for the tables that span datasets.

    The version with a `highlighted` eraser wins. After that, one that has ranks, then the one with
    most methods, then the one with most rows, and then the newest.
    """

    def preference(dataset: DatasetRanking) -> tuple[bool, bool, int, int, str]:
        """Return a key that is highest for the version to use."""
        data = dataset.newest.data
        return (
            any(method.label in highlighted for method in dataset.methods),
            dataset.has_ranks,
            len(dataset.methods),
            sum(data.rows) if data else 0,
            dataset.newest.finished,
        )

    loaded = (dataset for dataset in datasets if dataset.is_loaded)
    by_label = group_by(loaded, lambda dataset: dataset.label)
    return [max(versions, key=preference) for versions in by_label.values()]


def _dataset_key(result: Result) -> _DatasetKey:
    """Return the key of the result's dataset, which is the same for all versions of its data."""
    return _DatasetKey(result.suite, result.dataset.label, result.profile, result.protocol)


def _rank_dataset(results: Sequence[Result], budget: float | None) -> DatasetRanking:
    """Rank the results on one version of one dataset, which are given newest first."""
    metrics = _metrics([score for result in reversed(results) for score in result.scores])
    # Seeds of different revisions or parameters are never averaged.
    by_method = group_by(results, lambda result: (result.eraser.label, result.eraser.identity))
    current = current_identities(result.eraser for result in results)
    methods = [
        _method_results(results_of_method, metrics, is_superseded=identity != current[label])
        for (label, identity), results_of_method in by_method.items()
    ]
    methods = one_row_each(methods, budget)
    methods.sort(key=lambda method: (method.section.position, method.record.position, method.label))

    deciding = _deciding_result(results)
    dataset = DatasetRanking(results[0], deciding.dataset, metrics, methods)
    dataset.notes = dataset_notes(dataset, results)
    ranking = deciding.ranking
    if ranking and dataset.is_loaded and all(map(dataset.metric, ranking.factors)):
        rank_methods(dataset, ranking, budget)
    for metric in metrics:
        part_names = _part_names(results, metric)
        if part_names:
            dataset.breakdowns.append(_breakdown(dataset, metric, part_names))
    return dataset


def _part_names(results: Iterable[Result], metric: MetricInfo) -> list[str]:
    """Return the distinct names of a metric's parts, such as the dimensions of a vector concept."""
    names: list[str] = []
    for result in results:
        for score in result.scores:
            if score.label == metric.label:
                names.extend(score.parts)
    return list(dict.fromkeys(names))


def _deciding_result(results: Sequence[Result]) -> Result:
    """Return the result that says how a dataset is ranked, which is the control's newest.

    The control is the reference method, such as the untouched vectors. Its record is used so that
    results which someone adds to a table cannot change the table's rules. Without a control, the
    newest result that records any rules decides, or else the newest of all.
    """
    controls = [result for result in results if result.is_of_control]
    return next((result for result in controls or results if result.ranking), results[0])


def _metrics(scores: Iterable[Score]) -> list[MetricInfo]:
    """Return the metrics of these scores in the suite's order.

    Where several scores are of one metric, the last of them supplies its heading and format.
    """
    by_label = {score.label: score for score in scores}
    in_order = sorted(by_label.values(), key=lambda score: (score.position, score.label))
    return [MetricInfo.of(score) for score in in_order]


def _method_results(
    results: Sequence[Result], metrics: Sequence[MetricInfo], *, is_superseded: bool
) -> MethodResults:
    """Average one method's results, which are given newest first, over their seeds."""
    sizes = [result.saved_bytes for result in results if result.saved_bytes is not None]
    method = MethodResults(
        record=results[0].eraser,
        scores=_best_scores(results),
        estimates={},
        is_superseded=is_superseded,
        threads=results[0].environment.get("threads", 1),
        keeps_space=all(result.same_space for result in results),
        is_mapped_back=any(
            result.same_space is False and result.data and result.data.has_behaviour
            for result in results
        ),
        saved_bytes=max(sizes, default=None),
    )
    _estimate_metrics(method, metrics)
    return method


def _estimate_metrics(method: MethodResults, metrics: Sequence[MetricInfo]) -> None:
    """Set the method's estimates of these metrics from its scores."""
    method.estimates = {
        metric.label: estimate_over_seeds(method.by_seed(metric.label)) for metric in metrics
    }


def _best_scores(results: Sequence[Result]) -> dict[int, dict[str, Score]]:
    """Return one method's scores by seed and by metric, at each metric's highest revision.

    If a score is stored more than once, a copy with a value beats one without, and then the newer
    copy wins.
    """
    stored = [(result, score) for result in results for score in result.scores]
    # The preferred copies come last, and so overwrite the others below.
    stored.sort(key=lambda pair: (pair[1].revision, pair[1].status == "ok", pair[0].finished))
    highest_revision = {score.label: score.revision for _, score in stored}
    seeds = sorted({result.seed for result in results})
    by_seed: dict[int, dict[str, Score]] = {seed: {} for seed in seeds}
    for result, score in stored:
        if score.revision == highest_revision[score.label]:
            by_seed[result.seed][score.label] = score
    return by_seed


def _breakdown(dataset: DatasetRanking, metric: MetricInfo, names: Sequence[str]) -> Breakdown:
    """Average the named parts of a metric over the seeds, for each method of the dataset."""
    methods = []
    for method in dataset.methods:
        scores: dict[int, dict[str, Score]] = {seed: {} for seed in method.scores}
        for seed, whole in method.by_seed(metric.label).items():
            scores[seed] = {part.label: part for part in part_scores(whole, names)}
        methods.append(replace(method, scores=scores, standing=None))
    parts = _metrics(score for method in methods for score in method.all_scores)
    for method in methods:
        _estimate_metrics(method, parts)
    return Breakdown(metric, parts, methods)
