"""What the two scikit-learn estimators share: parameters, training and calibration rows."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, PositiveFloat, ValidationError
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from smallpool_client.smallmlp.conformal import Chart, check_alpha
from smallpool_client.smallmlp.folds import make_folds
from smallpool_client.smallmlp.network import Activation, standardise
from smallpool_client.smallmlp.objective import Objective
from smallpool_client.smallmlp.recipe import (
    BiasInit,
    Recipe,
    WidthMode,
    adaptive_dropout,
    classic_widths,
    formula_widths,
)
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire.records import Record, first_problem

_INPUT_LIMIT = 1e6  # standard deviations: only keeps the arithmetic finite
_BATCH = 256
_CHART_ROWS = 128
_TOLERANCE = 0.002  # the relative fall in held-out loss that counts as progress

ClassWeight = Literal["balanced"] | dict[Any, PositiveFloat] | None


class Parameters(Record):
    """The values that the estimators' parameters may take."""

    activation: Activation
    lr: float = Field(gt=0)
    weight_decay: float | None = Field(ge=0)
    max_epochs: int = Field(ge=1)
    patience: int = Field(ge=1)
    batch_size: int | None = Field(ge=1)
    val_frac: float = Field(gt=0, lt=1)
    verbose: int
    width_mode: WidthMode
    alpha: float = Field(gt=0)
    beta: float = Field(gt=0)
    bias_init: BiasInit
    n_members: int = Field(ge=1)
    dropout: float | None = Field(ge=0, lt=1)
    averaging: float = Field(ge=0, lt=1)
    class_weight: ClassWeight = None


class SmallMLP(BaseEstimator):  # type: ignore[misc]
    """Subclasses name the parameters in `__init__`, as scikit-learn requires."""

    def _parameters(self) -> Parameters:
        given = {
            name: getattr(self, name) for name in Parameters.model_fields if hasattr(self, name)
        }
        try:
            return Parameters(**given)
        except ValidationError as error:
            raise SmallpoolError(f"{type(self).__name__}: {first_problem(error)}.") from None

    def _train(self, x: Floats, objective: Objective, strata: Integers) -> Floats:
        """Set `network_`, and return out-of-fold outputs (n, K), NaN for rows never held out."""
        from smallpool_client.smallmlp.trainer import Trainer, one_thread

        given = self._parameters()
        self.__dict__.pop("conformal_alpha_", None)  # a calibration dies with its network
        self.seed_ = int(check_random_state(self.random_state).randint(2**31 - 1))
        rng = np.random.default_rng(self.seed_)
        self.recipe_ = _recipe(given, len(x), x.shape[1], len(np.unique(strata)))
        folds = make_folds(strata, given.n_members, given.val_frac, rng)
        inputs = standardise(x, _INPUT_LIMIT, given.n_members)
        held = objective.take(folds.held)

        best, stale = np.inf, 0
        self.loss_curve_: list[float] = []
        with one_thread():
            trainer = Trainer(x, inputs, objective, folds, self.recipe_, rng)
            while stale < given.patience and len(self.loss_curve_) < given.max_epochs:
                trainer.epoch()
                outputs = trainer.held_out()
                if not np.isfinite(outputs).all():
                    raise SmallpoolError(f"Training diverged. Use a smaller lr than {given.lr}.")
                now = float(held.losses(outputs).mean())
                self.loss_curve_.append(now)
                stale = 0 if now < best * (1 - _TOLERANCE) else stale + 1
                if now < best:
                    best, held_out, snapshot = now, outputs, trainer.snapshot()
                if given.verbose:
                    print(f"epoch {len(self.loss_curve_)}: held-out loss {now:.5f}")
        self.network_ = trainer.network(snapshot)
        self.n_iter_ = len(self.loss_curve_)
        self.chart_ = Chart.fit(self.network_, x[rng.permutation(len(x))[:_CHART_ROWS]], self.seed_)
        return folds.by_row(held_out)

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "network_")
        x: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return x

    def _calibration_rows(
        self, X_cal: ArrayLike, y_cal: ArrayLike, X_val: ArrayLike | None, y_val: ArrayLike | None
    ) -> tuple[Floats, NDArray[Any]]:
        """Nothing is tuned on validation rows, so they are calibration rows too."""
        check_is_fitted(self, "network_")
        if (X_val is None) != (y_val is None):
            raise SmallpoolError("Give both X_val and y_val, or neither.")
        pairs = [(X_cal, y_cal)] if X_val is None else [(X_cal, y_cal), (X_val, y_val)]
        checked = [
            validate_data(self, X, y, dtype=np.float64, reset=False, y_numeric=is_regressor(self))
            for X, y in pairs
        ]
        return np.vstack([x for x, _ in checked]), np.concatenate([y for _, y in checked])

    def _level(self, alpha: float | None) -> float:
        if not hasattr(self, "conformal_alpha_"):
            raise NotFittedError("Call fit_conformal first, on rows that fit did not see.")
        return check_alpha(self.conformal_alpha_ if alpha is None else alpha)


def check_method(method: str, allowed: tuple[str, ...]) -> None:
    if method not in allowed:
        raise SmallpoolError(f"There is no method {method!r}. Choose one of {', '.join(allowed)}.")


def _recipe(given: Parameters, rows: int, columns: int, classes: int) -> Recipe:
    return Recipe(
        widths=classic_widths(rows)
        if given.width_mode == "classic"
        else formula_widths(rows, columns, classes, given.alpha, given.beta),
        activation=given.activation,
        lr=given.lr,
        weight_decay=1 / rows if given.weight_decay is None else given.weight_decay,
        dropout=adaptive_dropout(rows, columns) if given.dropout is None else given.dropout,
        batch_size=given.batch_size or _BATCH,
        averaging=given.averaging,
        bias_init=given.bias_init,
    )
