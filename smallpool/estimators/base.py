"""What the classifier and the regressor share."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from smallpool.api import SmallMLModel
from smallpool.estimators.inputs import as_table, column_name, dealt, free_name
from smallpool.simulation.table_notes import warn_about
from smallpool.simulation.weights import checked_weights
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import Task
from smallpool_shared.settings import MIN_MEMBERS
from smallpool_shared.threads import one_thread


class Federated(BaseEstimator):  # type: ignore[misc]
    """Subclasses name the parameters in `__init__`, as scikit-learn requires."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _predict(self, X: ArrayLike) -> pd.DataFrame:
        """The columns of `SmallMLModel.predict`."""
        check_is_fitted(self)
        table = as_table(self, X, reset=False)
        if self.is_dealt_:
            # New rows are exchangeable with any one member's, so its calibration holds for them.
            table[self.network_.business_column] = 0
        with one_thread():
            predictions: pd.DataFrame = self.network_.predict(table)
        warn_about(predictions.attrs["notes"])
        return predictions

    def _read(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[pd.DataFrame, pd.Series, Floats | None]:
        """Without the rows of weight 0. The outcomes have a name that no column has."""
        self.__dict__.pop("network_", None)  # a fit that fails must not leave the last one in use
        table, name = as_table(self, X, reset=True), getattr(y, "name", None)
        if y is None:
            raise SmallpoolError("fit requires y to be passed, but the target y is None.")
        values = column_or_1d(y, dtype=np.float64 if is_regressor(self) else None, warn=True)
        assert_all_finite(values, input_name="y")
        check_consistent_length(table, values)
        if len(table) < MIN_MEMBERS:
            raise SmallpoolError(f"A network needs {MIN_MEMBERS} rows, but n_samples={len(table)}.")
        outcomes = pd.Series(values, name=free_name(name if isinstance(name, str) else "y", table))
        if sample_weight is None:
            return table, outcomes, None
        weight = checked_weights(sample_weight, len(table))
        return table[weight > 0], outcomes[weight > 0], weight[weight > 0]

    def _train(
        self,
        table: pd.DataFrame,
        outcomes: pd.Series,
        weight: Floats | None,
        task: Task,
        exposure: str | None = None,
    ) -> None:
        own = ("business", "class_weight", "exposure", "random_state", "task")
        options = {name: value for name, value in self.get_params(False).items() if name not in own}
        model = SmallMLModel(task=task, exposure=exposure, seed=_seed(self.random_state), **options)
        table = table.assign(**{str(outcomes.name): outcomes})
        self.is_dealt_ = self.business is None
        if self.is_dealt_:
            business = free_name("member", table)
            table[business] = dealt(pd.factorize(outcomes, sort=True)[0], model.seed)
        else:
            business = column_name(table.iloc[:, :-1], self.business, "business")
        model.fit(table, str(outcomes.name), business, sample_weight=weight)
        # Not the model itself, which keeps the rows for its report.
        self.network_, self.notes_ = model.network, model.notes


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
