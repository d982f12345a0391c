"""The attacker that reads lengths, variances and products of coordinates."""

import numpy as np
import torch
from torch import Tensor

import erasebench
from erasebench_plugins.audit.answers import Scorer
from erasebench_plugins.audit.losses import as_scores, balanced_loss
from erasebench_plugins.audit.moments import summary
from erasebench_plugins.audit.targets import Scores, blended, fitting_rows, targets
from erasebench_plugins.numerics.training import as_tensor
from erasebench_plugins.types import Array, Count


class Quadratic(Scorer):
    """A blend of two quadratic models, each of which also sees the row's length.

    One weighs the closed-form scores of all first and second moments. The other takes the few
    directions whose variance clearly follows the concept, and refines them by L-BFGS.

    Args:
        directions: the most directions to refine.
        steps: of L-BFGS.
    """

    name = "quadratic"
    revision = 2
    citation = "Li 1992. On principal Hessian directions. JASA 87."

    def __init__(self, directions: Count = 8, steps: Count = 60):
        self.directions = directions
        self.steps = steps

    def scores(self, attack: erasebench.Attack) -> Scores:
        (known, unknown), Y = summary(attack), targets(attack)
        gram = known.T.astype(np.float64) @ known + np.eye(known.shape[1])
        slopes = np.linalg.solve(gram, known.T @ Y)
        scores = Scores(known @ slopes, unknown @ slopes)
        axes = self._telling_directions(attack)
        if axes.size:
            scores = blended(attack, [scores, self._refined(attack, axes)])
        return scores

    def _telling_directions(self, attack: erasebench.Attack) -> Array:
        """Eigenvectors of Σ y xxᵀ that stand out from what shuffled labels give."""
        count = fitting_rows(len(attack.concept))
        rows, Y = attack.whitened[0][:count], targets(attack)[:count]
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        rows = rows / np.maximum(lengths, np.median(lengths) + 1e-20)

        def energy(labels: Array) -> Array:
            moments = ((rows.T * y) @ rows for y in (labels - labels.mean(axis=0)).T)
            return np.asarray(sum(each @ each for each in moments), np.float64)

        sizes, axes = np.linalg.eigh(energy(Y))
        luck = np.linalg.eigvalsh(energy(np.random.default_rng(attack.seed).permutation(Y)))[-1]
        return axes[:, sizes > 1.5 * luck][:, -self.directions :]

    def _refined(self, attack: erasebench.Attack, axes: Array) -> Scores:
        count, outputs = fitting_rows(len(attack.concept)), targets(attack).shape[1]
        rows, features = (
            as_tensor(np.vstack(view), attack.device) for view in (attack.whitened, summary(attack))
        )
        first, second = torch.triu_indices(axes.shape[1], axes.shape[1])
        directions = as_tensor(axes, attack.device).requires_grad_()
        terms = len(first) + axes.shape[1] + features.shape[1]
        slopes, bias = (
            torch.zeros(shape, device=attack.device, requires_grad=True)
            for shape in ((terms, outputs), (outputs,))
        )

        def model(part: slice) -> Tensor:
            along = rows[part] @ directions
            products = along[:, first] * along[:, second] - (first == second).to(along)
            return torch.cat([products, along, features[part]], dim=1) @ slopes + bias

        loss_of, fitted = balanced_loss(attack), slice(count)
        optimiser = torch.optim.LBFGS(
            [directions, slopes, bias],
            max_iter=self.steps,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            size = slopes.square().sum() + directions.square().sum()
            value = loss_of(model(fitted), fitted) + size / count
            value.backward()  # type: ignore[no-untyped-call]
            return value

        optimiser.step(loss)  # type: ignore[no-untyped-call]
        scores = as_scores(attack, model(slice(count, None)).detach().cpu().numpy())
        return Scores(*np.split(scores, [len(attack.concept) - count]))
