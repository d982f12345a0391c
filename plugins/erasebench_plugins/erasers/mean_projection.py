"""Mean projection: remove the directions that covary with the concept.

The same map is known as spectral attribute removal (SAL), if the rows and the labels are centred.
This eraser sees only the *live* columns, which are those that vary.
"""

import erasebench
from erasebench_plugins.erasers.inputs.live_eraser import ClosedFormEraser
from erasebench_plugins.erasers.linear.projection import covarying_directions, project_out
from erasebench_plugins.numerics.concept_columns import concept_matrix
from erasebench_plugins.numerics.streaming import Moments
from erasebench_plugins.types import Array


class MeanProjection(ClosedFormEraser):
    """Removes the directions in which the classes' means differ.

    It is one orthogonal projection in closed form, after which all classes have the same mean. For
    a number or a vector, it removes the directions that covary with it.
    """

    name = "mean-projection"
    method_family = "linear"
    concept_kinds = ("categorical", "continuous", "vector")
    citation = (
        "Pantea Haghighatkhah, Antske Fokkens, Pia Sommerauer, Bettina Speckmann, Kevin Verbeek "
        "2022. Better Hit the Nail on the Head than Beat around the Bush: Removing Protected "
        "Attributes with a Single Projection. arXiv:2212.04273.\n"
        "Shun Shao, Yftah Ziser, Shay B. Cohen 2023. Gold Doesn't Always Glitter: Spectral "
        "Removal of Linear and Nonlinear Guarded Attribute Information. arXiv:2203.07893."
    )

    def _fit_moments(self, moments: Moments, y: Array | None, concept: erasebench.Concept) -> None:
        """Store an orthonormal basis of the covariance between X and the concept."""
        self.basis_ = covarying_directions(moments, concept_matrix(concept))

    def _transform_live(self, X: Array) -> Array:
        """Project the stored directions off each row."""
        return project_out(X, self.basis_)
