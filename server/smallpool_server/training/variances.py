"""Variances of families of normal effects, learned from their evidence."""

from collections.abc import Mapping

import numpy as np

from smallpool_server.training.evidence import INTERCEPT_VARIANCE
from smallpool_server.training.features import WEEK
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.model.encoder import Encoder, Form

_POOLING = 2.0  # a family counts as this many observations of each of its groups
_LONGEST_STEP = np.log(4.0)


class Variances:
    """
    Effect k has the variance family * group: a family is a form of feature (all ramps), and a
    group is one column's part of it. Both follow MacKay's fixed point, from each effect's posterior
    mean squared and `determined`, the share of its prior variance that the data removed:

        group   = (sum(squares) / family + 2) / (sum(determined) + 2)
        family *= (sum(squares / variance) + 1) / (sum(determined) + sd / usual)

    sd is what the family adds to a row's score, with an exponential prior of mean `usual`. So where
    the data say little, as with rare events, a family stays small however many features it has.
    """

    def __init__(
        self, encoder: Encoder, usual: Mapping[Form, float], mean_squares: Floats | None = None
    ) -> None:
        """The features' `mean_squares` (p,) are guessed from their forms, unless given."""
        self._family: Integers = encoder.form
        is_weekly = (encoder.form == Form.WAVE) & (encoder.a <= WEEK)
        keys = np.column_stack([encoder.form, encoder.columns_read(), is_weekly])
        self._group = np.unique(keys, axis=0, return_inverse=True)[1]
        self._usual = np.array([usual.get(form, 1.0) for form in map(Form, encoder.form)])
        is_share = np.isin(encoder.form, [Form.BLANK, Form.EQUALS, Form.RAMP])
        share = np.clip(encoder.centre, 0.01, 0.99)
        self._feature_variance = np.where(is_share, share * (1 - share), 1.0)
        if mean_squares is not None:
            self._feature_variance = np.maximum(mean_squares, 0.002)
        self._family_variance = self._usual**2 / _summed(self._family, self._feature_variance)
        self._last_step = np.zeros(len(encoder))
        self.values: Floats = self._family_variance

    def keep(self, which: Integers) -> None:
        """Drops the other effects."""
        vars(self).update({name: array[which] for name, array in vars(self).items()})

    def update(self, squares: Floats, determined: Floats) -> None:
        sd = np.sqrt(_summed(self._family, self.values * self._feature_variance))
        step = np.log(_summed(self._family, squares / self.values) + 1)
        step -= np.log(_summed(self._family, determined) + sd / self._usual)
        group = (_summed(self._group, squares) / self._family_variance + _POOLING) / (
            _summed(self._group, determined) + _POOLING
        )
        # Weak evidence makes the plain fixed point crawl, so steps in one direction gather pace.
        step += np.where(step * self._last_step > 0, 0.5 * self._last_step, 0)
        self._last_step = np.clip(step, -_LONGEST_STEP, 2 * _LONGEST_STEP)
        self._family_variance = self._family_variance * np.exp(self._last_step)
        self.values = np.clip(self._family_variance * group, 1e-8, INTERCEPT_VARIANCE)


def _summed(by: Integers, values: Floats) -> Floats:
    return np.bincount(by, values)[by].astype(float)
