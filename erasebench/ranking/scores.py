"""Score the erasers of one dataset by the suite's rule, and decide who can get a rank.

The *control* is the reference method, usually the untouched vectors. The *factors* are the metrics
that the score is made of, such as leakage and retention. A method's *merit* is what it is ranked
by. The *probe* is one weak attacker, which some suites show beside the audit's many.
"""

from collections.abc import Hashable, Sequence
from statistics import fmean, mode

from erasebench.ranking.estimates import FAILED, NOT_RUN, Estimate
from erasebench.ranking.notes import new_class_notes
from erasebench.ranking.ranks import assign_ranks, rank_order
from erasebench.ranking.readings import deciding_leakage
from erasebench.ranking.standings import (
    HIGHEST_USEFUL_FLOOR,
    DatasetRanking,
    MethodResults,
    NoRank,
    Standing,
)
from erasebench.ranking.uncertainty import TIE, Sampled
from erasebench.results.notes import Note, NoteKind
from erasebench.results.result import Ranking
from erasebench.results.scoring import ScoringRule

# A probe says "erased" when it gets less than this share of the way from chance to perfect.
_PROBE_SAYS_ERASED = 0.2
# The audit disagrees with a probe when its whole interval lies this far above the probe's share.
_DISAGREEMENT = 0.1


def rank_methods(dataset: DatasetRanking, ranking: Ranking, budget: float | None) -> None:
    """Give each method of the dataset a standing, sort them by it, and add the notes on ranks.

    With a leakage `budget`, methods are ranked by retention within it, if the rule allows that.
    """
    dataset.ranking = ranking
    dataset.budget = budget if ranking.rule.hides_concept else None
    control = dataset.control
    obstacle = _why_no_ranks(ranking, control)
    # If the probe says "erased" even of the untouched vectors, no eraser is marked as fooling it.
    is_probe_blind = control is not None and _fools_probe(dataset, ranking, control)

    contenders = []
    for method in dataset.methods:
        if obstacle or control is None:
            standing = Standing(Estimate("skipped", is_undefined=True))
        else:
            standing = standing_of(dataset, ranking, method, control)
            if method.at_defaults:
                method.at_defaults.standing = standing_of(
                    dataset, ranking, method.at_defaults, control
                )
        standing.fools_probe = not is_probe_blind and _fools_probe(dataset, ranking, method)
        method.standing = standing
        contenders.append((method, standing))
    _mark_front(contenders, ranking.rule)
    assign_ranks(contenders)
    contenders.sort(key=lambda contender: rank_order(*contender))
    dataset.methods = [method for method, _ in contenders]

    notes = [Note(NoteKind.NO_RANKS, obstacle)] if obstacle else []
    notes += _ranking_notes(dataset, ranking)
    if is_probe_blind:
        text = f"{ranking.probe} fails even on {ranking.control}, so its column shows nothing."
        notes.append(Note(NoteKind.RANKING, text))
    dataset.notes = notes + dataset.notes


def leakage_against_limit(method: MethodResults, ranking: Ranking) -> float:
    """Return the method's leakage, or that of a class, subgroup or range that clearly leaks more.

    This is the value that `audit --max-leakage` compares with a limit, averaged over the seeds.
    """
    scores = method.by_seed(ranking.leakage).values()
    return fmean(deciding_leakage(score.value or 0, score.details) for score in scores)


def standing_within_budget(
    method: MethodResults, ranking: Ranking, score: Estimate, budget: float
) -> Standing:
    """Return the standing of a comparable method whose merit is its retention within a budget."""
    merits = [Sampled.of(method.by_seed(ranking.retention))]
    if leakage_against_limit(method, ranking) > budget:
        return Standing(score, merits, no_rank=NoRank.OVER_BUDGET)
    return Standing(score, merits, is_proven=_is_proven(method, ranking, budget))


def _is_proven(method: MethodResults, ranking: Ranking, budget: float) -> bool:
    """Return whether the upper bound on the method's leakage is within the budget on every seed.

    Each seed fits another eraser, so the mean of their bounds would prove nothing about any one.
    """
    if ranking.bound is None:
        return False
    bounds = method.by_seed(ranking.bound)
    if bounds.keys() != method.by_seed(ranking.leakage).keys():
        return False
    return all(bound.value is not None and bound.value <= budget for bound in bounds.values())


def _why_no_ranks(ranking: Ranking, control: MethodResults | None) -> str:
    """Return why the control's results allow no ranks, or "" if they do allow them."""
    rule = ranking.rule
    if rule.control_competes:
        if control is None or any(control.estimate(label).mean is None for label in rule.factors):
            return f"No rank: the control, {ranking.control}, has no score."
        return ""
    if control is None or control.estimate(ranking.leakage).mean is None:
        return f"No rank: the control, {ranking.control}, has no leakage to compare with."
    for leakage in control.by_seed(ranking.leakage).values():
        floor = leakage.floor or 0
        if leakage.value is not None and leakage.value <= floor:
            return (
                f"No rank, as there is nothing to erase: the leakage of {ranking.control}, "
                f"{leakage.value:.2f}, is within the noise floor of {floor:.2f}."
            )
    return ""


def standing_of(
    dataset: DatasetRanking, ranking: Ranking, method: MethodResults, control: MethodResults
) -> Standing:
    """Return the method's score, with its merit if it is comparable, or else why it is not."""
    rule = ranking.rule
    if method.status == "failed":
        return Standing(FAILED, no_rank=NoRank.FAILED)
    for label in rule.factors:
        factor = method.estimate(label)
        if factor.mean is None:
            return Standing(Estimate(factor.status, is_undefined=factor.is_undefined))

    factors = {label: Sampled.of(method.by_seed(label)) for label in rule.factors}
    scores = Sampled.paired(
        rule.score,
        *(factors[label] for label in rule.factors),
        *(Sampled.of(control.by_seed(label)) for label in rule.control_factors),
    )
    if not scores.by_seed:  # It shares no seed with the control.
        return Standing(NOT_RUN)
    score = Estimate("ok", mean=scores.mean, spread=scores.spread, margin=scores.margin)

    if method.is_superseded:
        return Standing(score, no_rank=NoRank.OLDER)
    # Ranking the points of a trade-off curve would choose a parameter on the test rows.
    if method.record.curve:
        return Standing(score)
    if _metric_identities(method, rule) != _metric_identities(
        control, rule
    ):  # Weaker attackers must win no rank.
        return Standing(score, no_rank=NoRank.OTHER_AUDIT)
    if _usual_seeds(dataset).isdisjoint(method.scores):  # It would tie with everyone.
        return Standing(score, no_rank=NoRank.OTHER_SEEDS)
    if dataset.budget is None:
        is_baseline = rule.control_competes and method is control
        return Standing(score, merits=[scores], is_baseline=is_baseline)
    return standing_within_budget(method, ranking, score, dataset.budget)


def _usual_seeds(dataset: DatasetRanking) -> frozenset[int]:
    """Return the set of seeds that most methods ran with."""
    return mode(frozenset(method.scores) for method in dataset.entrants)


def _metric_identities(method: MethodResults, rule: ScoringRule) -> set[Hashable]:
    """Return the identities of the metrics behind the method's score, with their attackers."""
    return {score.identity for label in rule.factors for score in method.by_seed(label).values()}


def _fools_probe(dataset: DatasetRanking, ranking: Ranking, method: MethodResults) -> bool:
    """Return whether the suite's probe says "erased" while the attackers clearly find more."""
    data = dataset.newest.data
    probe = method.estimate(ranking.probe).mean
    leakage = method.estimate(ranking.leakage)
    if data is None or not data.guessing or probe is None or leakage.mean is None:
        return False
    # The probe gives an accuracy for classes, and an error for numbers. `data.guessing` is its
    # value at chance level.
    perfect = 1.0 if data.concept_kind == "categorical" else 0.0
    probed_share = max((probe - data.guessing) / ((perfect - data.guessing) or 1), 0)
    least_leakage = leakage.mean - (leakage.margin or 0)
    disagrees = least_leakage > max(probed_share + _DISAGREEMENT, leakage.floor or 0)
    return probed_share <= _PROBE_SAYS_ERASED and disagrees


def _mark_front(contenders: Sequence[tuple[MethodResults, Standing]], rule: ScoringRule) -> None:
    """Mark the methods on the Pareto front, which no other method of their section dominates."""
    signs = {label: 1 if rule.prefers_higher(label) else -1 for label in rule.factors}
    points = {
        method: [sign * (method.estimate(label).mean or 0) for label, sign in signs.items()]
        for method, standing in contenders
        if standing.merits
    }
    for method, standing in contenders:
        if method in points and method.competes:
            section = method.section
            standing.is_on_front = not any(
                _dominates(theirs, points[method]) and other.section is section
                for other, theirs in points.items()
            )


def _dominates(first: Sequence[float], second: Sequence[float]) -> bool:
    """Return whether the first point is lower in no coordinate, and clearly higher in one."""
    leads = [ours - theirs for ours, theirs in zip(first, second, strict=True)]
    return min(leads) >= 0 and max(leads) > TIE


def _ranking_notes(dataset: DatasetRanking, ranking: Ranking) -> list[Note]:
    """Return the notes on the noise floor, the budget, and the methods that cannot be compared."""
    estimates = (method.estimate(ranking.leakage) for method in dataset.methods)
    floors = [estimate.floor for estimate in estimates if estimate.floor]
    notes = [_noise_floor_note(floors)] if floors else []
    notes += new_class_notes(dataset.series, dataset.methods)
    if dataset.budget is not None:
        notes += _budget_notes(dataset, dataset.budget, max(floors, default=0))

    reasons = {method.standing.no_rank for method in dataset.methods if method.standing}
    if NoRank.OTHER_AUDIT in reasons:
        text = (
            "'other audit': measured with other attackers or another version of the metrics than "
            f"{ranking.control} was. Run both again in one call."
        )
        notes.append(Note(NoteKind.RANKING, text))
    if NoRank.OTHER_SEEDS in reasons:
        seeds = ", ".join(map(str, sorted(_usual_seeds(dataset))))
        text = f"'other seeds': it has no rank until it has run on a seed among {seeds}."
        notes.append(Note(NoteKind.RANKING, text))
    return notes


def _noise_floor_note(floors: Sequence[float]) -> Note:
    """Return the note that gives the range of the methods' noise floors."""
    ends = dict.fromkeys(f"{floor:.2f}" for floor in (min(floors), max(floors)))
    text = f"Noise floor of leakage: {' to '.join(ends)}."
    if max(floors) > HIGHEST_USEFUL_FLOOR:
        text += " The test set is too small to tell low leakage from none."
        return Note(NoteKind.CAVEAT, text)
    return Note(NoteKind.RANKING, text)


def _budget_notes(dataset: DatasetRanking, budget: float, highest_floor: float) -> list[Note]:
    """Return the notes that say what a leakage budget does, and how far it can be trusted."""
    text = (
        f"Ranked by retention, among erasers with leakage up to {budget:g}; others are 'over'. So "
        "is one with a class or a range of values that clearly leaks more."
    )
    if not any(method.standing and method.standing.qualifies for method in dataset.methods):
        text += " None qualifies."
    if budget < highest_floor:
        text += " That budget is below the noise floor, so luck may decide who meets it."
    notes = [Note(NoteKind.RANKING, text)]
    if dataset.newest.missing_attackers:
        text = (
            "These results met only some of the attackers, so a rank here does not show that the "
            "limit is met. `erasebench run --max-leakage` scores them with all."
        )
        notes.append(Note(NoteKind.RANKING, text))
    return notes
