"""The model that a coordinator publishes."""

import hashlib
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.families.base import Family
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.model.population import Population
from smallpool_shared.model.prior_use import PriorUse
from smallpool_shared.privacy.release import Release
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.trees.blend import SharedTrees
from smallpool_shared.wire.records import Record


class PooledModel(Record):
    """
    Made of totals alone. `thresholds` holds one conformal threshold per class (or one in all, and
    infinite where scores were too few); it is None where each business calibrates at home.
    """

    kind: ClassVar[str] = "pooled model"

    layout: Schema
    settings: Settings
    encoder: Encoder
    population: Population
    trees: SharedTrees | None = None
    thresholds: FloatsWithBlanks | None = None
    label_shares: tuple[float, ...] = ()
    converged: bool = True
    members: int
    rows: int
    rounds: int = 0
    inference_rounds: int = 0
    warnings: tuple[str, ...] = ()
    prior_use: PriorUse | None = None
    release: Release | None = None  # under epsilon, where `rows` is a noisy count

    @model_validator(mode="after")
    def _check(self) -> Self:
        blocks = self.family.blocks
        if self.population.mean.shape != (blocks, len(self.encoder)):
            raise ValueError("the coefficients do not fit the features")
        read = np.append(self.encoder.column, (self.encoder.factors or self.encoder).column)
        if read.min() < -1 or read.max() >= len(self.layout.columns):
            raise ValueError("a feature names no column")
        base = self.encoder.base
        if Form.SCORE in self.encoder.form and (
            base is None or base.cuts.column.max() >= len(self.layout.columns)
        ):
            raise ValueError("the base model is missing, or names no column")
        if self.trees and not self.trees.fits(len(self.layout.columns), blocks):
            raise ValueError("the trees do not fit the schema")
        terms = self.release and self.release.thresholds
        if self.release and self.release.shift.shape != self.population.mean.shape:
            raise ValueError("the release does not fit the coefficients")
        if terms and (self.thresholds is None or len(terms.worth) != len(self.thresholds)):
            raise ValueError("the release does not fit the thresholds")
        return self

    @property
    def family(self) -> Family:
        return self.encoder.family(self.layout.target)

    def fit_fingerprint(self) -> str:
        """The same before and after calibration."""
        uncalibrated = self.model_copy(update={"thresholds": None, "rounds": 0})
        return hashlib.sha256(uncalibrated.to_bytes()).hexdigest()
