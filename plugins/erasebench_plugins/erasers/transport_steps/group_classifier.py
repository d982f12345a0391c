"""Predict a row's group, so that `transport` and `drop-in` need no labels after the fit.

A group is a class of the concept, or a cluster of its values. A ridge regression predicts the
concept from a row, and a logistic regression turns that prediction into the groups' probabilities.
"""

import warnings

import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from erasebench_plugins.erasers.transport_steps.algebra import RidgeFit, capped_squares, fit_ridge
from erasebench_plugins.erasers.transport_steps.groups import GroupedConcept


class CellRouter(nn.Module):
    """A classifier of groups, whose logits are linear in a row's columns and their squares.

    Saved erasers store this name, in which a cell means a group.
    """

    #: Both matrices have the shape (width, n_groups).
    slopes: Tensor
    square_slopes: Tensor
    offset: Tensor

    def __init__(self, slopes: Tensor, square_slopes: Tensor, offset: Tensor):
        super().__init__()
        self.register_buffer("slopes", slopes)
        self.register_buffer("square_slopes", square_slopes)
        self.register_buffer("offset", offset)

    def forward(self, x: Tensor) -> Tensor:
        """Return each row's probability of each group, of shape (n_rows, n_groups)."""
        logits = x @ self.slopes + capped_squares(x) @ self.square_slopes + self.offset
        return logits.softmax(dim=1)


def fit_group_classifier(x: Tensor, concept: GroupedConcept) -> tuple[CellRouter, Tensor]:
    """Fit the classifier on centred rows whose typical entry is 1.

    Returns:
        The classifier, and these rows' probabilities of each group by leave-one-out, of shape
        (n_rows, n_groups). These probabilities are as inaccurate as those for new rows will be.
    """
    linear = fit_ridge(x, concept.columns)
    # Slopes of 0 for the squares give both regressions the same form.
    linear = linear._replace(slopes=torch.cat([linear.slopes, torch.zeros_like(linear.slopes)]))
    # The squares are halved, so that they vary about as much as the columns do.
    quadratic = fit_ridge(torch.cat([x, capped_squares(x) / 2], dim=1), concept.columns)
    regression = min(linear, quadratic, key=lambda fit: fit.error)

    # The regression and its calibration are both affine, so they merge into one layer.
    weights, bias = _calibrate(regression, concept.groups)
    slopes, square_slopes = (regression.slopes @ weights).chunk(2)
    classifier = CellRouter(slopes, square_slopes / 2, regression.intercept @ weights + bias)
    probabilities = (regression.left_out_predictions @ weights + bias).softmax(dim=1)
    return classifier, probabilities


def _calibrate(regression: RidgeFit, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights and the bias that turn the regression's predictions into groups' logits.

    Their shapes are (n_concept_columns, n_groups) and (n_groups,).
    """
    if regression.error >= 1:  # The concept's columns have variance 1.
        # The regression is no better than the mean. Its leave-one-out predictions then only mirror
        # each row's own label, so every row just gets the groups' shares.
        sizes = groups.bincount().double()
        return sizes.new_zeros(regression.slopes.shape[1], len(sizes)), sizes.log()

    model = LogisticRegression(C=100, max_iter=200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Separable groups have no optimum.
        model.fit(regression.left_out_predictions.numpy(), groups.numpy())
    weights = torch.tensor(model.coef_.T)
    bias = torch.tensor(model.intercept_)
    if len(bias) == 1:  # For two groups, scikit-learn gives only the second one's logit.
        return torch.cat([0 * weights, weights], dim=1), torch.cat([0 * bias, bias])
    return weights, bias
