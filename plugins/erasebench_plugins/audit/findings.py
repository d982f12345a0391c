"""Run a list of attacks on an evaluation."""

from collections.abc import Iterator

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import Answer, answer_from, answer_of
from erasebench_plugins.audit.attacks import (
    ATTACKS,
    BLENDED,
    ON_RAW_COLUMNS,
    AttackList,
    Rows,
    attackers_in,
)
from erasebench_plugins.audit.attempts import (
    FEWEST_ROWS,
    Attempt,
    Findings,
    attempts_from,
    checked,
    with_floor,
)
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.audit.pool import Pool, pooled_concept
from erasebench_plugins.audit.targets import blended
from erasebench_plugins.audit.views import without_wild_values

# Different attackers err differently, so their blend is more even than that of one's own variants.
_BLEND_SHARPNESS = 0.25
# An attacker needs two rows to learn from, and two to rehearse on.
_FEWEST_TRAINING_ROWS = 4


@shared
def findings(evaluation: erasebench.Evaluation) -> Findings:
    """Return what the evaluation's attackers find of its concept."""
    train, holdout, test = evaluation.train, evaluation.holdout, evaluation.test
    if min(len(part.Z) for part in (train, holdout, test)) < FEWEST_ROWS:
        raise erasebench.Undefined(
            f"The test set is too small to tell: there are {len(train.Z)} train, {len(holdout.Z)} "
            f"holdout and {len(test.Z)} test rows. The audit needs {FEWEST_ROWS} of each."
        )
    if not np.ptp(test.concept.values, axis=0).any():
        raise erasebench.Undefined("The concept does not vary among the test rows.")
    concept = pooled_concept(evaluation)
    if concept.kind != "categorical":
        concept.values = without_wild_values(concept.values)
    if not (attempts := run_attacks(evaluation, concept, ATTACKS)):
        raise erasebench.Undefined("There is no attacker, or no variation to train one on.")
    return with_floor(attempts, test.groups, evaluation.seed)


def run_attacks(
    evaluation: erasebench.Evaluation, concept: erasebench.Concept, attacks: AttackList
) -> list[Attempt]:
    """`concept` has a label for each row of the evaluation's pool."""
    pool = Pool(evaluation)
    attempts: list[Attempt] = []
    for rows in dict.fromkeys(rows for rows, _ in attacks):
        attempts += _attempts_on(rows, pool, concept, attacks, evaluation)
    # If none finds anything the first gives the interval, which a constant guess would not have.
    return sorted(attempts, key=lambda attempt: not np.ptp(attempt.guessed))


def _attempts_on(
    rows: Rows,
    pool: Pool,
    concept: erasebench.Concept,
    attacks: AttackList,
    evaluation: erasebench.Evaluation,
) -> Iterator[Attempt]:
    """Yield the attempts of all attackers that train on these rows, and of their blend."""
    labelled = pool.training_rows(rows)
    if len(labelled) < _FEWEST_TRAINING_ROWS or not np.ptp(concept.values[labelled], axis=0).any():
        return
    check = pool.check_rows(labelled)
    truths = concept.values[pool.test], concept.values[check]

    def scored(answer: Answer, *source: str, is_linear: bool = False) -> Iterator[Attempt]:
        return attempts_from(answer, truths, ", ".join(source), len(labelled), is_linear=is_linear)

    panel = {
        label: attacker
        for label, attacker in evaluation.attackers.items()
        if concept.kind in attacker.concept_kinds
    }
    attack, blendable = None, []
    for view in (view for listed_rows, view in attacks if listed_rows == rows):
        if not (attackers := attackers_in(attacks, rows, view, panel)):
            continue
        attack = None  # The last view's memory is needed for this one.
        attack = pool.attack(view, concept, labelled, np.r_[pool.test, check])
        for label, attacker in attackers.items():
            # For attackers that take no seed, so that the panel's order cannot matter.
            np.random.seed(attack.seed)
            answer = checked(label, answer_of(attacker, attack), attack)
            if view != "standardised":
                yield from scored(answer, label, rows, pool.name_of(view))
            elif attacker.name in ON_RAW_COLUMNS:
                yield from scored(answer, label, rows, "raw")
            else:
                yield from scored(answer, label, rows, is_linear=attacker.is_linear)
            if answer.scores and attacker.name in BLENDED:
                blendable.append(answer.scores)
    if attack and len(blendable) > 1:
        blend = blended(attack, blendable, _BLEND_SHARPNESS)
        yield from scored(checked("blend", answer_from(attack, blend), attack), "blend", rows)
