"""
Noisy Newton descent on the shared coefficients, with each business's noisy level beside them.

It runs in stages. Each shares out the clipping norm anew, by the variances that empirical Bayes has
learned so far, so that columns which matter are measured more precisely than those which do not.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from smallpool_server.training.evidence import Evidence, MeanPosterior, combine
from smallpool_server.training.learned_scales import LearnedScales
from smallpool_server.training.private import curvature
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.private.basis import Basis
from smallpool_server.training.private.gradients import Measurement, Stage
from smallpool_server.training.private.residuals import ResidualScale
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.families.base import Family
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.queries.design import Design
from smallpool_shared.queries.noisy_fit import GRADIENT_WEIGHT, NoisyCurvature, NoisyGradient
from smallpool_shared.queries.noisy_level import LevelStep
from smallpool_shared.settings import Settings

_DAMPING = 0.8
_TRUST_REGION = 0.8  # the root mean square change of a score in one step, in Huber deltas
_LEVEL_PRIOR = 0.1  # the variance between levels, worth one business
_LEVEL_MEMORY = 0.5


def shifted(mean: Floats, intercepts: Floats) -> Floats:
    """Coefficients (..., K, p), with `intercepts` (K,) added."""
    return mean + np.outer(intercepts, np.eye(1, mean.shape[-1]))


class Descent:
    """`mean` (K, p) is the latest iterate, and `rows` a noisy count of the rows being fitted."""

    def __init__(
        self,
        family: Family,
        settings: Settings,
        accountant: Accountant,
        rows: float,
        basis: Basis,
        start: Floats,
    ) -> None:
        self.family, self.accountant, self.rows, self.mean = family, accountant, rows, start
        self.residuals = ResidualScale(family, start[:, 0], rows)
        self.level_variance = 0.5 if family.has_dispersion else 0.1
        self.level_centre, self.steps = np.zeros(family.blocks), 0
        self._settings = settings
        self._unsent: Design | None = None
        self.stages: list[Stage] = []
        self.scales = LearnedScales(basis.encoder, basis.informative, basis.covariance.diagonal())
        self._rebase(basis)

    def select(self, kept: Integers) -> None:
        """Drops the other features. The gradients that chose these would flatter them."""
        self.mean, self.stages = self.mean[:, kept], []
        self.scales.keep(kept)
        self._rebase(self.basis.take(kept))

    def extend(self, basis: Basis) -> None:
        """Goes on with more features, which are at the end of `basis`."""
        added = ((0, 0), (0, len(basis.encoder) - len(self.basis.encoder)))
        self.mean = np.pad(self.mean, added)
        self.stages = [
            stage._replace(
                preconditioner=np.pad(stage.preconditioner, added),
                points=np.pad(stage.points, ((0, 0), *added)),
            )
            for stage in self.stages
        ]
        self.scales = LearnedScales(basis.encoder, basis.informative, basis.covariance.diagonal())
        self._rebase(basis)

    def use(self, encoder: Encoder, preconditioner: Floats) -> None:
        self._unsent = Design(
            settings=self._settings, encoder=encoder, preconditioner=preconditioner
        )

    def about(self, share: float, mean: Floats | None = None) -> dict[str, Any]:
        """The fields of the next `ModelQuery`."""
        design, self._unsent = self._unsent, None
        return {
            "share": self.accountant.share(share),
            "design": design,
            "mean": shifted(self.mean if mean is None else mean, -self.level_centre),
            "huber_delta": self.residuals.huber_delta,
        }

    def preconditioner(self, covariance: Floats, prior: Floats, share: float) -> Floats:
        """For measuring with this share of the budget."""
        unit, information = self.residuals.unit, self.rows * self.residuals.slope.mean()
        noise = (self.accountant.noise_for(share) * unit / information) ** 2
        scatter = self.residuals.scatter / information
        return curvature.preconditioner(covariance, prior, noise, scatter)

    def gradient(self, share: float, width: int, mean: Floats) -> Program[tuple[Floats, float]]:
        """In units of the score, under the design in use, with its noise."""
        query = NoisyGradient(**self.about(share, mean), width=width)
        total, scale = (
            (yield from self.accountant.ask(query)),
            self.residuals.unit / GRADIENT_WEIGHT,
        )
        self.residuals.learn(total)
        return scale * total.parts["gradient"], scale * total.noise

    def move_levels(self, share: float, memory: float = _LEVEL_MEMORY) -> Program[None]:
        """Their mean moves into the intercept, and their variance follows MacKay's fixed point."""
        step = LevelStep(
            **self.about(share),
            slope=self.residuals.slope,
            centre=self.level_centre,
            usual_rows=self.rows / self.accountant.members,
            variance=self.level_variance,
            memory=memory,
        )
        parts, _, members = yield from self.accountant.ask(step)
        shift = parts["distance"] / members
        squares = max(parts["squares"][0] - members * shift @ shift, 0)
        self.level_variance = float((squares + _LEVEL_PRIOR) / (parts["determined"][0] + 1))
        self.level_centre, self.mean = self.level_centre + shift, shifted(self.mean, shift)
        self.stages = [s._replace(points=shifted(s.points, shift)) for s in self.stages]

    def measure_covariance(self, share: float) -> Program[None]:
        root = self._own_preconditioner()
        design = Design(settings=self._settings, encoder=self.basis.encoder, preconditioner=root)
        query = NoisyCurvature(share=self.accountant.share(share), design=design, width=len(root))
        total = yield from self.accountant.ask(query)
        products, noise = total.parts["products"] / self.rows, total.noise / self.rows
        covariance = curvature.corrected(self.basis.covariance, root, products, noise)
        self._rebase(self.basis._replace(covariance=covariance))

    def stage(self, share: float, steps: int, levels: Mapping[int, float] = {}) -> Program[None]:
        """`levels` gives the share for a step of the levels, after some of these steps."""
        root = self._own_preconditioner()
        self.use(self.basis.encoder, root)
        self.stages.append(Stage.empty(root, self.family.blocks))
        for step in range(steps):
            gradient, noise = yield from self.gradient(share / steps, len(root), self.mean)
            kept = curvature.RADIUS
            self.stages[-1] = self.stages[-1].plus(self.mean, gradient / kept, noise / kept)
            if step and step - 1 not in levels:
                self._learn_curvature(self.stages[-1])
            self._step(self.posterior(learns=step % 3 == 0), 1 if step == steps - 1 else _DAMPING)
            if step in levels:
                yield from self.move_levels(levels[step])

    def measurement(self) -> Measurement:
        information = self.rows * self.residuals.slope
        return Measurement.of(self.stages, information[:, None, None] * self._curvature)

    def posterior(self, *, learns: bool = False) -> MeanPosterior:
        evidence = self.measurement().evidence(self.residuals.scatter)
        if earlier := self.basis.earlier:
            evidence = Evidence(*map(np.add, evidence, earlier))
        if learns:
            self.scales.learn_prior(evidence)
        return combine(self.scales.prior, evidence)

    def _rebase(self, basis: Basis) -> None:
        self.basis, self._curvature = basis, np.tile(basis.covariance, (self.family.blocks, 1, 1))

    def _own_preconditioner(self) -> Floats:
        prior = self.scales.prior.variance
        return self.preconditioner(self.basis.covariance, prior, self.accountant.left)

    def _learn_curvature(self, stage: Stage) -> None:
        step, change = stage.points[-1] - stage.points[-2], -np.diff(stage.gradients[-2:], axis=0)
        noise = float(np.hypot(*stage.noises[-2:]))
        for k, information in enumerate(self.rows * self.residuals.slope):
            self._curvature[k] = curvature.secant_update(
                self._curvature[k],
                stage.preconditioner,
                step[k],
                change[0, k] / information,
                noise / information,
            )

    def _step(self, fit: MeanPosterior, damping: float) -> None:
        # Adding the same to every class changes nothing, and blocks would drift that way.
        move = fit.mean - (self.family.blocks > 1) * fit.mean.mean(axis=0) - self.mean
        size = np.sqrt(max(np.einsum("ki,kij,kj->k", move, self._curvature, move).max(), 1e-300))
        longest = _TRUST_REGION * self.residuals.huber_delta
        self.mean = self.mean + move * min(damping, longest / size)
        self.steps += 1
