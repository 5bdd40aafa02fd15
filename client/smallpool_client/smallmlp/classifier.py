"""SmallMLP for labels, with conformal sets."""

from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from smallpool_client.smallmlp.conformal import Calibration, check_alpha, warn_of_infinite
from smallpool_client.smallmlp.estimator import ClassWeight, SmallMLP, check_method
from smallpool_client.smallmlp.network import Activation
from smallpool_client.smallmlp.objective import Objective
from smallpool_client.smallmlp.recipe import BiasInit, WidthMode
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.softmax import Softmax, softmax

Method = Literal["per_class", "kernel", "split"]


class SmallMLPClassifier(ClassifierMixin, SmallMLP):  # type: ignore[misc]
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
        class_weight: ClassWeight = None,
        random_state: int | np.random.RandomState | None = 42,
        verbose: bool = False,
        width_mode: WidthMode = "formula",
        alpha: float = 3.0,
        beta: float = 0.7,
        bias_init: BiasInit = "kaiming",
        n_members: int = 5,
        dropout: float | None = None,
        averaging: float = 0.8,
    ) -> None:
        self.activation = activation
        self.lr = lr
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.val_frac = val_frac
        self.class_weight = class_weight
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
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(classes) < 2:
            raise SmallpoolError("y holds only one class. A classifier needs at least two.")
        offset = np.zeros((len(x), len(classes)))
        weight = self._class_weights(classes, counts)[codes]
        likelihood = Softmax(tuple(map(str, classes)))
        objective = Objective(likelihood, codes.astype(float), offset, weight / weight.mean())
        self._train(x, objective, strata=codes)
        self.classes_: NDArray[Any] = classes
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._probabilities(self._rows(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def fit_conformal(
        self,
        X_cal: ArrayLike,
        y_cal: ArrayLike,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        alpha: float = 0.1,
        *,
        method: Method = "per_class",
    ) -> Self:
        """Calibrate sets on rows that `fit` did not see. Validation rows are added to them.

        "per_class" covers each class separately, "kernel" weights calibration rows by their
        nearness in the embedding, and "split" has one threshold, which can neglect a rare class.
        """
        check_alpha(alpha)
        check_method(method, get_args(Method))
        x, y = self._calibration_rows(X_cal, y_cal, X_val, y_val)
        if unknown := set(y.tolist()) - set(self.classes_.tolist()):
            raise SmallpoolError(
                f"The calibration rows have the label {min(unknown, key=str)!r}, which fit never "
                "saw. Split the rows so that the training rows hold every label."
            )
        truth = y[:, None] == self.classes_
        scores = 1 - self._probabilities(x)[truth]
        if method == "per_class":
            self.calibrations_ = [Calibration.fit(scores[rows], x[rows]) for rows in truth.T]
        else:
            chart = self.chart_ if method == "kernel" else None
            self.calibrations_ = [Calibration.fit(scores, x, chart)]
        self.conformal_alpha_ = alpha
        return self

    def predict_set(self, X: ArrayLike, alpha: float | None = None) -> list[set[Any]]:
        """Sets of labels that hold a fresh row's label with probability 1 - alpha or more.

        A set is never empty: a row that no label passes for gets its likeliest one.
        """
        probabilities, passes = self._passes(X, alpha)
        empty = ~passes.any(axis=1)
        passes[empty, probabilities[empty].argmax(axis=1)] = True
        return [set(self.classes_[row].tolist()) for row in passes]

    predict_set_labels = predict_set

    def predict_borderline(self, X: ArrayLike, alpha: float | None = None) -> NDArray[np.bool_]:
        """Whether a row's set would have been empty, but for its likeliest label."""
        return np.asarray(~self._passes(X, alpha)[1].any(axis=1))

    def _passes(self, X: ArrayLike, alpha: float | None) -> tuple[Floats, NDArray[np.bool_]]:
        """Probabilities, and whether each label's score is at most its threshold: both (n, K)."""
        x, alpha = self._rows(X), self._level(alpha)
        probabilities = self._probabilities(x)
        thresholds = np.column_stack([one.thresholds(x, alpha) for one in self.calibrations_])
        infinite = np.isinf(thresholds)
        if infinite.any() and len(self.calibrations_) > 1:
            labels = self.classes_[infinite[0]].tolist()
            warn_of_infinite(f"of each of {labels}", "every set holds those labels", alpha)
        elif count := infinite.sum():
            warn_of_infinite(f"like {count} of these rows", "their sets hold every label", alpha)
        return probabilities, 1 - probabilities <= thresholds

    def _class_weights(self, classes: NDArray[Any], counts: Integers) -> Floats:
        given = self._parameters().class_weight
        if isinstance(given, dict):
            if unknown := given.keys() - set(classes.tolist()):
                raise SmallpoolError(f"class_weight names {unknown}, which y does not hold.")
            return np.array([given.get(label, 1.0) for label in classes.tolist()])
        uneven = given == "balanced" and counts.max() > 2 * counts.min()
        return 1 / np.sqrt(counts) if uneven else np.ones(len(counts))

    def _probabilities(self, x: Floats) -> Floats:
        probabilities: Floats = softmax(self.network_.predict(x)).mean(axis=0)
        return probabilities
