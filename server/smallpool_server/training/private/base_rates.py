"""
The intercepts of a private classifier, from gradients that have already been paid for.

Steeper slopes raise a rare class's mean chance, which the descent's curvature ignores, and noise
lets the prior pull its intercept towards even odds. So the gradients are read again as evidence on
the base rate's score a(m) = link(E[chance]), with a row's score taken as normal under m.
"""

import numpy as np

from smallpool_server.training.private.descent import Descent, shifted
from smallpool_server.training.private.gradients import Measurement
from smallpool_shared.arrays import Floats
from smallpool_shared.families.values import Scores


def at_base_rates(descent: Descent) -> Floats:
    """The latest coefficients (K, p), with intercepts that give the measured rates."""
    family, moments = descent.family, descent.basis.covariance

    def raised(point: Floats) -> Floats:
        """`point` (K, p), moved so that its mean score is a(point)."""
        mean = point @ moments[0]
        variance = np.maximum(np.einsum("ki,ij,kj->k", point, moments, point) - mean**2, 0)
        rates = family.expected(Scores(mean[None], variance[None]))[0]
        return shifted(point, family.null_scores(rates + 1e-12) - mean)

    stages = [s._replace(points=np.array([*map(raised, s.points)])) for s in descent.stages]
    information = descent.rows * descent.residuals.slope
    measured = Measurement.of(stages, information[:, None, None] * moments).mean[:, 0] / information
    return shifted(descent.mean, measured - raised(descent.mean) @ moments[0])
