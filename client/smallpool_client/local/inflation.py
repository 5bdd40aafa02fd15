"""
How much larger a business's errors are than its model expects, row by row.

    factor = level exp(z slopes)

z holds a few clues to a row's noise: its score, its exposure, or features. A clue is used only if
the left-out errors show that it matters, so without evidence every row gets the same factor.
"""

from statistics import NormalDist

import numpy as np

from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.families.amount import Amount
from smallpool_shared.families.numbers import NumberPredictive
from smallpool_shared.families.predictive import Predictive
from smallpool_shared.families.values import Observations
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.ep import fit_sites, posterior
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.schema.rows import Rows
from smallpool_shared.wire.records import Record

_PRIOR_ROWS = 2
_FEWEST_ROWS = 25
_MOST_CLUES = 4
_FALSE_ALARMS = 0.02  # for the score, for the exposure, and for all the features together
_SLOPE_SD = 0.7
_FARTHEST = 2.5  # standard deviations of a clue
_LARGEST_SQUARE = 12.0  # times the mean, so that one outlier is no pattern


class Clues(Record):
    """Columns `which` of `_candidates`, each with its mean, standard deviation and slope."""

    which: Integers
    mean: Floats
    sd: Floats
    slopes: Floats


class Inflation(Record):
    """A factor on the predictive variance of a number."""

    level: float = 1.0
    clues: Clues | None = None

    def at(
        self, encoder: Encoder, rows: Rows, scores: Floats, exposure: FloatsWithBlanks | None
    ) -> Floats | float:
        if not (clues := self.clues):
            return self.level
        x = _candidates(encoder, rows, scores, exposure)[:, clues.which]
        return np.asarray(self.level * np.exp(_standard(x, clues.mean, clues.sd) @ clues.slopes))


def fit_inflation(encoder: Encoder, rows: Rows, left_out: Predictive) -> tuple[Inflation, Floats]:
    """Also each row's factor (n,) from the others: its own error must not set its yardstick."""
    if not isinstance(left_out, NumberPredictive):
        return Inflation(), np.ones(len(rows))
    squares, clues, shape = left_out.pearson(rows.y) ** 2, None, np.ones(len(rows))
    if len(rows) >= _FEWEST_ROWS and squares.any():
        x = _candidates(encoder, rows, left_out.scores.mean, left_out.exposure)
        clues, shape = _fit_clues(x, squares / squares.mean())
    squares = squares / shape
    total, count = squares.sum() + _PRIOR_ROWS, len(rows) + _PRIOR_ROWS
    return Inflation(level=total / count, clues=clues), shape * (total - squares) / (count - 1)


def _fit_clues(x: Floats, squares: Floats) -> tuple[Clues | None, Floats]:
    """
    Forward selection by the Breusch-Pagan test in Koenker's form, sqrt(n) times a correlation with
    the squares that are still unexplained. Also gives exp(z slopes) with each row left out.
    """
    mean, sd = x.mean(axis=0), x.std(axis=0) + 1e-9
    z = _standard(x, mean, sd)
    tests = np.append([1, 1], np.full(x.shape[1] - 2, x.shape[1] - 2))
    needed = np.array([NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / count) for count in tests])
    which: list[int] = []
    clues, shape = None, np.ones(len(x))
    for _ in range(_MOST_CLUES):
        rest = squares / shape
        rest = np.minimum(rest, _LARGEST_SQUARE * rest.mean())
        evidence = np.abs((rest - rest.mean()) @ z) / (rest.std() * np.sqrt(len(x)) + 1e-12)
        evidence[which] = 0
        if (evidence <= needed).all():
            break
        which.append(int((evidence - needed).argmax()))
        design = np.column_stack([np.ones(len(x)), z[:, which]])
        root = np.diag([1.0, *[_SLOPE_SD] * len(which)])
        prior = Coefficients(mean=np.zeros((1, len(root))), root=root[None])
        observed = Observations(np.minimum(squares, 2 * _LARGEST_SQUARE))
        sites, unseen = fit_sites(Amount(), design, observed, prior)
        intercept, *slopes = posterior(design, prior, sites).mean[0]
        clues = Clues(
            which=np.array(which), mean=mean[which], sd=sd[which], slopes=np.array(slopes)
        )
        shape = np.exp(unseen.mean[:, 0] - intercept)
    return clues, shape


def _candidates(
    encoder: Encoder, rows: Rows, scores: Floats, exposure: FloatsWithBlanks | None
) -> Floats:
    """(n, 2 + p): the score, the log exposure and the features."""
    relative = np.ones(len(rows)) if exposure is None else exposure / encoder.typical_exposure
    log_exposure = np.log(np.nan_to_num(relative, nan=1.0).clip(1e-3))
    return np.column_stack([scores, log_exposure, encoder.encode(rows.values)])


def _standard(x: Floats, mean: Floats, sd: Floats) -> Floats:
    return np.clip((x - mean) / sd, -_FARTHEST, _FARTHEST)
