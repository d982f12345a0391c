"""An audit in two rounds: the whole panel on few rows, and its best attackers on many.

No test row has a say in who goes on. Check rows decide: labelled rows that the first round leaves.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import fmean

import numpy as np

import erasebench
from erasebench_plugins.audit.attempts import FEWEST_ROWS, Attempt, attempts_of
from erasebench_plugins.audit.moments import promises
from erasebench_plugins.audit.pool import DECODED, STANDARDISED, Pool
from erasebench_plugins.audit.scoring import oriented, reading
from erasebench_plugins.numerics.concept_columns import concept_matrix, unit_columns
from erasebench_plugins.types import Array

_CHECK_ROWS = 1500
# With fewer test rows, much real leakage lies under the noise floor, and counts only if it recurs.
# So the second round has check rows too, and tries more of the sets that leave some.
_SMALL_TEST = 1000
# A view displaces a more trusted one only if it leads by this much.
_CLEAR_LEAD = 0.03


def curve_rows(evaluation: erasebench.Evaluation) -> list[int]:
    """A quarter of the holdout's size, its size, and the most rows to be had."""
    holdout, spare = len(evaluation.holdout.Z), len(evaluation.spare.Z) if evaluation.spare else 0
    sizes = (holdout // 4, holdout, holdout + spare + len(evaluation.train.Z))
    return [size for size in sizes if size >= FEWEST_ROWS]


def two_rounds(evaluation: erasebench.Evaluation) -> list[Attempt]:
    rounds, effort = _Rounds(evaluation), evaluation.protocol.efforts[evaluation.profile]
    heats, count = rounds.first(), effort.finalists
    attempts = [*chain(*heats.values())]
    ranked = {view: _ranked(evaluation, each) for view, each in heats.items() if each}
    leads = {view: fmean([*scores.values()][:2]) for view, scores in ranked.items()}
    # The decoded view always goes on, so that no bait in another one can draw the attackers away.
    decoded, taken = leads.pop(DECODED, -1.0), [*ranked.get(DECODED, ())][:count]
    best = next((e for e in leads if leads[e] + _CLEAR_LEAD >= max(leads.values())), None)
    for view, (leader, *others) in ranked.items():
        if view == DECODED or (view == best and leads[view] > decoded + _CLEAR_LEAD):
            attempts += rounds.second(view, [leader], others[: count - 1])
        else:
            # It shows what the decoded view does, so it gives further attackers their turn.
            further = [each for each in ranked[view] if each not in taken and view == best]
            attempts += rounds.second(view, [], further[: count - 1] if effort.is_thorough else [])
    # If none finds anything the first gives the interval, which a constant guess would not have.
    return sorted(attempts, key=lambda each: not np.ptp(each.guessed))


def _promise(attack: erasebench.Attack) -> float:
    return float(np.sqrt(max(promises(attack))))


def _is_cancelled(attack: erasebench.Attack) -> bool:
    """The rows covary with their labels a hundred times less than chance would have them."""
    rows, labels = attack.whitened[0], unit_columns(concept_matrix(attack.concept))
    chance = np.square(rows).mean(axis=0).sum() * np.square(labels).sum()
    return bool(np.square(labels.T @ rows).sum() < 0.01 * chance)


def _on_check_rows(attempt: Attempt) -> float:
    assert attempt.check is not None
    truth, guessed, _ = attempt.check
    return reading(truth, oriented(truth, guessed))


def _ranked(evaluation: erasebench.Evaluation, attempts: list[Attempt]) -> dict[str, float]:
    """Scores on the check rows: the leader's, and then by what more rows may bring."""
    scores: dict[str, float] = {}
    for each in sorted(attempts, key=lambda each: (-_on_check_rows(each), each.attacker)):
        scores.setdefault(each.attacker, _on_check_rows(each))
    starts = {e: getattr(evaluation.attackers[e], "head_start", 0) for e in scores}
    (leader, *others), best = scores, max(*scores.values(), 0.1)
    others.sort(key=lambda each: -scores[each] - starts[each] * best)
    return {label: scores[label] for label in (leader, *others)}


class _Rounds:
    def __init__(self, evaluation: erasebench.Evaluation) -> None:
        self._evaluation, self._pool = evaluation, Pool(evaluation)
        self._effort = evaluation.protocol.efforts[evaluation.profile]
        # Far fewer rows than the second round's would say little about who will do best there.
        enough = max(self._effort.few_rows, curve_rows(evaluation)[-1] // 8)
        self._few = self._pool.fresh[: min(enough, len(evaluation.holdout.Z))]

    def first(self) -> dict[str, list[Attempt]]:
        """By view, the most trusted first. A quick audit skips what decoding makes needless."""
        pool, few, heats, promised = self._pool, self._few, {}, 0.0
        setting = "fresh"
        if not self._varies(few):  # A fixed split may leave the holdout with one class.
            setting, few = "own", pool.own[: self._effort.few_rows]
        check, panel = self._check_rows(few), self._evaluation.attackers
        entrants = [label for label, each in panel.items() if not each.is_for_tables] or [*panel]
        for view in pool.views if self._varies(few) else ():
            is_sure = self._effort.is_thorough or view in (DECODED, STANDARDISED) or pool.is_bare
            if is_sure or _promise(pool.attack(view, few, few[:0])) > promised + _CLEAR_LEAD:
                attack = pool.attack(view, few, np.r_[pool.test, check])
                attempts = self._attempts(entrants, attack, setting, view, check)
                heats[view], promised = [*attempts], max(promised, _promise(attack))
        return heats

    def second(self, view: str, leader: list[str], others: list[str]) -> Iterator[Attempt]:
        """All train on all rows. The leader, if the view has one, also gives the curve."""
        pool, effort, panel = self._pool, self._effort, self._evaluation.attackers
        # Linear attackers cost little, and have a column of their own.
        linear = [label for label, e in panel.items() if e.is_linear and view == STANDARDISED]
        finalists, is_small = leader + linear + others, len(pool.test) < _SMALL_TEST
        alone = finalists if leader and (effort.is_thorough or is_small) else leader + linear
        late = [label for label, e in panel.items() if e.is_for_tables and view == STANDARDISED]
        sets = [("fresh", pool.fresh[:size], leader) for size in curve_rows(self._evaluation)[:-1]]
        sets += [
            ("fresh", pool.fresh, alone),
            ("own", pool.own, alone if is_small else leader + linear if effort.is_thorough else []),
            # Fresh rows come last, where attackers take those that stop their training.
            ("both", np.r_[pool.own, pool.fresh], finalists + late),
        ]
        many_rows = effort.many_rows if leader else effort.few_rows
        for (setting, size), (rows, labels) in {(e[0], len(e[1])): e[1:] for e in sets}.items():
            if labels and self._varies(rows) and (setting, size) != ("fresh", len(self._few)):
                check = self._check_rows(rows)[: None if is_small else 0]
                attack = pool.attack(view, rows, np.r_[pool.test, check], many_rows)
                yield from self._attempts(labels, attack, setting, view, check)
                del attack  # Its memory is needed for the next one.

    def _check_rows(self, trained_on: Array) -> Array:
        """Fresh ones, as far as they go."""
        return np.setdiff1d(np.r_[self._pool.fresh, self._pool.own], trained_on)[:_CHECK_ROWS]

    def _attempts(
        self, labels: Iterable[str], attack: erasebench.Attack, rows: str, view: str, check: Array
    ) -> Iterator[Attempt]:
        values = self._pool.concept.values
        attackers = {label: self._evaluation.attackers[label] for label in labels}
        # A linear eraser's own rows leave a linear attacker only rounding to choose a direction by.
        if rows == "own" and _is_cancelled(attack):
            attackers = {label: each for label, each in attackers.items() if not each.is_linear}
        setting = rows if view == STANDARDISED else f"{rows}, {view}"
        truths, is_linear = (values[self._pool.test], values[check]), view == STANDARDISED
        return attempts_of(attackers, attack, setting, truths, is_linear_view=is_linear)

    def _varies(self, rows: Array) -> bool:
        return bool(np.ptp(self._pool.concept.values[rows], axis=0).any())
