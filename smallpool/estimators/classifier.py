"""A network that predicts a class."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from smallpool.estimators.base import Federated
from smallpool_client.files.conforming.conform import read_target
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.text import UNKNOWN_OUTCOMES, text_of
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.policy import YEARLY_EPSILON, EpsilonChoice
from smallpool_shared.schema.schema import Schema, Task
from smallpool_shared.schema.words import category_key
from smallpool_shared.settings import ModelKind, Strategy

# No row counts as more than one, or the posterior would be too sure and a member would clip it. So
# weighting only takes information from the common class, while the privacy noise stays as it is.
_LEAST_WEIGHT = 0.1


class FederatedClassifier(ClassifierMixin, Federated):  # type: ignore[misc]
    """
    Simulates a network on X, with differential privacy unless `epsilon` is None.

    `business` is the name or position of the column that says whose row each is. With None, the
    rows are dealt to three members at random. `random_state` is SmallMLModel's `seed`, and the
    other parameters, but for `class_weight`, are its options.

    `class_weight` is "balanced" or {class: c_k}. The likelihood gives class k the weight
    w_k = max(c_k / max(c), 0.1), and so estimates q_k ~ w_k p_k. `predict_proba` gives
    p_k ~ q_k / w_k, which stays calibrated. `predict` takes the largest c_k p_k, which is the best
    guess if missing class k costs c_k.
    """

    def __init__(
        self,
        business: str | int | None = None,
        *,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        model: ModelKind = "auto",
        alpha: float = 0.1,
        calibration: Strategy = "auto",
        per_class: bool = True,
        epsilon: EpsilonChoice = "auto",
        yearly_epsilon: float = YEARLY_EPSILON,
        prior: Prior | Path | str | None = None,
        schema: Schema | Path | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.business = business
        self.class_weight = class_weight
        self.model = model
        self.alpha = alpha
        self.calibration = calibration
        self.per_class = per_class
        self.epsilon = epsilon
        self.yearly_epsilon = yearly_epsilon
        self.prior = prior
        self.schema = schema
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, outcomes, weight = self._read(X, y, sample_weight)
        check_classification_targets(outcomes.to_numpy())
        self.classes_, codes = np.unique(outcomes.to_numpy(), return_inverse=True)
        if len(self.classes_) < 2:
            raise SmallpoolError("y holds one class, so there is nothing to learn.")
        self.class_weight_ = self._class_weights(codes, weight)
        if self.class_weight is not None:
            weight = self._likelihood_weights()[codes] * (1.0 if weight is None else weight)
        labels = pd.Series(_as_labels(self.classes_), name=outcomes.name)
        task: Task = "binary" if len(labels) == 2 else "multiclass"
        self._train(table, labels.iloc[codes].set_axis(table.index), weight, task)
        schema = self.network_.pooled.layout
        places = read_target(Cells(labels.to_frame(), str(labels.name)), schema)
        self.labels_ = [schema.target.labels[int(place)] for place in places]
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = (self.predict_proba(X) * self.class_weight_).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n, classes), in the order of `classes_`."""
        odds = self._weighted_probabilities(X) / self._likelihood_weights()
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict_set(self, X: ArrayLike) -> list[set[Any]]:
        """Conformal sets of classes, which hold the outcome 1 - alpha of the time."""
        sets = self._predict(X)["conformal_set"]
        classes = dict(zip(self.labels_, self.classes_.tolist(), strict=True))
        return [{classes[own] for own in text.split("|") if own in classes} for text in sets]

    def _weighted_probabilities(self, X: ArrayLike) -> Floats:
        predictions, labels = self._predict(X), self.network_.pooled.layout.target.labels
        if "probability" in predictions:
            event = predictions["probability"]
            by_label = {labels[0]: 1 - event, labels[1]: event}
        else:
            by_label = {label: predictions[f"probability_{label}"] for label in labels}
        return np.column_stack([by_label[label] for label in self.labels_])

    def _likelihood_weights(self) -> Floats:
        return np.asarray(np.maximum(self.class_weight_ / self.class_weight_.max(), _LEAST_WEIGHT))

    def _class_weights(self, codes: NDArray[np.intp], weight: Floats | None) -> Floats:
        if self.class_weight == "balanced":
            totals = np.bincount(codes, weight)
            weights = totals.mean() / totals
        else:
            try:
                y = self.classes_[codes]
                weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            except (TypeError, ValueError) as error:
                raise SmallpoolError(f"Bad class_weight: {error}") from None
        if not np.all(np.isfinite(weights) & (weights > 0)):
            raise SmallpoolError("Each class weight must be a number above 0.")
        return np.asarray(weights)


def _as_labels(classes: NDArray[Any]) -> list[str]:
    """
    The classes' own words, which tell a prior or a schema what the event is. But a table's reader
    takes 'NA' for a blank and 'a' for 'A', so classes like these are numbered.
    """
    texts = [text_of(own) for own in classes.tolist()]
    keys = set(map(category_key, texts)) - UNKNOWN_OUTCOMES
    is_plain = len(keys) == len(texts) and "|" not in "".join(texts)
    return texts if is_plain else [f"class {k}" for k in range(len(texts))]
