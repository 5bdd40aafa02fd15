"""A network that predicts a number."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from smallpool.estimators.base import Federated
from smallpool.estimators.inputs import column_name
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import FAMILIES, family_type
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.policy import YEARLY_EPSILON, EpsilonChoice
from smallpool_shared.schema.schema import Schema, Task
from smallpool_shared.settings import ModelKind, Strategy


class FederatedRegressor(RegressorMixin, Federated):  # type: ignore[misc]
    """
    Simulates a network on X, with differential privacy unless `epsilon` is None.

    `business` is the name or position of the column that says whose row each is. With None, the
    rows are dealt to three members at random. `task` is regression, count or amount. The last two
    may be proportional to an `exposure`, which is also a column's name or position.
    `random_state` is SmallMLModel's `seed`, and the other parameters are its options.
    """

    def __init__(
        self,
        business: str | int | None = None,
        *,
        task: Task = "regression",
        exposure: str | int | None = None,
        model: ModelKind = "auto",
        alpha: float = 0.1,
        calibration: Strategy = "auto",
        epsilon: EpsilonChoice = "auto",
        yearly_epsilon: float = YEARLY_EPSILON,
        prior: Prior | Path | str | None = None,
        schema: Schema | Path | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.business = business
        self.task = task
        self.exposure = exposure
        self.model = model
        self.alpha = alpha
        self.calibration = calibration
        self.epsilon = epsilon
        self.yearly_epsilon = yearly_epsilon
        self.prior = prior
        self.schema = schema
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, outcomes, weight = self._read(X, y, sample_weight)
        tasks = [task for task in FAMILIES if family_type(task).is_numeric()]
        if self.task not in tasks:
            raise SmallpoolError(
                f"The task is one of {', '.join(tasks)}, not {self.task!r}. "
                "For classes, use FederatedClassifier."
            )
        exposure = None if self.exposure is None else column_name(table, self.exposure, "exposure")
        self._train(table, outcomes, weight, self.task, exposure)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return np.array(self._predict(X)["prediction"], dtype=np.float64)

    def predict_interval(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Conformal low and high ends (n,), which hold the outcome 1 - alpha of the time."""
        predictions = self._predict(X)
        return np.array(predictions["conformal_low"]), np.array(predictions["conformal_high"])
