"""Who is worth an offer: expected gain = probability x success x value - cost."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smallpool_client.files.conforming.matching import find_column
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.numbers import read_numbers
from smallpool_client.files.reading.origin import quote_all
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError

GAIN, RANK = "expected_gain", "gain_rank"
_PER_CLASS = "probability_"


@dataclass(frozen=True)
class Offer:
    """
    `value` is what a customer is worth: one number, or the name of a column. `success` is the
    share of the time that the offer works. With several classes, `outcome` is the one at stake.
    For a forecast, `value` is per unit, and the forecast takes the probability's place.
    """

    value: float | str
    cost: float = 0.0
    success: float = 1.0
    outcome: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.value, str) and not 0 < self.value < math.inf:
            raise SmallpoolError("A customer's value must be a number above 0, or a column's name.")
        if not 0 <= self.cost < math.inf:
            raise SmallpoolError("The cost of an offer must be a number, 0 or more.")
        if not 0 < self.success <= 1:
            raise SmallpoolError("An offer's success must be above 0 and at most 1 (100%).")

    def values(self, table: pd.DataFrame) -> FloatsWithBlanks:
        if isinstance(self.value, str):
            return read_numbers(Cells(table, find_column(table, self.value, "value")))
        return np.full(len(table), float(self.value))

    def gains(self, predictions: pd.DataFrame, table: pd.DataFrame) -> FloatsWithBlanks:
        """`predictions` are for `table`, row by row. A blank value gives a blank gain."""
        if not predictions.index.equals(table.index):
            raise SmallpoolError("The predictions are not for these rows. Give the table scored.")
        at_stake = predictions[stake_column(predictions, self.outcome)].to_numpy(float)
        gains: FloatsWithBlanks = at_stake * self.success * self.values(table) - self.cost
        return gains

    def added_to(self, predictions: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """In the same order, with the gain and its rank. Rank 1 gains most, and blanks are last."""
        gains = self.gains(predictions, table)
        return predictions.assign(**{GAIN: gains, RANK: np.argsort(largest_first(gains)) + 1})

    def summary(self, gains: FloatsWithBlanks) -> str:
        worthwhile, blank = gains[gains > 0], int(np.isnan(gains).sum())
        rate = 100 * self.success
        works = "always works" if self.success == 1 else f"works {rate:g}% of the time"
        return (
            f"An offer pays for {len(worthwhile):,} of {len(gains):,} customers, with an expected "
            f"gain of {worthwhile.sum():,.2f} in all, if it {works}."
            + (f" The value is blank for {blank:,}, ranked last." if blank else "")
        )


def rank_by_gain(
    predictions: pd.DataFrame,
    table: pd.DataFrame | None = None,
    *,
    value: float | str,
    cost: float = 0.0,
    success: float = 1.0,
    outcome: str | None = None,
) -> pd.DataFrame:
    """
    `predictions` with `expected_gain` and `gain_rank`, best first. If `value` names a column, give
    the `table` that was scored. `Offer` describes the options.
    """
    offer = Offer(value, cost, success, None if outcome is None else str(outcome))
    return offer.added_to(predictions, predictions if table is None else table).sort_values(RANK)


def stake_column(predictions: pd.DataFrame, outcome: str | None) -> str:
    """The column that holds the probability at stake, or the forecast."""
    names = [str(name) for name in predictions.columns]
    if "prediction" not in names:
        raise SmallpoolError("These are not predictions. Give the table that `predict` returned.")
    results = names[names.index("prediction") :]
    labels = [name.removeprefix(_PER_CLASS) for name in results if name.startswith(_PER_CLASS)]
    check_outcome(tuple(labels), outcome)
    if labels:
        return f"{_PER_CLASS}{outcome}"
    return "probability" if "probability" in results else "prediction"


def check_outcome(classes: tuple[str, ...], outcome: str | None) -> None:
    """`classes` is empty unless the task is multiclass."""
    if classes and outcome not in classes:
        raise SmallpoolError(
            f"Say which outcome the offer is about, with --outcome: {quote_all(classes)}."
        )
    if outcome is not None and not classes:
        raise SmallpoolError("--outcome is only for a target with three or more classes. Drop it.")


def largest_first(numbers: FloatsWithBlanks) -> np.typing.NDArray[np.intp]:
    """Ties keep their order, and blanks are last."""
    return np.argsort(-numbers, kind="stable")
