"""One method's value of one metric, averaged over its seeds."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import is_rising
from erasebench.results.result import CURVE, Detail, Score, Status


@dataclass(frozen=True)
class Estimate:
    """A metric's mean over seeds, with its uncertainty.

    It has no mean if the metric failed or was skipped on any seed.
    """

    #: None if the metric did not run.
    status: Status | None
    mean: float | None = None
    #: The standard deviation over the seeds.
    spread: float | None = None
    #: Half the width of the 95% interval.
    margin: float | None = None
    #: The value that luck alone can reach.
    floor: float | None = None
    #: Where most seeds' values came from, such as the attacker that won.
    source: str = ""
    #: The metric was skipped because this output has no such value.
    is_undefined: bool = False
    #: A paper's number for the same method, data and metric.
    published: float | None = None
    #: The means of the metric's further values, by their kind and then by name, as in
    #: `details["class"]["female"]`.
    details: Mapping[str, Mapping[str, Detail]] = field(default_factory=dict)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The ends of the 95% interval, if there is one."""
        if self.mean is None or self.margin is None:
            return None
        return self.mean - self.margin, self.mean + self.margin

    @property
    def by_attacker_rows(self) -> dict[int, float]:
        """The leakage by the number of labelled rows that attackers had. Other metrics give {}."""
        return {int(rows): point.value for rows, point in self.details.get(CURVE, {}).items()}

    @property
    def is_rising(self) -> bool:
        """Whether this is a leakage that was still rising as the attackers got more rows."""
        return is_rising([point.value for point in self.details.get(CURVE, {}).values()])

    @property
    def gap(self) -> str:
        """The word that a table shows if there is no mean."""
        if self.is_undefined:
            return "undefined"
        return self.status or "not run"


NOT_RUN = Estimate(None)
FAILED = Estimate("failed")


def estimate_over_seeds(by_seed: Mapping[int, Score]) -> Estimate:
    """Average one method's scores of one metric over the seeds.

    If any seed failed or was skipped there is no mean, since the other seeds would hide that.
    """
    scores = list(by_seed.values())
    if not scores:
        return NOT_RUN
    published = scores[0].published
    if any(score.status == "failed" for score in scores):
        return Estimate("failed", published=published)
    if any(score.status == "skipped" for score in scores):
        is_undefined = any(score.undefined for score in scores)
        return Estimate("skipped", is_undefined=is_undefined, published=published)
    sampled = Sampled.of(by_seed)
    floors = [score.floor for score in scores if score.floor is not None]
    return Estimate(
        "ok",
        mean=sampled.mean,
        spread=sampled.spread,
        # `draws` are the stored bootstrap samples, without which there is no interval.
        margin=sampled.margin if all(score.draws for score in scores) else None,
        floor=statistics.fmean(floors) if floors else None,
        source=statistics.mode(score.source for score in scores),
        published=published,
        details=_mean_details(scores),
    )


def part_scores(score: Score, names: Iterable[str]) -> list[Score]:
    """Return the named parts of a score, each as a score that is labelled "METRIC[PART]".

    A part is one of the values that a score sums up, such as that for one dimension of a vector
    concept. A part that the score does not mention is left out, unless the whole score has no
    value. Then the part gets the whole score's status and reason.
    """
    parts = []
    for position, name in enumerate(names):
        if name in score.parts:
            status = "ok"
            reason = ""
        elif name in score.gaps:
            status = "skipped"
            reason = score.gaps[name]
        elif score.status != "ok":
            status = score.status
            reason = score.reason
        else:
            continue
        changes = {
            "label": f"{score.label}[{name}]",
            "heading": name,
            "position": position,
            "status": status,
            "reason": reason,
            "value": score.parts.get(name),
            "published": None,
            "draws": None,
            "details": {},
            "source": "",
        }
        parts.append(score.model_copy(update=changes))
    return parts


def _mean_details(per_seed: Sequence[Score | Detail]) -> dict[str, dict[str, Detail]]:
    """Average the details of one score per seed, or those of one detail per seed.

    Only the kinds of detail that every seed has are kept, under the names that the first seed has.
    """
    means = {}
    for kind in per_seed[0].details:
        if not all(kind in seed.details for seed in per_seed):
            continue
        first, *others = (seed.details[kind] for seed in per_seed)
        if kind == CURVE:
            # This curve's points are named by the attackers' number of rows, which may differ a
            # little between seeds. So the points are matched by their order, from the last.
            others = [
                dict(zip(reversed(first), reversed(other.values()), strict=False))
                for other in others
            ]
        means[kind] = {
            name: _mean_detail([detail, *(other[name] for other in others if name in other)])
            for name, detail in first.items()
        }
    return means


def _mean_detail(per_seed: Sequence[Detail]) -> Detail:
    """Average one detail over the seeds."""
    return Detail(
        value=statistics.fmean(seed.value for seed in per_seed),
        margin=_mean_if_all_known([seed.margin for seed in per_seed]),
        floor=_mean_if_all_known([seed.floor for seed in per_seed]),
        details=_mean_details(per_seed),
    )


def _mean_if_all_known(values: Sequence[float | None]) -> float | None:
    """Return the mean of the values, or None if any is None."""
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if len(known) == len(values) else None
