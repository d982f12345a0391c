"""Sum up finders' observations in a table, with one of their properties across and others down.

A finder scores each text for identity *groups*, such as gender/female. An *observation* is one
metric's value for one trained finder, test set and group. A *run* is one combination of encoder,
pooling and seed.
"""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.estimates import Estimate
from erasebench.ranking.finders import Observation
from erasebench.ranking.grouping import group_by
from erasebench.render.table import Caption, Column, Coverage, Number, Quartiles, Row, Table, Value

#: Gives the name of the row or column that an observation belongs in.
Namer = Callable[[Observation], str]
#: Sums up observations that all have a value.
Summary = Callable[[Sequence[Observation]], Number | Quartiles]


def mean_over_runs(observations: Sequence[Observation]) -> Number:
    """Return the mean over the runs of each run's mean."""
    return Number.exact(statistics.fmean(_run_means(observations)))


def mean_and_spread(observations: Sequence[Observation]) -> Number:
    """Return the mean over the runs of each run's mean, with the runs' standard deviation."""
    means = _run_means(observations)
    spread = statistics.stdev(means) if len(means) > 1 else None
    return Number(Estimate("ok", statistics.fmean(means), spread))


def quartiles(observations: Sequence[Observation]) -> Quartiles:
    """Return the quartiles of all the values."""
    values = _values(observations)
    if len(values) == 1:
        return Quartiles(values[0], values[0], values[0])
    lower, median, upper = statistics.quantiles(values, method="inclusive")
    return Quartiles(lower, median, upper)


@dataclass(frozen=True, kw_only=True)
class Pivot:
    """The layout of a table of observations."""

    title: str
    description: str
    #: The columns at the left, which name the rows. Each heading maps to a function that gives an
    #: observation's text in that column.
    row_names: Mapping[str, Namer]
    #: The heading of the column that an observation belongs in.
    column_name: Namer = lambda observation: observation.finder
    #: The headings in their order, if that is not the order in which they first occur.
    headings: Sequence[str] = ()
    summary: Summary = mean_over_runs
    #: Rows are sorted by their names, and not in the order in which they first occur.
    sorts_rows: bool = False
    #: What stands where a row has no observation in a column.
    absent: str = "n.a."
    #: The columns are meant to be compared. So a value that covers only k of its row's n groups is
    #: marked "[k/n]".
    compares_columns: bool = True

    def table(self, observations: Sequence[Observation], number_format: str) -> Table:
        """Return the table of these observations, which are all of one metric."""
        headings = self.headings or dict.fromkeys(map(self.column_name, observations))
        columns = [
            Column(heading, number_format=number_format, paper_format="g") for heading in headings
        ]
        by_row = group_by(
            observations,
            lambda observation: tuple(name(observation) for name in self.row_names.values()),
        )
        rows = []
        for names in sorted(by_row) if self.sorts_rows else by_row:
            by_column = group_by(by_row[names], self.column_name)
            n_groups = _count_groups_with_values(by_row[names])
            values = {
                column: self._value(by_column[column.heading], n_groups) for column in columns
            }
            rows.append(Row(names, values))

        description = self.description
        all_values = (value for row in rows for value in row.values.values())
        if any(isinstance(value, Number | Quartiles) and value.coverage for value in all_values):
            description += " [k/n]: over only k of the row's n groups, so not comparable."
        caption = Caption(self.title, description)
        return Table(caption, columns, rows, name_headings=list(self.row_names))

    def _value(self, observations: Sequence[Observation], groups_in_row: int) -> Value:
        """Sum up the observations of one row and column, or say why none has a value."""
        if not observations:
            return self.absent
        n_groups = _count_groups_with_values(observations)
        if not n_groups:
            return observations[0].gap
        valued = [observation for observation in observations if observation.value is not None]
        summary = self.summary(valued)
        if self.compares_columns and n_groups < groups_in_row:
            return replace(summary, coverage=Coverage(n_groups, groups_in_row))
        return summary


def _count_groups_with_values(observations: Sequence[Observation]) -> int:
    """Count the pairs of test set and group for which any of the observations has a value."""
    valued = (observation for observation in observations if observation.value is not None)
    return len({(observation.tested_on, observation.group) for observation in valued})


def _run_means(observations: Sequence[Observation]) -> list[float]:
    """Return the mean value for each encoder, pooling and seed."""
    by_run = group_by(observations, lambda observation: observation.run)
    return [statistics.fmean(_values(run)) for run in by_run.values()]


def _values(observations: Sequence[Observation]) -> list[float]:
    """Return the values of the observations that have one."""
    return [observation.value for observation in observations if observation.value is not None]
