"""SmallMLP for a numeric target, with conformal intervals."""

from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from smallpool_client.smallmlp.conformal import Calibration, check_alpha, warn_of_infinite
from smallpool_client.smallmlp.estimator import SmallMLP, check_method
from smallpool_client.smallmlp.network import Activation, standardise
from smallpool_client.smallmlp.objective import Objective
from smallpool_client.smallmlp.recipe import BiasInit, WidthMode
from smallpool_client.smallmlp.spread import Spread
from smallpool_shared.arrays import Floats
from smallpool_shared.families.normal import Normal

Method = Literal["spread", "kernel", "split"]


class SmallMLPRegressor(RegressorMixin, SmallMLP):  # type: ignore[misc]
    """An ensemble of two-layer perceptrons, sized from the data. See docs/python.md."""

    def __init__(
        self,
        activation: Activation = "relu",
        lr: float = 0.02,
        weight_decay: float | None = None,
        max_epochs: int = 500,
        patience: int = 20,
        batch_size: int | None = None,
        val_frac: float = 0.2,
        random_state: int | np.random.RandomState | None = 42,
        verbose: bool = False,
        width_mode: WidthMode = "formula",
        alpha: float = 4.0,
        beta: float = 0.7,
        bias_init: BiasInit = "kaiming",
        n_members: int = 5,
        dropout: float | None = 0.0,
        averaging: float = 0.8,
    ) -> None:
        self.activation = activation
        self.lr = lr
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.val_frac = val_frac
        self.random_state = random_state
        self.verbose = verbose
        self.width_mode = width_mode
        self.alpha = alpha
        self.beta = beta
        self.bias_init = bias_init
        self.n_members = n_members
        self.dropout = dropout
        self.averaging = averaging

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, values = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        target = values.astype(float)[:, None]
        units = standardise(target, limit=1)
        self.centre_, self.scale_ = float(units.centre[0]), float(units.scale[0])
        target = (target - self.centre_) / self.scale_
        objective = Objective(Normal(), target[:, 0], np.zeros_like(target), np.ones(len(x)))
        out_of_fold = self._train(x, objective, strata=np.zeros(len(x), int))
        errors = (target - out_of_fold)[:, 0]
        held = ~np.isnan(errors)
        # A training row's own forecast has seen its target, and would hint at its error.
        forecast = self.centre_ + self.scale_ * out_of_fold[held, 0]
        self.spread_ = Spread.fit(x[held], forecast, errors[held], self.seed_)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return self._forecast(self._rows(X))

    def fit_conformal(
        self,
        X_cal: ArrayLike,
        y_cal: ArrayLike,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        alpha: float = 0.1,
        *,
        method: Method = "spread",
    ) -> Self:
        """Calibrate intervals on rows that `fit` did not see. Validation rows are added to them.

        "spread" divides errors by a learned spread, "kernel" weights calibration rows by their
        nearness in the embedding, and "split" gives every row the same width.
        """
        check_alpha(alpha)
        check_method(method, get_args(Method))
        x, y = self._calibration_rows(X_cal, y_cal, X_val, y_val)
        spread = self.spread_ if method == "spread" else Spread()
        forecast = self._forecast(x)
        scores = np.abs(y.astype(float) - forecast) / spread.at(x, forecast)
        self.calibration_ = Calibration.fit(scores, x, self.chart_ if method == "kernel" else None)
        self.conformal_spread_, self.conformal_alpha_ = spread, alpha
        return self

    def predict_interval_conformal(
        self, X: ArrayLike, alpha: float | None = None
    ) -> tuple[Floats, Floats]:
        """Low and high ends that hold a fresh row's target with probability 1 - alpha or more."""
        x, alpha = self._rows(X), self._level(alpha)
        forecast = self._forecast(x)
        half = self.calibration_.thresholds(x, alpha) * self.conformal_spread_.at(x, forecast)
        if count := np.isinf(half).sum():
            warn_of_infinite(f"like {count} of these rows", "their intervals are infinite", alpha)
        return forecast - half, forecast + half

    def _forecast(self, x: Floats) -> Floats:
        forecast: Floats = self.centre_ + self.scale_ * self.network_.predict(x).mean(axis=0)[:, 0]
        return forecast
