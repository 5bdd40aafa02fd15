"""
Noisy gradients as evidence about the population mean mu.

Block k's gradient at m, in units of the score, is S H_k (mu - m) + noise, where H_k (p, p) is the
curvature summed over the rows. So each measures u = H_k mu. Their weighted mean has noise of
covariance E, and the rows' own scatter, which is the same in all of them, adds s H_k:

    N = s H + E,    P = H N^-1 H,    h = H N^-1 u

Each gradient is taken near the latest posterior mean, so an error in H slows the descent but does
not move its end. For the same reason, one that was taken far from the latest counts for less.
"""

from typing import NamedTuple

import numpy as np

from smallpool_server.training.evidence import Evidence
from smallpool_shared.arrays import Floats
from smallpool_shared.inference.linalg import plus_diagonal

_CURVATURE_ERROR = 0.8


class Stage(NamedTuple):
    """T gradients (T, K, r) at points (T, K, p), with noise (T,), under one S (r, p)."""

    preconditioner: Floats
    points: Floats
    gradients: Floats
    noises: Floats

    @classmethod
    def empty(cls, preconditioner: Floats, blocks: int) -> "Stage":
        height, width = preconditioner.shape
        points, gradients = np.zeros((0, blocks, width)), np.zeros((0, blocks, height))
        return cls(preconditioner, points, gradients, np.zeros(0))

    def plus(self, point: Floats, gradient: Floats, noise: float) -> "Stage":
        return self._replace(
            points=np.concatenate([self.points, [point]]),
            gradients=np.concatenate([self.gradients, [gradient]]),
            noises=np.append(self.noises, noise),
        )


class Measurement(NamedTuple):
    """u (K, p), the covariance E (p, p) of its noise, and H (K, p, p)."""

    mean: Floats
    noise: Floats
    curvature: Floats

    @classmethod
    def of(cls, stages: list[Stage], curvature: Floats) -> "Measurement":
        latest, width = stages[-1].points[-1], curvature.shape[1]
        weight, noise = np.zeros((2, width, width))
        total = np.zeros_like(latest)
        for root, points, gradients, noises in stages:
            moved = np.einsum("kij,tkj->tki", curvature, points - latest) @ root.T
            weights = 1 / (noises**2 + _CURVATURE_ERROR**2 * (moved**2).mean(axis=(1, 2)))
            square = root.T @ root
            weight += weights.sum() * square
            noise += (weights**2 @ noises**2) * square
            total += np.tensordot(weights, gradients + moved, 1) @ root
        # A feature that no gradient has measured yet is left with a huge noise.
        ridge = 1e-9 * weight.diagonal().mean()
        inverse, noise = np.linalg.inv(plus_diagonal(weight, ridge)), plus_diagonal(noise, ridge)
        mean = total @ inverse + np.einsum("kij,kj->ki", curvature, latest)
        return cls(mean, inverse @ noise @ inverse, curvature)

    def gain(self, scatter: float) -> Floats:
        """H N^-1 (K, p, p), for s = `scatter`."""
        error = scatter * self.curvature + self.noise
        return np.asarray(np.linalg.solve(error, self.curvature).swapaxes(1, 2))

    def evidence(self, scatter: float) -> Evidence:
        gain = self.gain(scatter)
        precision = gain @ self.curvature
        shift = np.einsum("kij,kj->ki", gain, self.mean)
        return Evidence((precision + precision.swapaxes(1, 2)) / 2, shift)
