"""An example of a metric, which comes with a confidence interval."""

import numpy as np

import erasebench


class EditSize(erasebench.Metric):
    """The mean squared move of a test row, as a share of the rows' variance."""

    name = "edit-size"
    higher_is_better = False

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the metric on the test rows, with bootstrap draws for its interval."""
        X = evaluation.test.X
        Z = evaluation.test.Z
        variance = X.var(axis=0).sum()
        if X.shape != Z.shape or variance == 0:
            raise erasebench.Undefined("The output has another width, or the rows do not vary.")
        moves = np.square(Z - X).sum(axis=1) / variance
        draws = evaluation.bootstrap(lambda rows: moves[rows].mean())
        return erasebench.Estimate(moves.mean(), draws=draws)
