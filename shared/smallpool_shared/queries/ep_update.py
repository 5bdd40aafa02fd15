"""One round of federated expectation propagation."""

import hashlib
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import (
    Sites,
)
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import business_prior, fit_sites, variance_evidence
from smallpool_shared.inference.factor import Factor
from smallpool_shared.inference.linalg import pack
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.model.population import Population
from smallpool_shared.sums.query import Parts, Query, Shapes, expect
from smallpool_shared.sums.workspace import Workspace
from smallpool_shared.wire.records import Record

_SWEEPS = 3


class SavedSites(Record):
    """Sites (n, K), with the leave-one-out score (n, K) of each shared row."""

    kind: ClassVar[str] = "sites"

    precision: Floats
    shift: Floats
    dispersion: float = 1.0
    left_out_mean: Floats
    left_out_variance: Floats


class EPUpdate(Query):
    """
    A member refits its sites under what the others say, and answers with its `Factor`'s P, h and
    c for each covariance node * diag(between_variance) between businesses.

    With a single node it adds `variance_evidence`, from which the coordinator learns those.
    """

    kind: ClassVar[str] = "ep update"
    purpose: ClassVar[str] = "A summary of how the columns relate to the outcome"

    encoder: Encoder
    population: Population
    between_variance: Floats
    nodes: tuple[Annotated[float, Field(ge=0)], ...] = Field(min_length=1, max_length=9)

    @cached_property
    def source(self) -> str:
        arrays = (self.population.mean, self.between_variance, np.array(self.nodes))
        content = b"".join(array.tobytes() for array in arrays)
        return hashlib.sha256(self.encoder.fingerprint + content).hexdigest()

    def shapes(self) -> Shapes:
        blocks, width = self.population.mean.shape
        shapes = {
            "P": (len(self.nodes), blocks, width * (width + 1) // 2),
            "h": (len(self.nodes), blocks, width),
            "c": (len(self.nodes),),
        }
        return shapes | ({"pull": (width,), "room": (width,)} if len(self.nodes) == 1 else {})

    def check_against_roster(self, total: Parts, members: int) -> None:
        """However many rows it has, a member's P lies between 0 and (node * D)^-1."""
        diagonal = total["P"][..., pack(np.eye(self.between_variance.size)) > 0]
        slack = members * 2.0**-self.bits
        scaled = (diagonal - slack) * np.multiply.outer(self.nodes, self.between_variance)[:, None]
        expect(diagonal.min() >= 0 and scaled.max() <= 1.01 * members, "curvature")

    def answer(self, work: Workspace) -> Parts:
        family, observed = self.encoder.family(work.schema.target), work.observations()
        x = work.design(work.completed(self.encoder))
        prior = business_prior(self.population, work.recall(Factor))
        x = with_lone_rows_imputed(family, x, observed.y, prior)
        saved = work.recall(SavedSites)
        sites = Sites(saved.precision, saved.shift, saved.dispersion) if saved else None
        sites, left_out = fit_sites(family, x, observed, prior, sites, _SWEEPS)
        factor = Factor.of(x, sites, self.between_variance, self.nodes, self.source)
        work.remember(factor)
        work.remember(
            SavedSites(
                precision=sites.precision,
                shift=sites.shift,
                dispersion=sites.dispersion,
                left_out_mean=left_out.mean,
                left_out_variance=left_out.variance,
            )
        )
        parts = {name: np.zeros(shape) for name, shape in self.shapes().items()}
        parts["c"] = factor.log_scales()
        for node, gains in enumerate(factor.gains()):
            for block, gain in enumerate(gains):
                precision, shift = factor.natural(block, gain)
                parts["P"][node, block], parts["h"][node, block] = pack(precision), shift
        if "pull" in parts:
            parts["pull"], parts["room"] = variance_evidence(x, prior, sites)
        return parts


def with_lone_rows_imputed(family: Family, x: Floats, y: Floats, prior: Coefficients) -> Floats:
    """
    The only row of a label is shared with other rows' cells, and as it stands would flatten every
    slope. Its features are really missing, so they take their mean given the label:

        x = sum_i p(label | x_i) x_i / sum_i p(label | x_i), over the other rows
    """
    is_lone = family.lone_rows(y)
    if is_lone.all() or not is_lone.any():
        return x
    others, imputed = x[~is_lone], x.copy()
    weights = family.expected(prior.scores(others))[:, y[is_lone].astype(np.intp)] + 1e-12
    imputed[is_lone] = (weights / weights.sum(axis=0)).T @ others
    return imputed
