"""Turn merits into ranks. Methods that are very close, or that no interval separates, tie.

A method's *merit* on a dataset is what it is ranked by: its score, or within a leakage budget its
retention. A *section* holds the methods that get the same labels, and is ranked by itself. The
*baseline* is the method that does nothing, where the score lets that compete.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from erasebench.ranking.paired import outcome_of, paired_lead
from erasebench.ranking.standings import MethodResults, NoRank, Standing, competes
from erasebench.ranking.weighting import ONE_DATASET, Weighting


def assign_ranks(
    contenders: Sequence[tuple[MethodResults, Standing]], weighting: Weighting = ONE_DATASET
) -> None:
    """Set each standing's ranks within its section, its ties, and whether it does harm.

    A method does harm if it is clearly behind the baseline. Its ranks are a range: the best counts
    only the rivals that are clearly ahead, and the worst also those that it ties with. Over several
    datasets, `weighting` says how their merits are averaged.
    """
    comparable = [(method, standing) for method, standing in contenders if standing.merits]
    for _, baseline in comparable:
        if baseline.is_baseline:
            for _, standing in comparable:
                standing.does_harm = _compare(standing, baseline, weighting) < 0

    competing = [
        (method, standing) for method, standing in comparable if competes(method, standing)
    ]
    section_sizes = Counter(method.section for method, _ in competing)
    rivals = [
        (method.label, method.section, standing)
        for method, standing in competing
        if standing.no_rank is None
    ]
    # For each rival, the outcome of `_compare` with every other rival of its section.
    outcomes: dict[str, dict[str, int]] = {label: {} for label, _, _ in rivals}
    for (label, section, standing), (other, other_section, theirs) in combinations(rivals, 2):
        if section is other_section:
            outcomes[label][other] = _compare(standing, theirs, weighting)
            outcomes[other][label] = -outcomes[label][other]

    for label, section, standing in rivals:
        if section_sizes[section] == 1:
            standing.no_rank = NoRank.NO_RIVAL
            continue
        standing.tied_with = [other for other, outcome in outcomes[label].items() if outcome == 0]
        best = 1 + sum(outcome < 0 for outcome in outcomes[label].values())
        standing.ranks = (best, best + len(standing.tied_with))


def rank_order(
    method: MethodResults, standing: Standing, weighting: Weighting = ONE_DATASET
) -> tuple[int, int, str, float]:
    """Return a sort key for a ranked table.

    Within each section it puts the controls first, then the methods with a rank from best to worst,
    and then the rest. The points of a trade-off curve stay together, in their parameter's order.
    """
    section = method.section.position
    point = method.record.curve
    if point:
        swept_eraser = point.of
        return section, method.record.position, swept_eraser, point.order
    if not competes(method, standing):
        return section, 0, "", method.record.position
    # A method without merits goes last.
    merit = weighting.mean([merit.mean for merit in standing.merits]) if standing.merits else -1.0
    tier = 1 if standing.qualifies else 2  # Controls have tier 0.
    return section, tier, "", -merit


def _compare(first: Standing, second: Standing, weighting: Weighting) -> int:
    """Return 1 if the first is clearly ahead, −1 if the second is, and 0 for a tie."""
    return outcome_of(paired_lead(first, second, weighting))
