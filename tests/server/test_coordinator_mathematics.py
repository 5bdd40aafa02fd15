"""What the coordinator makes of totals, against the plain formula."""

import numpy as np
import pytest
from scipy.stats import halfnorm, multivariate_normal

from smallpool_client.answering.member import Member
from smallpool_server.training.one_variance import OneVariance
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.run import Run, Total
from smallpool_shared.families.values import Sites
from smallpool_shared.inference.factor import Factor
from smallpool_shared.inference.linalg import pack
from smallpool_shared.privacy.accounting import noise_scale
from smallpool_shared.queries.noisy_counts import NoisyCounts
from smallpool_shared.sums.ask import Ask
from tests.support.members import rows_for, schema_for, summed
from tests.support.private import YEARLY, no_noise


@pytest.mark.parametrize("sigma", [0.0, 0.5, 3.0])
def test_the_spread_is_the_posterior_mean_of_sigma_squared(sigma):
    """With a known noise of 1, all outcomes are jointly normal for each sigma."""
    rng, scales = np.random.default_rng(0), OneVariance(2, None)
    x = np.stack([np.ones((4, 10)), rng.normal(size=(4, 10))], axis=2)
    y = x @ rng.normal(1, sigma, (4, 2, 1)) + rng.normal(size=(4, 10, 1))
    for step in range(10):
        parts = {"P": 0, "h": 0, "c": 0}
        for own_x, own_y in zip(x, y, strict=True):
            factor = Factor.of(own_x, Sites(np.ones((10, 1)), own_y), scales.base, scales.nodes, "")
            by_node = [factor.natural(0, gain[0]) for gain in factor.gains()]
            parts["P"] += np.array([[pack(precision)] for precision, _ in by_node])
            parts["h"] += np.array([[shift] for _, shift in by_node])
            parts["c"] += factor.log_scales()
        scales.learn(Total(parts, 4, 1, step))

    rows, grid = np.concatenate(x), np.linspace(0.005, 9.995, 1000)
    shared = rows * scales.prior.variance @ rows.T + np.eye(40)
    own = rows @ rows.T * np.kron(np.eye(4), np.ones((10, 10)))
    density = [multivariate_normal.pdf(y.ravel(), cov=shared + s**2 * own) for s in grid]
    exact = np.average(grid**2, weights=density * halfnorm.pdf(grid, scale=2))
    # Seven nodes trace so wide a posterior only roughly.
    assert scales.between_variance[0] ** 0.5 == pytest.approx(exact**0.5, rel=0.05)


@pytest.mark.parametrize("was_answered", [True, False])
def test_noisy_totals_keep_their_scale_after_a_dropout(was_answered):
    """A lost attempt counts as paid for, even one that never reached the members."""
    schema, accountant = schema_for(), Accountant(YEARLY)
    members = {k: Member(schema, rows_for(schema, 30, 0), noise=no_noise) for k in "abcd"}

    def count_twice():
        yield from accountant.open()
        first = yield from accountant.ask(NoisyCounts(share=accountant.share(0.5)))
        second = yield from accountant.ask(NoisyCounts(share=accountant.share(0.5)))
        return first, second

    run, roster = Run(count_twice()), tuple(members)
    run.receive(summed(members, Ask("run", 0, 0, roster, run.query)), 4)
    if was_answered:
        summed(members, Ask("run", 1, 0, roster, run.query))
    run.abandon()
    while run.query is not None:
        run.receive(summed(members, Ask("run", run.step, run.attempt, roster[1:], run.query)), 3)
    first, second = run.result
    assert [first.parts["rows"], second.parts["rows"]] == pytest.approx([90, 90], rel=1e-4)
    # The first was paid for twice, so both got a quarter of the budget.
    assert [first.noise, second.noise] == pytest.approx(
        [noise_scale(1.5**0.5, YEARLY.rho / 4)] * 2, rel=1e-4
    )
