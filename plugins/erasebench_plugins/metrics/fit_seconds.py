"""Report how long the eraser took to fit."""

import math

import erasebench


class FitSeconds(erasebench.Metric):
    """Wall-clock seconds of `fit`. Comparable only on the same hardware and threads."""

    name = "fit-seconds"
    heading = "Fit (s)"
    higher_is_better = False
    number_format = ".1f"
    is_timing = True

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the fit's seconds, or raise `Undefined` if the vectors came already erased."""
        if math.isnan(evaluation.fit_seconds):
            raise erasebench.Undefined("It was fitted elsewhere.")
        return evaluation.fit_seconds
