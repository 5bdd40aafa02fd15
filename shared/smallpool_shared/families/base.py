"""
A family owns one kind of outcome. Nothing else asks which kind it is.

Shapes: n rows, K blocks of coefficients, so that a row has K scores f. Every result for a row
depends on that row alone, except the dispersion in `first_sites` and `better_sites`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.families.region import Region
from smallpool_shared.families.values import (
    Observations,
    OutcomeScale,
    OutcomeSummary,
    Residuals,
    Scores,
    Sites,
)

SMALLEST_PRECISION = 1e-10


class Correction(NamedTuple):
    """Learning what to add to `offset` (n, K), in multiples of `unit`, at a dispersion of 1."""

    family: "Family"
    observed: Observations
    offset: Floats
    unit: float = 1.0


@dataclass(frozen=True)
class Family(ABC):
    """Subclass `Labels` or `Numbers`, which settle most of this."""

    labels: tuple[str, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    scale: OutcomeScale = OutcomeScale()  # noqa: RUF009

    label_counts: ClassVar[range]  # how many labels a target may list
    # A noise level is learned at each business, and residuals have no bound but the Huber delta.
    has_dispersion: ClassVar[bool]
    takes_exposure: ClassVar[bool] = False
    takes_prior: ClassVar[bool] = False  # transfer priors can be built for it
    step: ClassVar[float] = 1.0  # how far an update may move without overshooting
    curvature: ClassVar[float] = 1.0  # a row's, where that is large
    sharpness: ClassVar[tuple[float, ...]] = (1.0,)  # multiples of a blended score worth trying

    @classmethod
    def is_numeric(cls) -> bool:
        """Whether people write an outcome as a number within a range, and not as a label."""
        return 0 in cls.label_counts

    @property
    def blocks(self) -> int:
        return 1

    @property
    def event(self) -> str | None:
        """The label whose chance is the prediction, where one score decides between two."""
        return self.labels[1] if self.labels and self.blocks == 1 else None

    # Validation

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and greatest y that the schema allows."""

    def clip(self, y: Floats) -> Floats:
        return np.clip(y, *self.bounds)

    @classmethod
    def impossible(cls, y: FloatsWithBlanks) -> NDArray[np.bool_]:
        """The numbers that are no outcome of this kind, whatever the schema's range."""
        return np.zeros(len(y), dtype=bool)

    @classmethod
    def suits(cls, y: Floats) -> bool:
        """Whether a draft should take these numbers for this kind of outcome."""
        return False

    def lone_rows(self, y: Floats) -> NDArray[np.bool_]:
        """The rows whose outcome forms a group of one, so that its summary would be the row."""
        return np.zeros(len(y), dtype=bool)

    @abstractmethod
    def advised_size(self, label_shares: tuple[float, ...]) -> tuple[int, int]:
        """Businesses, and rows for each: the SmallML paper's section 6.2."""

    # Scaling and the null model

    @abstractmethod
    def bin_edges(self) -> Floats:
        """(cells + 1,), from the schema alone. Cell i is (edges[i], edges[i + 1]]."""

    @abstractmethod
    def summarise(self, edges: Floats, shares: Floats, exposure: float = 1.0) -> OutcomeSummary:
        """From a histogram whose `shares` (cells,) are not negative."""

    def scale_for(self, summary: OutcomeSummary) -> OutcomeScale:
        return OutcomeScale()

    def scaled(self, scale: OutcomeScale) -> Self:
        return self if scale == self.scale else replace(self, scale=scale)

    def null_scores(self, label_shares: Floats | tuple[float, ...]) -> Floats:
        """(K,): the best scores that ignore the columns, under the scale from `scale_for`."""
        return np.zeros(self.blocks)

    # Fitting

    @abstractmethod
    def first_sites(self, observed: Observations) -> Sites:
        """A rough start."""

    @abstractmethod
    def better_sites(self, observed: Observations, cavity: Scores, sites: Sites) -> Sites:
        """Sites that match cavity times likelihood, under a dispersion that suits the rows."""

    @abstractmethod
    def loss_at(self, observed: Observations, f: Floats) -> Floats:
        """-log p (n,) at known scores and a dispersion of 1, shifted so as not to be negative."""

    @abstractmethod
    def derivatives(self, observed: Observations, f: Floats) -> tuple[Floats, Floats]:
        """Minus the gradient of `loss_at`, and the diagonal of its Hessian, both (n, K)."""

    @abstractmethod
    def bounded_residual(self, observed: Observations, f: Floats, huber_delta: float) -> Residuals:
        """Each row's pull on its scores. The delta matters only if the family `has_dispersion`."""

    @abstractmethod
    def slope_unit(self, huber_delta: float) -> float:
        """What the slopes of `bounded_residual` were multiplied by."""

    def is_outsized(self, observed: Observations) -> bool:
        """Whether a business is so large that all of its slopes may be too."""
        return False

    def correction(self, observed: Observations, offset: Floats) -> Correction | None:
        """None if the offset leaves nothing to learn."""
        return Correction(self, observed, offset)

    def strata(self, y: Floats) -> Integers:
        """Groups (n,) that folds should share out evenly."""
        return np.zeros(len(y), dtype=np.int64)

    # Predicting

    @abstractmethod
    def expected(self, scores: Scores, exposure: FloatsWithBlanks | None = None) -> Floats:
        """Class probabilities (n, classes), or the mean (n, 1) in the target's units."""

    def expected_at(self, f: Floats) -> Floats:
        """The same at known scores (n, K)."""
        return self.expected(Scores.known(f))

    @abstractmethod
    def predict(
        self,
        scores: Scores,
        dispersion: float = 1.0,
        exposure: FloatsWithBlanks | None = None,
        inflation: Floats | float = 1.0,
    ) -> Predictive:
        """`inflation`, one number or (n,), multiplies the variance of a numeric outcome."""

    @abstractmethod
    def loss_of(self, y: Floats, expected: Floats) -> Floats:
        """The held-out loss (n,) of anyone's predictions, in the target's units."""

    @property
    def loss_unit(self) -> float:
        """`loss_of` over `loss`."""
        return 1.0

    def loss(self, observed: Observations, scores: Scores) -> Floats:
        """The held-out loss (n,) on the network's scale."""
        return self.loss_of(observed.y, self.expected(scores, observed.exposure)) / self.loss_unit

    def total_loss(self, observed: Observations, scores: Scores) -> float:
        return float(observed.weighted(self.loss(observed, scores)).sum())

    def relative_likelihood(self, losses: Floats, observed: Observations) -> Floats:
        """Of models with these total losses. At an unknown dispersion, -log p is n/2 log(loss)."""
        if self.has_dispersion:
            losses = observed.weights.sum() / 2 * np.log(losses + 1e-12)
        return np.asarray(np.exp(losses.min() - losses))

    def inverse_link(self, f: Floats, exposure: FloatsWithBlanks | None = None) -> Floats:
        """With one block: the event's probability, or the mean, at known scores (n, m)."""
        return np.column_stack(
            [self.expected(Scores.known(c[:, None]), exposure)[:, -1] for c in f.T]
        )

    def focus(self, expected: Floats) -> Integers:
        """The output (n,) that a row's reasons explain."""
        which: Integers = expected.argmax(axis=1)
        return which

    @abstractmethod
    def sensitivity(self, start: Floats, end: Floats, which: Integers) -> Floats:
        """The gradient (n, K) of output `which`, averaged along the line from start to end."""

    @abstractmethod
    def region_from(self, array: FloatsWithBlanks) -> Region:
        """The region that was stored as its `array`."""


def matched_sites(cavity: Scores, slope: Floats, curvature: Floats) -> Sites:
    """
    Sites from g = d log Z / dm and c = -d2 log Z / dm2, where Z = E[p(y | f)] and f ~ N(m, v):

        precision = c / (1 - v c),    shift = (g + m c) / (1 - v c)

    Unlike a difference of two inverse variances, this stays accurate when v is tiny.
    """
    curvature = np.clip(curvature, SMALLEST_PRECISION, 0.95 / cavity.variance)
    remaining = 1 - cavity.variance * curvature
    return Sites(curvature / remaining, (slope + cavity.mean * curvature) / remaining)
