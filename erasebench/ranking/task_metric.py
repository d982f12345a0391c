"""Find the metric that says how well the task is done after erasure.

The *task* is what users want to predict from the vectors, such as a person's income. Results do not
record which metrics read its labels. But the heading of such a metric says so, as in "Acc. (y)".
"""

from collections.abc import Sequence

from erasebench.ranking.standings import DatasetRanking, MetricInfo

_TASK_ENDING = " (y)"


def task_metric(datasets: Sequence[DatasetRanking]) -> MetricInfo | None:
    """Return the first metric of the task that the untouched vectors have on all these datasets.

    Without one, a mean over the datasets would mix measures, or leave some datasets out.
    """
    for metric in datasets[0].metrics:
        is_of_task = metric.heading.endswith(_TASK_ENDING)
        if is_of_task and all(_control_has(dataset, metric) for dataset in datasets):
            return metric
    return None


def _control_has(dataset: DatasetRanking, metric: MetricInfo) -> bool:
    """Return whether the dataset's control has a value of this metric."""
    control = dataset.control
    return control is not None and control.estimate(metric.label).mean is not None
