"""The auto model: a learned spread and a learned prior scale for each group of coefficients."""

import numpy as np

from smallpool_server.training.evidence import INTERCEPT_VARIANCE, Evidence, MeanPrior, combine
from smallpool_server.training.features import WEEK
from smallpool_server.training.run import Total
from smallpool_server.training.trust import Hint, trusted_prior
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.sums.query import expect
from smallpool_shared.wire.records import Floats, Integers

_POOLING = 2.0  # a family's variance counts as this many observations of each of its groups
_PRIOR_STEPS = 4
_USUAL_VARIANCE = 0.3**2  # of a coefficient, counted as one observation of each family


class Variances:
    """
    Variances v of normal effects, by MacKay's update: v = sum(effect^2) / sum(determined), where
    `determined` is the share of an effect's prior variance that the data removed. Effects in one
    group (a column's ramps, say) share a variance, which is shrunk to its family's (all ramps).
    """

    def __init__(self, encoder: Encoder, start: Floats, usual: float, usual_weight: float) -> None:
        self._family: Integers = encoder.form
        is_weekly = (encoder.form == Form.WAVE) & (encoder.a <= WEEK)
        pairs = np.column_stack([encoder.form, encoder.column, is_weekly])
        self._group = np.unique(pairs, axis=0, return_inverse=True)[1]
        self._usual, self._usual_weight = usual, usual_weight
        self.values = start

    def update(self, squares: Floats, determined: Floats) -> None:
        def summed(by: Integers, values: Floats) -> Floats:
            return np.bincount(by, values)[by].astype(float)

        family = (summed(self._family, squares) + self._usual_weight * self._usual) / (
            summed(self._family, determined) + self._usual_weight
        )
        group = (summed(self._group, squares) + _POOLING * family) / (
            summed(self._group, determined) + _POOLING
        )
        self.values = np.clip(group, 1e-7, INTERCEPT_VARIANCE)


class LearnedScales:
    nodes = (1.0,)
    weights = np.ones(1)

    def __init__(self, encoder: Encoder, hint: Hint | None) -> None:
        self._hint = hint
        is_intercept, is_ramp = encoder.form == Form.INTERCEPT, encoder.form == Form.RAMP
        spread = np.where(is_intercept, 0.3**2, np.where(is_ramp, 0.04**2, 0.06**2))
        self._spreads = Variances(encoder, spread, 1e-6, 1e-6)
        self._scales = Variances(
            encoder, np.full(len(encoder), _USUAL_VARIANCE), _USUAL_VARIANCE, 1
        )
        self.prior, self.trust = self._own_prior(), 0.0
        self.settled = False

    @property
    def spread(self) -> Floats:
        return self._spreads.values

    base = spread

    def learn(self, total: Total) -> Evidence:
        evidence = Evidence.unpacked(total["P"][0], total["h"][0])
        for _ in range(_PRIOR_STEPS):
            fit = combine(self.prior, evidence)
            # Where a hint holds sway, the network's own scale is what is left around it.
            determined = (1 - fit.variance / self.prior.variance).sum(axis=0)
            self._scales.update(((fit.mean - self.prior.mean) ** 2).sum(axis=0), determined)
            self.prior, self.trust = trusted_prior(self._own_prior(), self._hint, evidence)
        before, pull, room = self.spread, total["pull"], total["room"]
        expect(pull.min() >= 0 and room.min() > -1e-3, "differences between businesses")
        self._spreads.update(before**2 * pull, before * np.maximum(room, 0))
        # The first-order gain in log evidence from this step.
        self.settled = abs(float((self.spread - before) @ (pull - room))) / 2 < 0.5
        return evidence

    def _own_prior(self) -> MeanPrior:
        variance = np.append(INTERCEPT_VARIANCE, self._scales.values[1:])
        return MeanPrior(np.zeros(len(variance)), variance)
