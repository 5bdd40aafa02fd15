"""The features of a private run, with all that is known of them before its gradients."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from smallpool_server.training.evidence import Evidence
from smallpool_server.training.trust import InformativePrior
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.model.encoder import Encoder


class Basis(NamedTuple):
    """The features' covariance (p, p), a transfer prior on them, and earlier runs' evidence."""

    encoder: Encoder
    covariance: Floats
    informative: InformativePrior | None
    earlier: Evidence | None

    def take(self, kept: Integers) -> "Basis":
        features, informative, earlier = self.encoder.features(), self.informative, self.earlier
        return Basis(
            self.encoder.with_features(features[k] for k in kept),
            self.covariance[np.ix_(kept, kept)],
            informative and informative.take(kept),
            earlier and Evidence(earlier.precision[:, kept][:, :, kept], earlier.shift[:, kept]),
        )

    def extended(self, encoder: Encoder, covariance: Floats) -> "Basis":
        """`encoder` has q more features at its end, of `covariance` (q, q)."""
        added, informative, earlier = (0, len(covariance)), self.informative, self.earlier
        informative = informative and informative.padded(len(covariance))
        if earlier:
            precision = np.pad(earlier.precision, ((0, 0), added, added))
            earlier = Evidence(precision, np.pad(earlier.shift, ((0, 0), added)))
        return Basis(encoder, block_diag(self.covariance, covariance), informative, earlier)
