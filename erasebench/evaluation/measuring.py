"""Call one metric, and check what it returns."""

import math
import statistics
from collections.abc import Mapping

from erasebench.contracts.metric import Estimate, Evaluation
from erasebench.errors import InputError
from erasebench.planning.components import Component
from erasebench.protocol.seeds import seed_global_generators
from erasebench.results.draws import Draws
from erasebench.results.result import Outcome


def measure(metric: Component, evaluation: Evaluation) -> Outcome:
    seed_global_generators(evaluation.seed)  # Afresh, so that other metrics change nothing.
    score = metric.make().score(evaluation)
    if score is None:
        raise InputError(f"{metric.cls.__name__}.score returned nothing. Return a number.")
    if isinstance(score, Mapping):
        score = Estimate(statistics.fmean(map(float, score.values())), parts=score)
    elif not isinstance(score, Estimate):
        score = Estimate(score)
    value, draws = float(score.value), [float(draw) for draw in score.draws]
    for number in (value, *draws):
        if not math.isfinite(number):
            raise InputError(f"The score is {number}. Raise erasebench.Undefined if there is none.")
    return Outcome(
        status="ok",
        value=value,
        parts={str(name): float(part) for name, part in score.parts.items()},
        draws=Draws.around(value, draws) if draws else None,
        floor=score.floor,
        source=score.source,
    )
