"""The auto model: each group of coefficients learns its prior scale and how businesses differ."""

import numpy as np

from smallpool_server.training.evidence import INTERCEPT_VARIANCE, Evidence, MeanPrior, combine
from smallpool_server.training.run import Total
from smallpool_server.training.trust import InformativePrior, trusted_prior
from smallpool_server.training.variances import Variances
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.sums.query import expect

_PRIOR_STEPS = 5
_SETTLED = 0.5  # gain in log evidence
# Prior means of the standard deviation that each form of feature adds to a score.
_USUAL_SHARED = {
    Form.LINEAR: 0.7,
    Form.EQUALS: 0.7,
    Form.BLANK: 0.3,
    Form.WAVE: 0.3,
    Form.RAMP: 0.2,
    Form.PRODUCT: 0.2,
}
_USUAL_BETWEEN = {form: sd / 3 for form, sd in _USUAL_SHARED.items()} | {
    Form.INTERCEPT: 0.4,
    Form.SCORE: 0.1,
}
_SCORE_VARIANCE = 1.0  # stays wide, so that the other coefficients shrink around a base model


class LearnedScales:
    nodes = (1.0,)
    weights = np.ones(1)

    def __init__(
        self,
        encoder: Encoder,
        informative: InformativePrior | None,
        mean_squares: Floats | None = None,
    ) -> None:
        self._informative, self._is_score = informative, encoder.form == Form.SCORE
        self._between = Variances(encoder, _USUAL_BETWEEN)
        self._scales = Variances(encoder, _USUAL_SHARED, mean_squares)
        self.prior, self.trust = self._own_prior(), 0.0
        self.settled = False

    @property
    def between_variance(self) -> Floats:
        return self._between.values

    base = between_variance

    def learn(self, total: Total) -> Evidence:
        evidence = Evidence.unpacked(total["P"][0], total["h"][0])
        prior_gain = self.learn_prior(evidence)
        before, pull, room = self.between_variance, total["pull"], total["room"]
        expect(pull.min() >= 0 and room.min() > -1e-3, "differences between businesses")
        self._between.update(before**2 * pull, before * np.maximum(room, 0))
        between_gain = float((self.between_variance - before) @ (pull - room)) / 2  # to first order
        self.settled = max(abs(between_gain), prior_gain) < _SETTLED
        return evidence

    def learn_prior(self, evidence: Evidence) -> float:
        """Returns the gain in log evidence."""
        logs = []
        for _ in range(_PRIOR_STEPS):
            fit = combine(self.prior, evidence)
            logs.append(fit.log_evidence)
            # Where an informative prior holds sway, the network's scale is what is left around it.
            determined = (1 - fit.variance / self.prior.variance).sum(axis=0)
            self._scales.update(((fit.mean - self.prior.mean) ** 2).sum(axis=0), determined)
            self.prior, self.trust = trusted_prior(self._own_prior(), self._informative, evidence)
        return logs[-1] - logs[0]

    def keep(self, which: Integers) -> None:
        """Drops the other features, and keeps what was learned of these."""
        self._between.keep(which)
        self._scales.keep(which)
        self._informative = self._informative and self._informative.take(which)
        self._is_score = self._is_score[which]
        self.prior = MeanPrior(self.prior.mean[which], self.prior.variance[which])

    def _own_prior(self) -> MeanPrior:
        variance = np.append(INTERCEPT_VARIANCE, self._scales.values[1:])
        variance[self._is_score] = _SCORE_VARIANCE
        return MeanPrior(np.zeros(len(variance)), variance)
