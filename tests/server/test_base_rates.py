"""A private classifier's intercept gives the rate that its gradients measured."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit

from smallpool_server.training.private.base_rates import at_base_rates
from smallpool_server.training.private.gradients import Stage
from smallpool_shared.families.registry import family_for
from tests.support.members import schema_for


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.9])
def test_slopes_that_came_after_the_gradients_leave_the_rate_alone(rate):
    flat, steep = np.array([[logit(rate), 0.0]]), np.array([[logit(rate), 1.2]])
    descent = SimpleNamespace(
        family=family_for(schema_for().target),
        basis=SimpleNamespace(covariance=np.eye(2)),
        residuals=SimpleNamespace(slope=np.array([0.1])),
        stages=[Stage.empty(np.eye(2), 1).plus(flat, np.zeros((1, 2)), 1.0)],
        rows=1000,
        mean=steep,
    )
    (intercept, slope), x = at_base_rates(descent)[0], np.random.default_rng(0).normal(size=10**5)
    before, after = (
        abs(logit(expit(b + slope * x).mean()) - logit(rate)) for b in (flat[0, 0], intercept)
    )
    assert slope == 1.2 and after < 0.1 < 0.25 < before
