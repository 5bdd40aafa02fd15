"""CatBoost on the harmonised rows: fitting, SHAP values, and export to plain arrays."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smallpool.priors.harmonise import Harmonised
from smallpool.priors.objectives import objective_for
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import MissingExtra, SmallpoolError
from smallpool_shared.model.base_trees import MAX_TREES, BaseTrees
from smallpool_shared.model.encoder import MAX_FEATURES
from smallpool_shared.trees.cuts import Cut, Cuts
from smallpool_shared.trees.forest import MAX_DEPTH

try:
    from catboost import CatBoost, CatBoostError, Pool
except ImportError as error:
    raise MissingExtra("Building a prior", "prior", error) from None

Model = Any  # a fitted CatBoost, which has no type stubs
Which = NDArray[np.bool_] | NDArray[np.intp]

LEARNING_RATE = 0.03
# Table 4.2 of the SmallML paper, less its 20 rows a leaf: oblivious trees have no such limit.
_SETTINGS = {
    "depth": MAX_DEPTH,
    "l2_leaf_reg": 3.0,
    "bootstrap_type": "Bernoulli",
    "subsample": 0.8,
    "rsm": 0.8,
    "border_count": 64,
    "logging_level": "Silent",
    "allow_writing_files": False,
}
_PATIENCE = 50
_THREADS = min(2, os.cpu_count() or 1)
_FEWEST_BLANKS = 20  # to learn what a blank means; fewer are filled with the median
_BELOW_ALL = -1e38  # CatBoost's border between blanks and numbers lies under this


class Booster:
    """
    CatBoost sees one input for each number and one for each category, and each source's own base
    rate as an offset, so that the trees learn only what moves a customer away from it.
    """

    def __init__(self, data: Harmonised, seed: int) -> None:
        self._data, self._seed = data, seed
        sizes = [len(column.mean) for column in data.columns]
        if sum(sizes) > MAX_FEATURES:
            raise SmallpoolError(
                f"The tables have {sum(sizes):,} numbers and categories between them, and the "
                f"limit is {MAX_FEATURES:,}. Drop columns with many categories in a mapping."
            )
        self.column = np.repeat(np.arange(len(sizes)), sizes)
        self.code = np.concatenate(
            [np.arange(len(c.categories)) if c.categories else [-1] for c in data.columns]
        )
        self._x = np.empty((len(data.y), sum(sizes)), dtype=np.float32, order="F")
        self._fill = np.full(sum(sizes), np.nan)
        for k, (column, code) in enumerate(zip(self.column, self.code, strict=True)):
            values, is_blank = data.values[:, column], np.isnan(data.values[:, column])
            x = values if code < 0 else 1.0 * (values == code)
            if is_blank.sum() < _FEWEST_BLANKS:
                self._fill[k] = np.median(x[~is_blank])
            self._x[:, k] = np.where(is_blank, self._fill[k], x)

    def offsets(self, fitted: Which) -> Floats:
        """(n,): the mean outcome of each row's source among the `fitted` rows, as a score."""
        source, y = self._data.source[fitted], self._data.y[fitted]
        count, total = (
            np.bincount(source, w, len(self._data.names)).astype(float) for w in (None, y)
        )
        return objective_for(self._data.target).level(total, count)[self._data.source]

    def fit(
        self,
        rows: Which,
        report: Callable[[int], None],
        *,
        stop_on: Which | None = None,
        trees: int = MAX_TREES,
        rate: float = LEARNING_RATE,
    ) -> Model:
        """`report` is told the number of trees so far."""
        x, y, offsets = self._x, self._data.y, self.offsets(rows)
        model = CatBoost(
            _SETTINGS
            | {
                "loss_function": objective_for(self._data.target).loss,
                "iterations": trees,
                "learning_rate": rate,
                "random_seed": self._seed,
                "thread_count": _THREADS,
            }
        )
        pools = [
            None if part is None else Pool(x[part], y[part], baseline=offsets[part])
            for part in (rows, stop_on)
        ]
        try:
            model.fit(
                pools[0],
                eval_set=pools[1],
                early_stopping_rounds=None if stop_on is None else _PATIENCE,
                callbacks=[_Counter(report)],
            )
        except CatBoostError as error:
            raise SmallpoolError(
                "No trees can be grown on the public rows. Check that the target and some columns "
                f"vary in more than a few rows. CatBoost says: {str(error).rpartition(': ')[2]}"
            ) from None
        return model

    def scores(self, model: Model, rows: Which) -> Floats:
        """CatBoost's own, without the offsets."""
        scores: Floats = model.predict(self._x[rows], "RawFormulaVal", thread_count=_THREADS)
        return scores

    def shap_values(self, model: Model, rows: Which) -> Floats:
        """(rows, columns): a category's inputs are added up."""
        pool = Pool(self._x[rows])
        by_input = model.get_feature_importance(pool, type="ShapValues", thread_count=_THREADS)
        values: Floats = by_input[:, :-1] @ np.equal.outer(self.column, np.unique(self.column))
        return values

    def export(self, model: Model) -> BaseTrees:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "trees.json"
            model.save_model(str(path), format="json")
            trees = json.loads(path.read_text("utf-8"))["oblivious_trees"]
        cuts: dict[Cut, int] = {}
        questions = np.zeros((len(trees), MAX_DEPTH), dtype=np.int64)
        for tree, asked in zip(trees, questions, strict=True):
            for level, split in enumerate(tree["splits"] or ()):
                cut = self._cut(split["float_feature_index"], split["border"])
                asked[level] = cuts.setdefault(cut, len(cuts))
        return BaseTrees(
            cuts=Cuts.of(cuts or [Cut.is_blank(0)]),
            questions=questions,
            values=_at_full_depth(trees, "leaf_values")[:, :, None],
            cover=_at_full_depth(trees, "leaf_weights"),
        )

    def _cut(self, k: int, border: float) -> Cut:
        """Whether CatBoost's input k lies above the border."""
        column, blank = self.column[k], bool(self._fill[k] > border)
        if border < _BELOW_ALL:
            return Cut(column, -np.inf)
        if self.code[k] >= 0:
            return Cut.equals(column, self.code[k], blank)
        return Cut(column, border, blank=blank)


class _Counter:
    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report

    def after_iteration(self, info: Any) -> bool:
        self._report(info.iteration)
        return True


def _at_full_depth(trees: list[dict[str, Any]], field: str) -> Floats:
    """A shallow tree repeats its leaves, so that its remaining questions change nothing."""
    return np.array([np.resize(tree[field], 2**MAX_DEPTH) for tree in trees], dtype=float)
