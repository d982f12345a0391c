"""The attacker that reads lengths, variances and products of coordinates.

`Y` is the labelled rows' concept as standardised columns, which are called the targets. The *moment
features* are each row's lengths, and its closed-form linear and quadratic predictions.
"""

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.audit.answers import RegressionAttacker
from erasebench_plugins.audit.losses import balanced_loss, outputs_to_predictions
from erasebench_plugins.audit.moments import moment_features
from erasebench_plugins.audit.predictions import Predictions, blend_predictions, split_predictions
from erasebench_plugins.audit.targets import count_fitting_rows, regression_targets
from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array, Count

# A direction is used if its eigenvalue is this many times the largest one for shuffled labels.
_FACTOR_ABOVE_LUCK = 1.5


class Quadratic(RegressionAttacker):
    """A blend of two quadratic models, each of which also sees the row's length.

    One weighs closed-form predictions from all first and second moments. The other takes the few
    directions whose variance clearly follows the concept, and refines them by L-BFGS.

    Args:
        directions: the most directions to refine.
        steps: the most steps of L-BFGS.
    """

    name = "quadratic"
    revision = 2
    citation = "Li 1992. On principal Hessian directions. JASA 87."

    def __init__(self, directions: Count = 8, steps: Count = 60):
        self.directions = directions
        self.steps = steps

    def predict(self, attack: erasebench.Attack) -> Predictions:
        """Return a blend of both models, or the closed-form one if no direction stands out."""
        closed_form = _regress_on_moment_features(attack)
        directions = self._find_directions(attack)
        if not directions.size:
            return closed_form
        return blend_predictions(attack, [closed_form, self._refine(attack, directions)])

    def _find_directions(self, attack: erasebench.Attack) -> Array:
        """Return, as columns, the whitened directions whose variance clearly follows the concept.

        With M = Σ y xxᵀ for each target y, these are the eigenvectors of the sum of M² whose
        eigenvalues are well above those for shuffled labels. There may be none.
        """
        n_fitting = count_fitting_rows(len(attack.concept))
        labelled, _ = attack.whitened
        rows = labelled[:n_fitting]
        Y = regression_targets(attack)[:n_fitting]
        # The longer half of the rows is scaled to length 1, so that no row dominates.
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        rows = rows / np.maximum(lengths, np.median(lengths) + 1e-20)

        eigenvalues, eigenvectors = np.linalg.eigh(_squared_second_moments(rows, Y))
        shuffled_Y = np.random.default_rng(attack.seed).permutation(Y)
        largest_by_luck = np.linalg.eigvalsh(_squared_second_moments(rows, shuffled_Y))[-1]
        stands_out = eigenvalues > _FACTOR_ABOVE_LUCK * largest_by_luck
        return eigenvectors[:, stands_out][:, -self.directions :]

    def _refine(self, attack: erasebench.Attack, initial_directions: Array) -> Predictions:
        """Fit a quadratic model of the coordinates along some directions, and return its outputs.

        The directions start as the columns of `initial_directions`, and are trained with the model.
        """
        device = attack.device
        n_labelled = len(attack.concept)
        n_fitting = count_fitting_rows(n_labelled)
        n_directions = initial_directions.shape[1]
        n_targets = regression_targets(attack).shape[1]
        whitened = as_tensor(np.vstack(attack.whitened), device)
        features = as_tensor(np.vstack(moment_features(attack)), device)

        first, second = torch.triu_indices(n_directions, n_directions)  # All pairs of directions.
        n_terms = len(first) + n_directions + features.shape[1]
        directions = as_tensor(initial_directions, device).requires_grad_()
        slopes = torch.zeros((n_terms, n_targets), device=device, requires_grad=True)
        bias = torch.zeros(n_targets, device=device, requires_grad=True)

        def model(rows: slice) -> Tensor:
            """Return the outputs for a slice of all rows, where the labelled rows come first."""
            coordinates = whitened[rows] @ directions
            # A squared whitened coordinate has a mean of 1, so that is subtracted from it.
            is_square = (first == second).to(coordinates)
            products = coordinates[:, first] * coordinates[:, second] - is_square
            return torch.cat([products, coordinates, features[rows]], dim=1) @ slopes + bias

        loss = balanced_loss(attack)
        fitting_rows = slice(n_fitting)
        optimiser = torch.optim.LBFGS(
            [directions, slopes, bias],
            max_iter=self.steps,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def objective() -> Tensor:
            """Return the penalised loss on the fitting rows, and compute its gradients."""
            optimiser.zero_grad()
            penalty = slopes.square().sum() + directions.square().sum()
            value = loss(model(fitting_rows), fitting_rows) + penalty / n_fitting
            value.backward()  # type: ignore[no-untyped-call]
            return value

        optimiser.step(objective)  # type: ignore[no-untyped-call]
        outputs = model(slice(n_fitting, None)).detach().cpu().numpy()
        predictions = outputs_to_predictions(attack, outputs)
        return split_predictions(predictions, n_left_out=n_labelled - n_fitting)


def _regress_on_moment_features(attack: erasebench.Attack) -> Predictions:
    """Return the predictions of a ridge regression on the moment features.

    No row is left out of this fit. A labelled row's features do not use its own label, and the
    slopes are too few to overfit.
    """
    labelled, unlabelled = moment_features(attack)
    gram = labelled.T.astype(np.float64) @ labelled + np.eye(labelled.shape[1])
    slopes = np.linalg.solve(gram, labelled.T @ regression_targets(attack))
    return Predictions(labelled @ slopes, unlabelled @ slopes)


def _squared_second_moments(rows: Array, Y: Array) -> Array:
    """Return the sum of M² over the centred targets y, where M = Σ y xxᵀ over the rows x."""
    moments = ((rows.T * y) @ rows for y in (Y - Y.mean(axis=0)).T)
    return np.asarray(sum(moment @ moment for moment in moments), np.float64)
