"""Run a list of attacks on an evaluation, and collect the scored attempts.

A list of attacks names the attackers for each pair of a training set and a *view*, which is a form
of the erased vectors such as "standardised". Each attacker trains on the labelled rows of that set,
and guesses the concept of the test rows. Its scored guesses are an *attempt*. The *noise floor* is
the score that the best attempt can reach by luck. An attacker's *label* is its name with its
parameters.
"""

from collections.abc import Iterator

import numpy as np

import erasebench
from erasebench_plugins.audit.answers import (
    Answer,
    answer_from_predictions,
    ask_attacker,
    validate_answer,
)
from erasebench_plugins.audit.attacks import (
    ATTACKS,
    BLENDED,
    ON_RAW_COLUMNS,
    AttackList,
    TrainingSet,
    select_attackers,
)
from erasebench_plugins.audit.attempts import (
    FEWEST_ROWS,
    AttackResults,
    Attempt,
    score_answer,
    with_noise_floor,
)
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.audit.pooled_rows import PooledRows, pooled_concept
from erasebench_plugins.audit.predictions import blend_predictions
from erasebench_plugins.audit.views import clip_wild_values
from erasebench_plugins.types import Array

# Different attackers err differently, so their blend has more even weights than the blend that one
# attacker makes of its own variants.
_BLEND_SHARPNESS = 0.25
# An attacker needs two rows to learn from, and two to judge its model on.
_FEWEST_TRAINING_ROWS = 4


@cached_per_object
def attack_concept(evaluation: erasebench.Evaluation) -> AttackResults:
    """Run the main list of attacks on the evaluation's concept, and measure the noise floor.

    Raises:
        Undefined: if there are too few rows, the concept does not vary, or no attacker applies.
    """
    n_train = len(evaluation.train.Z)
    n_validation = len(evaluation.holdout.Z)
    n_test = len(evaluation.test.Z)
    if min(n_train, n_validation, n_test) < FEWEST_ROWS:
        raise erasebench.Undefined(
            f"The test set is too small to tell: there are {n_train} train, {n_validation} "
            f"validation and {n_test} test rows. The audit needs {FEWEST_ROWS} of each."
        )
    if not np.ptp(evaluation.test.concept.values, axis=0).any():
        raise erasebench.Undefined("The concept does not vary among the test rows.")

    concept = pooled_concept(evaluation)
    if concept.kind != "categorical":
        concept.values = clip_wild_values(concept.values)
    attempts = run_attacks(evaluation, concept, ATTACKS)
    if not attempts:
        raise erasebench.Undefined("There is no attacker, or no variation to train one on.")
    return with_noise_floor(attempts, evaluation.test.groups, evaluation.seed)


def run_attacks(
    evaluation: erasebench.Evaluation, concept: erasebench.Concept, attacks: AttackList
) -> list[Attempt]:
    """Run a list of attacks on `concept`, and return all attempts.

    `concept` has a value for every row of the evaluation, in the order of `PooledRows`.
    """
    pooled_rows = PooledRows(evaluation)
    training_sets = dict.fromkeys(training_set for training_set, _ in attacks)
    attempts: list[Attempt] = []
    for training_set in training_sets:
        attempts += _run_on_training_set(evaluation, pooled_rows, concept, attacks, training_set)
    # Constant guesses go last. If no attempt finds anything, the first attempt gives the leakage's
    # confidence interval, and a constant guess would give one of no width.
    return sorted(attempts, key=lambda attempt: not np.ptp(attempt.guesses))


def _run_on_training_set(
    evaluation: erasebench.Evaluation,
    pooled_rows: PooledRows,
    concept: erasebench.Concept,
    attacks: AttackList,
    training_set: TrainingSet,
) -> Iterator[Attempt]:
    """Yield the attempts of all attackers that train on one set of rows, and of their blend."""
    training_rows = pooled_rows.training_rows(training_set)
    if not _can_train_on(concept.values[training_rows]):
        return
    # Beside the test rows, attackers guess labelled rows on which a low score can be confirmed.
    check_rows = pooled_rows.check_rows(training_rows)
    guessed_rows = np.concatenate([pooled_rows.test, check_rows])
    test_truth = concept.values[pooled_rows.test]
    check_truth = concept.values[check_rows]

    def score(answer: Answer, source: str, *, is_linear: bool = False) -> Iterator[Attempt]:
        """Return the attempts in one answer, which results will cite as `source`."""
        return score_answer(
            answer,
            test_truth,
            check_truth,
            source=source,
            n_training_rows=len(training_rows),
            is_linear=is_linear,
        )

    suitable_attackers = {
        label: attacker
        for label, attacker in evaluation.attackers.items()
        if concept.kind in attacker.concept_kinds
    }
    views = [view for listed_set, view in attacks if listed_set == training_set]
    attack = None
    predictions_to_blend = []
    for view in views:
        attackers = select_attackers(attacks, training_set, view, suitable_attackers)
        if not attackers:
            continue
        attack = None  # Free the last view before making this one.
        attack = pooled_rows.prepare(view, concept, training_rows, guessed_rows)
        for label, attacker in attackers.items():
            # Some attackers take no seed. Seed NumPy for each, so that their order cannot matter.
            np.random.seed(attack.seed)
            answer = validate_answer(label, ask_attacker(attacker, attack), attack)
            view_name = _name_view_as_attacked(attacker, pooled_rows.actual_view(view))
            if view_name == "standardised":  # Results leave the usual view unnamed.
                yield from score(answer, f"{label}, {training_set}", is_linear=attacker.is_linear)
            else:
                yield from score(answer, f"{label}, {training_set}, {view_name}")
            if answer.predictions is not None and attacker.name in BLENDED:
                predictions_to_blend.append(answer.predictions)

    if attack is not None and len(predictions_to_blend) > 1:
        # Blending reads only the attack's concept, which are the same in every view.
        blend = blend_predictions(attack, predictions_to_blend, sharpness=_BLEND_SHARPNESS)
        answer = validate_answer("blend", answer_from_predictions(attack, blend), attack)
        yield from score(answer, f"blend, {training_set}")


def _can_train_on(values: Array) -> bool:
    """Return whether these values of the concept are enough to learn from, and not all equal."""
    return len(values) >= _FEWEST_TRAINING_ROWS and bool(np.ptp(values, axis=0).any())


def _name_view_as_attacked(attacker: erasebench.Attacker, view_name: str) -> str:
    """Return the view's name, or "raw" if the attacker bypasses it for the columns as they are."""
    if view_name == "standardised" and attacker.name in ON_RAW_COLUMNS:
        return "raw"
    return view_name
