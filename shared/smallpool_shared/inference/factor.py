"""A business's rows as a Gaussian factor in the population mean mu."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack

from smallpool_shared.arrays import Floats
from smallpool_shared.families.values import Sites
from smallpool_shared.wire.records import Record


class Factor(Record):
    """
    Sites give the likelihood exp(eta' beta - beta' Lambda beta / 2), with Lambda = Z' Z and
    eta = Z' z. Integrating out beta ~ N(mu, s D) leaves exp(c + h' mu - mu' P mu / 2). With
    Z D Z' = U diag(e) U', V = U' Z, t = U' z and g = 1 / (1 + s e), for any multiplier s:

        P = V' diag(g) V,    h = V' (g t),    c = sum(log g + (1 - g) t^2) / 2

    directions V (K, r, p), targets t (K, r), strengths e (K, r), with r = min(n, p + 1).
    """

    kind: ClassVar[str] = "factor"

    source: str
    nodes: tuple[float, ...]  # the multipliers s that were asked for
    directions: Floats
    targets: Floats
    strengths: Floats

    @classmethod
    def of(
        cls, x: Floats, sites: Sites, variance: Floats, nodes: tuple[float, ...], source: str
    ) -> "Factor":
        directions, targets, strengths = [], [], []
        for precision, shift in zip(sites.precision.T, sites.shift.T, strict=True):
            weight = np.sqrt(precision)
            both = np.column_stack([x * weight[:, None], shift / weight])
            if len(both) > both.shape[1]:
                both = np.triu(lapack.dgeqrf(both)[0][: both.shape[1]])
            scaled = both[:, :-1] * np.sqrt(variance)
            values, vectors, _ = lapack.dsyevd((scaled @ scaled.T).T, overwrite_a=1)
            rotated = vectors.T @ both
            directions.append(rotated[:, :-1])
            targets.append(rotated[:, -1])
            strengths.append(np.maximum(values, 0))
        return cls(
            source=source,
            nodes=nodes,
            directions=np.array(directions),
            targets=np.array(targets),
            strengths=np.array(strengths),
        )

    def gains(self) -> Floats:
        """g (nodes, K, r)."""
        gains: Floats = 1 / (1 + np.array(self.nodes)[:, None, None] * self.strengths)
        return gains

    def mixed_gain(self, weights: Sequence[float]) -> Floats:
        return np.tensordot(np.array(weights), self.gains(), 1)

    def natural(self, block: int, gain: Floats) -> tuple[Floats, Floats]:
        """P (p, p) and h (p,) for one block's gain (r,)."""
        weighted = self.directions[block] * np.sqrt(gain)[:, None]
        return weighted.T @ weighted, (gain * self.targets[block]) @ self.directions[block]

    def log_scales(self) -> Floats:
        """c (nodes,), summed over blocks."""
        gains = self.gains()
        terms: Floats = (np.log(gains) + (1 - gains) * self.targets**2).sum(axis=(1, 2))
        return terms / 2
