"""The linear model: one standard deviation between businesses, sigma ~ HalfNormal(2)."""

import numpy as np
from numpy.polynomial import Chebyshev

from smallpool_server.training.evidence import Evidence, MeanPrior, combine
from smallpool_server.training.run import Total
from smallpool_server.training.trust import InformativePrior, trusted_prior
from smallpool_shared.arrays import Floats
from smallpool_shared.inference.linalg import unpack

SIGMA_SCALE = 2.0
NODES = 7
_SHIFT = 0.02  # the grid is even in log(sigma + _SHIFT), so that it can reach zero
_LIMITS = np.log([_SHIFT, 10.0])
_LOBATTO = (1 - np.cos(np.linspace(0, np.pi, NODES))) / 2
_STEADY = 0.05
_NEGLIGIBLE = 7.0  # below the peak of the log density


class OneVariance:
    """Each round gives sigma's log density at the nodes, and the next grid closes in on it."""

    def __init__(self, width: int, informative: InformativePrior | None) -> None:
        self._informative = informative
        self._grid = _LIMITS[0] + (np.log(3.0) - _LIMITS[0]) * _LOBATTO
        self.prior = MeanPrior.vague(width)
        self.trust = 0.0
        self.base = np.ones(width)
        self.between_variance = self.base * 0.2**2
        self.weights: Floats = np.zeros(0)
        self.settled = False
        self._steps: list[Floats] = []

    @property
    def nodes(self) -> tuple[float, ...]:
        return tuple((_sigma(self._grid) ** 2).tolist())

    def learn(self, total: Total) -> Evidence:
        logs = total["c"] + [
            combine(self.prior, Evidence.unpacked(*factor)).log_evidence
            for factor in zip(total["P"], total["h"], strict=True)
        ]
        fine = np.linspace(self._grid[0], self._grid[-1], 400)
        sigma = _sigma(fine)
        log_density = Chebyshev.fit(self._grid, logs - logs.max(), NODES - 1)(fine)
        log_density += fine - sigma**2 / (2 * SIGMA_SCALE**2)
        density = np.exp(log_density - log_density.max())
        density /= density.sum()
        used, found = np.sqrt([self.between_variance[0], density @ sigma**2])
        diagonal = unpack(total["P"][0, 0], len(self.base)).diagonal()
        aim = self._aim(used, found, diagonal.sum() / diagonal[0])
        # Linear interpolation in sigma^2: the weights are never negative, and keep its mean.
        shares = [np.interp((sigma * aim / found) ** 2, self.nodes, e) for e in np.eye(NODES)]
        self.weights, self.between_variance = np.array(shares) @ density, self.base * aim**2
        is_resolved = self._move_grid(fine, log_density, np.log((aim + _SHIFT) / (found + _SHIFT)))
        is_steady = abs(aim - used) < _STEADY * (aim + 0.2)
        self.settled = bool(is_resolved and is_steady and len(self._steps) > 2)
        mixed = (np.tensordot(self.weights, total[part], 1) for part in ("P", "h"))
        evidence = Evidence.unpacked(*mixed)
        self.prior, self.trust = trusted_prior(
            MeanPrior.vague(len(self.base)), self._informative, evidence
        )
        return evidence

    def _aim(self, used: float, found: float, mean_square: float) -> float:
        """
        Sites are tuned to the sigma in use and hold the next one close to it, the more so the more
        variance sigma gives a score: sigma^2 times a row's `mean_square` length. So a step in
        log(sigma) is lengthened, at first by that rule and then by the secant through the last two.
        """
        self._steps.append(np.log([used, found / used]))
        if len(self._steps) == 1:  # the first round's sites knew nothing of the network
            return found
        gain = 1 + 0.4 * used**2 * mean_square
        moved, step_change = self._steps[-1] - self._steps[-2]
        if len(self._steps) > 2:
            gain = min(max(-moved / step_change, 1), 2 * gain) if moved * step_change < 0 else gain
        return float(found * np.exp(np.clip((gain - 1) * self._steps[-1][1], -0.5, 0.5)))

    def _move_grid(self, fine: Floats, log_density: Floats, shift: float) -> bool:
        """Whether this round's grid held the posterior, and finely enough."""
        drop = log_density.max() - log_density
        low, high = fine[drop < _NEGLIGIBLE][[0, -1]]
        span = fine[-1] - fine[0]
        cut_off = (drop[[0, -1]] < 3) & ~np.isclose(fine[[0, -1]], _LIMITS)
        is_resolved = not cut_off.any() and high - low > span / 4
        margins = np.where(cut_off, max(span, 0.3), 0.15 * (high - low) + 0.08 * span)
        low, high = low - margins[0] + min(shift, 0), high + margins[1] + max(shift, 0)
        low, high = np.clip([low, high], *_LIMITS)
        self._grid = low + (high - low) * _LOBATTO
        return bool(is_resolved)


def _sigma(position: Floats) -> Floats:
    return np.maximum(np.exp(position) - _SHIFT, 0)
