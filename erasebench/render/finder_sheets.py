"""Finders' tables: by dataset, transfer pair, attribute, group, model and number of labels."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from erasebench.ranking.grouping import grouped
from erasebench.ranking.observations import Observation, current_findings, observations
from erasebench.render.finder_notes import finding_notes
from erasebench.render.sheet import Sheet
from erasebench.results.result import Gap, Result, Score

Observed = Sequence[Observation]
Keys = dict[str, Callable[[Observation], str]]
_ABSENT = "n.a."
_FREQUENCIES = {0.05: "under 5%", 0.2: "5% to 20%", 2: "20% or more"}


def build_sheets(results: Iterable[Result]) -> list[Sheet]:
    current, outdated = current_findings(results)
    sheets = []
    for series, group in groupby(current, lambda each: each.series):
        found = list(group)
        made = [each for each in _sheets(found) if each.rows or each.notes]
        notes = finding_notes(found, outdated)
        made.append(Sheet("Finders' data and gaps", "", [], [], notes=notes))
        for sheet in made:
            sheet.title += " (suite {}, profile {}, protocol {})".format(*series)
            sheet.series = series
        sheets += made
    return sorted(sheets, key=lambda each: "quick" in each.series)  # The thorough ones lead.


def _sheets(results: list[Result]) -> Iterator[Sheet]:
    seen = observations(results)
    scores = {score.label: score for result in results for score in result.scores}
    metrics = sorted(scores.values(), key=lambda score: (score.position, score.label))
    full = [each for each in seen if each.labels is None]
    for metric in metrics:
        yield _by_dataset([each for each in full if each.metric == metric.label], metric, results)

    metric, name = metrics[0], metrics[0].heading
    full = [each for each in full if each.metric == metric.label]
    own = [each for each in full if not each.is_transfer]
    transferring = {each.finder for each in full if each.is_transfer}
    mean, quartiles = _mean(metric, spread=False), _quartiles(metric)
    pairs = sorted((each for each in full if each.finder in transferring), key=_by_finder(full))
    datasets = list(dict.fromkeys(each.trained_on for each in full))
    yield _pivot(
        f"{name} for each transfer pair",
        "Columns are test sets. Means over the groups that the two datasets share.",
        {"Finder": lambda each: each.finder, "Trained on": lambda each: each.trained_on},
        pairs,
        mean,
        lambda each: each.tested_on,
        [each for each in datasets if any(other.tested_on == each for other in pairs)],
        compares_finders=False,
    )
    attribute = {"Attribute": lambda each: each.attribute}
    for title, key in (
        ("model type", {"Model": lambda each: each.model_type}),
        ("test set", {"Dataset": lambda each: each.tested_on}),
    ):
        yield _pivot(
            f"{name} by attribute and {title}",
            "Median and quartiles over groups, encoders, poolings and seeds, transfer included.",
            attribute | key,
            full,
            quartiles,
            is_sorted=True,
        )
    within = "Trained and tested on one dataset."
    shares = grouped(own, lambda each: (each.tested_on, each.group))
    yield _pivot(
        f"{name} for each group",
        f"{within} Share is the group's, of the training rows.",
        {
            "Dataset": lambda each: each.tested_on,
            "Group": lambda each: each.group,
            "Share": lambda each: f"{shares[each.tested_on, each.group][0].train_share:.1%}",
        },
        own,
        mean,
    )
    frequency: Keys = {"Share of rows": _frequency}
    by_share = sorted(own, key=lambda each: each.train_share)
    finders = list(dict.fromkeys(each.finder for each in own))
    yield _pivot(f"{name} by group frequency", within, frequency, by_share, mean, columns=finders)
    model: Keys = {
        "Model": lambda each: each.model_type,
        "Encoder": lambda each: each.encoder.partition("@")[0].rpartition("/")[2] or "default",
        "Pooling": lambda each: each.pooling,
    }
    yield _pivot(f"{name} by model and pooling", within, model, own, mean, is_sorted=True)
    yield _label_curve([each for each in seen if each.metric == metric.label], metric, results)


def _frequency(each: Observation) -> str:
    return next(text for end, text in _FREQUENCIES.items() if each.train_share < end)


def _by_dataset(seen: Observed, metric: Score, results: list[Result]) -> Sheet:
    """As Table 1 of the paper."""

    def column(each: Observation) -> str:
        return f"{each.finder} (T)" if each.is_transfer else each.finder

    place = _by_finder(seen)
    columns = [*dict.fromkeys(map(column, sorted(seen, key=lambda e: (place(e), e.is_transfer))))]
    places = {name: n for n, name in enumerate(dict.fromkeys(each.trained_on for each in seen))}
    spread = " ±: the standard deviation over encoders, poolings and seeds."
    sheet = _pivot(
        f"{metric.heading} by dataset",
        "Means over groups; (T): trained on each of the other datasets. n.a.: it needs a task, or "
        "shares no group." + (spread if len({each.run for each in seen}) > 1 else ""),
        {"Tested on": lambda each: each.tested_on},
        sorted(seen, key=lambda each: places.get(each.tested_on, len(places))),
        _mean(metric, spread=True),
        column,
        columns,
    )
    published: dict[str, dict[str, str]] = defaultdict(dict)
    for finding in (result.finding for result in results if result.finding):
        for suffix in ("", " (T)"):
            if (value := finding.published.get(metric.label + suffix)) is not None:
                published[finding.dataset][finding.finder + suffix] = f"{value:g}"
    rows, sheet.rows = sheet.rows, []
    for row in rows:
        sheet.rows.append(row)
        if row[0] in published:
            sheet.rows.append(["(the paper's)", *(published[row[0]].get(e, "") for e in columns)])
            sheet.notes = ["The paper's numbers are from other encoders, rows and groups."]
    return sheet


def _label_curve(seen: Observed, metric: Score, results: list[Result]) -> Sheet:
    """Every point is over the same groups, or a curve would fall as rare groups come in."""
    label_free = {r.finding.finder for r in results if r.finding and not r.finding.needs_labels}
    sparse = {each.finder for each in seen if each.labels}
    seen = [each for each in seen if not each.is_transfer and each.finder in sparse | label_free]
    # One that lacks groups would take them from every curve.
    partial = {each.finder for each in seen if each.gap == Gap.UNKNOWN_GROUP} & label_free
    seen = [each for each in seen if each.finder not in partial]
    cases = grouped(seen, lambda each: (each.tested_on, each.group, each.run)).values()
    valued = [case for case in cases if all(each.value is not None for each in case)]
    most = max(map(len, valued), default=0)
    whole = [each for case in valued if len(case) == most for each in case] if sparse else []

    def labels(each: Observation) -> str:
        return "0" if each.finder in label_free else f"{each.labels:,}" if each.labels else "all"

    counts = sorted(whole, key=lambda each: (each.finder not in label_free, each.labels or 10**18))
    groups = len({(each.tested_on, each.group) for each in whole})
    sheet = _pivot(
        f"{metric.heading} by the number of labelled rows",
        f"Trained and tested on one dataset. Means over the groups ({groups}) of "
        f"{', '.join(dict.fromkeys(each.tested_on for each in whole))} that have a value at "
        "every point.",
        {"Finder": lambda each: each.finder},
        whole,
        _mean(metric, spread=False),
        labels,
        list(dict.fromkeys(map(labels, counts))),
        absent="",
    )
    if sparse and not whole:
        sheet.notes.append("No group has a value at every point. Use more labels.")
    return sheet


def _pivot(
    title: str,
    description: str,
    keys: Keys,
    seen: Observed,
    summary: Callable[[Observed], str],
    column: Callable[[Observation], str] = lambda each: each.finder,
    columns: Sequence[str] = (),
    *,
    is_sorted: bool = False,
    absent: str = _ABSENT,
    compares_finders: bool = True,
) -> Sheet:
    def covered(found: Observed) -> int:
        return len({(each.tested_on, each.group) for each in found if each.value is not None})

    def text(row: Observed, name: str) -> str:
        found = [each for each in row if column(each) == name]
        if not covered(found):
            return found[0].gap if found else absent
        is_partial = compares_finders and covered(found) < covered(row)
        shown = summary([each for each in found if each.value is not None])
        partial.append(is_partial)
        return f"{shown} [{covered(found)}/{covered(row)}]" if is_partial else shown

    partial: list[bool] = []
    columns = columns or list(dict.fromkeys(map(column, seen)))
    by_row = grouped(seen, lambda each: tuple(key(each) for key in keys.values()))
    rows = [[*names, *(text(row, name) for name in columns)] for names, row in by_row.items()]
    if any(partial):
        description += " [k/n]: over only k of the row's n groups, so not comparable."
    rows = sorted(rows) if is_sorted else rows
    return Sheet(title, description, [*keys, *columns], rows, len(keys))


def _mean(metric: Score, *, spread: bool) -> Callable[[Observed], str]:
    def summary(seen: Observed) -> str:
        means = [statistics.fmean(_values(e)) for e in grouped(seen, lambda e: e.run).values()]
        numbers = [statistics.fmean(means)]
        numbers += [statistics.stdev(means)] if spread and len(means) > 1 else []
        return " ± ".join(format(number, metric.number_format) for number in numbers)

    return summary


def _quartiles(metric: Score) -> Callable[[Observed], str]:
    def summary(seen: Observed) -> str:
        values = _values(seen)
        cuts = statistics.quantiles(values, method="inclusive") if len(values) > 1 else values * 3
        low, median, high = (format(cut, metric.number_format) for cut in cuts)
        return f"{median} ({low}, {high})"

    return summary


def _values(seen: Observed) -> list[float]:
    return [each.value for each in seen if each.value is not None]


def _by_finder(seen: Observed) -> Callable[[Observation], int]:
    order = {name: place for place, name in enumerate(dict.fromkeys(each.finder for each in seen))}
    return lambda each: order[each.finder]
