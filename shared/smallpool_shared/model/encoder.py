"""From a schema's columns to the features of the hierarchy."""

import hashlib
from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.base import Family
from smallpool_shared.families.registry import family_for
from smallpool_shared.families.values import OutcomeScale
from smallpool_shared.model.base_trees import BaseTrees
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import Schema, Target
from smallpool_shared.wire.records import Record

MAX_CANDIDATES = 10_000
MAX_FEATURES = 1000
_FARTHEST = 100.0  # standard deviations; keeps a typing error from breaking the algebra
_UNSCALED = OutcomeScale()


class Form(IntEnum):
    """What a feature makes of its column's value v, given its two parameters a and b."""

    INTERCEPT = 0  # 1
    LINEAR = 1  # v, winsorised to [a, b] if a < b
    BLANK = 2  # whether v is blank
    EQUALS = 3  # whether v = a
    WAVE = 4  # sin(2 pi v / a + b)
    RAMP = 5  # rises from 0 at a to 1 at b
    SCORE = 6  # of a transfer prior's base model, which reads many columns
    PRODUCT = 7  # of the encoder's factors number a and b, the first of which reads the column


class Feature(NamedTuple):
    form: Form
    column: int
    a: float = 0.0
    b: float = 0.0
    centre: float = 0.0
    scale: float = 1.0


Pair = tuple[Feature, Feature]


class Encoder(Record):
    """
    Feature k is (form_k(value) - centre_k) / scale_k, and feature 0 is the intercept. A blank or
    an unseen category gives 0, which is the network's average. Every array is (p,).

    `base` gives the feature of form SCORE. It is large, so a query may leave it out once members
    have it: see `Workspace.completed`.
    """

    kind: ClassVar[str] = "encoder"

    form: Integers
    column: Integers
    a: Floats
    b: Floats
    centre: Floats
    scale: Floats
    target_centre: float = 0.0
    target_scale: float = Field(1.0, gt=0)
    typical_exposure: float = Field(1.0, gt=0)
    base: BaseTrees | None = None
    factors: "Encoder | None" = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        arrays = (self.form, self.column, self.a, self.b, self.centre, self.scale)
        if {array.shape for array in arrays} != {(self.form.size,)}:
            raise ValueError("the encoder's arrays differ in length")
        if not 0 < len(self) <= MAX_CANDIDATES or not np.isin(self.form, list(Form)).all():
            raise ValueError(f"an encoder has 1 to {MAX_CANDIDATES} features of known forms")
        if np.count_nonzero(self.form == Form.SCORE) not in ((1,) if self.base else (0, 1)):
            raise ValueError("a base model gives one feature")
        is_product, factors = self.form == Form.PRODUCT, self.factors
        named = np.append(self.a[is_product], self.b[is_product])
        if not np.isin(named, range(len(factors) if factors else 0)).all() or (
            factors and (factors.factors or Form.SCORE in factors.form)
        ):
            raise ValueError("a product needs two plain factors")
        return self

    @classmethod
    def of(
        cls,
        features: Iterable[Feature],
        outcome: OutcomeScale = _UNSCALED,
        factors: "Encoder | None" = None,
    ) -> "Encoder":
        form, column, a, b, centre, scale = np.array(list(features), dtype=float).T.copy()
        return cls(
            form=form.astype(np.int64),
            column=column.astype(np.int64),
            a=a,
            b=b,
            centre=centre,
            scale=scale,
            target_centre=outcome.centre,
            target_scale=outcome.scale,
            typical_exposure=outcome.exposure,
            factors=factors if Form.PRODUCT in form else None,
        )

    def __len__(self) -> int:
        return len(self.form)

    @property
    def outcome_scale(self) -> OutcomeScale:
        return OutcomeScale(self.target_centre, self.target_scale, self.typical_exposure)

    def family(self, target: Target) -> Family:
        return family_for(target, self.outcome_scale)

    def features(self) -> list[Feature]:
        rest = (self.column, self.a, self.b, self.centre, self.scale)
        return list(map(Feature, map(Form, self.form), *(array.tolist() for array in rest)))

    def with_features(self, features: Iterable[Feature]) -> "Encoder":
        return self._with(features, self.factors)

    def pairs(self) -> list[Pair]:
        """The factors of each product."""
        factors = self.factors.features() if self.factors else []
        products = (f for f in self.features() if f.form is Form.PRODUCT)
        return [(factors[int(f.a)], factors[int(f.b)]) for f in products]

    def with_products(self, pairs: list[Pair]) -> "Encoder":
        """With one more feature for each pair, at the end."""
        factors = self.factors.features() if self.factors else []
        factors += dict.fromkeys(f for pair in pairs for f in pair if f not in factors)
        added = [Feature(Form.PRODUCT, a.column, *map(factors.index, (a, b))) for a, b in pairs]
        return self._with([*self.features(), *added], Encoder.of(factors))

    def columns_read(self) -> Integers:
        """(p, 2): a product's two columns, and any other feature's own twice."""
        columns, is_product = np.tile(self.column[:, None], 2), self.form == Form.PRODUCT
        if self.factors:
            which = np.column_stack([self.a, self.b])[is_product].astype(np.intp)
            columns[is_product] = self.factors.column[which]
        return columns

    def follows_time(self, schema: Schema) -> NDArray[np.bool_]:
        """(p,): the features of a date, or of a number that counts time."""
        times = [k for k, c in enumerate(schema.columns) if c.is_time]
        return np.isin(self.column, times)

    def _with(self, features: Iterable[Feature], factors: "Encoder | None") -> "Encoder":
        encoder = Encoder.of(features, self.outcome_scale, factors)
        return encoder.with_base(self.base) if Form.SCORE in encoder.form else encoder

    def with_base(self, base: BaseTrees | None) -> "Encoder":
        """Built afresh, because a copy would keep the cached fingerprint."""
        fields = {name: getattr(self, name) for name in Encoder.model_fields}
        return Encoder(**fields | {"base": base})

    def without_base(self) -> "Encoder":
        return self.with_base(None) if self.base else self

    @cached_property
    def fingerprint(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    @cached_property
    def _by_form(self) -> dict[Form, NDArray[np.intp]]:
        return {form: np.flatnonzero(self.form == form) for form in Form if form in self.form}

    def encode_with_blanks(self, values: FloatsWithBlanks) -> FloatsWithBlanks:
        """values (n, columns) to features (n, p), with NaN where a value is blank or unseen."""
        by_column = np.ascontiguousarray(values.T)
        features = np.ones((len(self), len(values)))
        for form, which in self._by_form.items():
            if form is Form.SCORE:
                if self.base is None:
                    raise ValueError("the encoder came without its base model")
                features[which] = self.base.score(values)
            elif form is Form.PRODUCT and self.factors:
                factors = self.factors.encode(values).T
                first, second = self.a[which].astype(np.intp), self.b[which].astype(np.intp)
                features[which] = factors[first] * factors[second]
            elif form is not Form.INTERCEPT:
                a, b = self.a[which, None], self.b[which, None]
                features[which] = _apply(form, by_column[self.column[which]], a, b)
        features -= self.centre[:, None]
        features /= self.scale[:, None]
        return np.clip(features, -_FARTHEST, _FARTHEST, out=features).T

    def encode(self, values: FloatsWithBlanks) -> Floats:
        features = self.encode_with_blanks(values)
        np.copyto(features, 0.0, where=np.isnan(features))
        return features


def _apply(form: Form, v: FloatsWithBlanks, a: Floats, b: Floats) -> FloatsWithBlanks:
    match form:
        case Form.BLANK:
            return np.isnan(v).astype(float)
        case Form.EQUALS:
            return np.where(v > UNSEEN, v == a, np.nan)
        case Form.WAVE:
            return np.sin(2 * np.pi * v / a + b)
        case Form.RAMP:
            return np.clip((v - a) / (b - a), 0, 1)
        case _:
            return np.where(a < b, np.clip(v, a, b), v) if (a < b).any() else v
