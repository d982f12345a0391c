"""What the suite's attackers find, under the evaluation's protocol."""

from collections.abc import Iterator

import numpy as np

import erasebench
from erasebench_plugins.audit.attempts import (
    FEWEST_ROWS,
    Attempt,
    Findings,
    attempts_of,
    with_floor,
)
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.audit.rounds import two_rounds
from erasebench_plugins.audit.views import prepare_attack


@shared
def findings(evaluation: erasebench.Evaluation) -> Findings:
    train, holdout, test = evaluation.train, evaluation.holdout, evaluation.test
    if min(len(part.Z) for part in (train, holdout, test)) < FEWEST_ROWS:
        raise erasebench.Undefined(
            f"The test set is too small to tell: there are {len(train.Z)} train, {len(holdout.Z)} "
            f"holdout and {len(test.Z)} test rows. The audit needs {FEWEST_ROWS} of each."
        )
    if not np.ptp(test.concept.values, axis=0).any():
        raise erasebench.Undefined("The concept does not vary among the test rows.")
    attempts = [*(two_rounds if evaluation.protocol.efforts else _one_round)(evaluation)]
    if not attempts:
        raise erasebench.Undefined("There is no attacker, or no variation to train one on.")
    return with_floor(attempts, test.groups, evaluation.seed)


def _one_round(evaluation: erasebench.Evaluation) -> Iterator[Attempt]:
    """Every attacker trains on the eraser's own rows, and on fresh ones."""
    train, holdout, test = evaluation.train, evaluation.holdout, evaluation.test
    for setting, taught, other in (("own", train, holdout), ("fresh", holdout, train)):
        if np.ptp(taught.concept.values, axis=0).any():
            unlabelled = np.vstack([test.Z, other.Z[: len(test.Z)]])
            attack = prepare_attack(
                taught.Z, unlabelled, taught.concept, evaluation.seed, evaluation.device
            )
            truths = test.concept.values, other.concept.values[: len(test.Z)]
            yield from attempts_of(evaluation.attackers, attack, setting, truths)
