"""Which rows each fold tests, and which it learns from."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.base import Family
from smallpool_shared.families.outputs import Mean, outputs_of
from smallpool_shared.families.registry import family_for
from smallpool_shared.folds import scramble
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.schema.words import category_key

MOST_FOLDS = 20
_SALT = 1 << 41  # apart from the folds that training makes for itself
_NEVER_TESTED = -1


class Splits(NamedTuple):
    """Each business's labelled rows and their folds. `time` names the column that orders them."""

    folds: int
    time: str | None
    rows: dict[str, Rows]
    fold: dict[str, Integers]

    def tested(self, fold: int) -> dict[str, Rows]:
        return {name: rows.take(self.fold[name] == fold) for name, rows in self.rows.items()}

    def known(self, fold: int) -> dict[str, Rows]:
        is_known = np.less if self.time else np.not_equal
        return {
            name: rows.take(is_known(self.fold[name], fold)) for name, rows in self.rows.items()
        }


class Plan(NamedTuple):
    """`time` and `shuffle` are as in `SmallMLModel.evaluate`."""

    folds: int
    time: str | None
    shuffle: bool

    def check(self) -> None:
        if not isinstance(self.folds, int) or not 2 <= self.folds <= MOST_FOLDS:
            raise SmallpoolError(f"Use 2 to {MOST_FOLDS} folds, not {self.folds}.")
        if self.time is not None and self.shuffle:
            raise SmallpoolError(
                "Folds follow --time or are shuffled. Drop one of the two options."
            )

    def split(
        self, schema: Schema, businesses: Mapping[str, Rows], seed: int, identified: bool
    ) -> Splits:
        """`identified` says that the rows' keys come from an identifier column."""
        rows = {name: own.labelled() for name, own in businesses.items()}
        for column in self._clocks(schema):
            name = schema.columns[column].name
            stamps = np.concatenate([own.values[:, column] for own in rows.values()])
            if (starts := _starts(stamps[~np.isnan(stamps)], self.folds)) is not None:
                fold = {key: _by_time(own.values[:, column], starts) for key, own in rows.items()}
                return Splits(self.folds, name, rows, fold)
            if self.time is not None:
                raise SmallpoolError(
                    f"'{name}' has too few distinct values for {self.folds} folds in time. Use "
                    "fewer folds, or drop --time."
                )
        family = family_for(schema.target)
        # Each business starts at another fold, so that remainders and rare classes are shared out.
        fold = {
            name: (_places(own, seed, family, identified) + k) % self.folds
            for k, (name, own) in enumerate(rows.items())
        }
        return Splits(self.folds, None, rows, fold)

    def notes(self, schema: Schema, splits: Splits) -> list[str]:
        """Only the user knows whether a number that counts time is a clock or a season."""
        if splits.time or self.shuffle or not _is_forecast(schema):
            return []
        return [
            f"The folds are random. If '{column.name}' orders the rows in time, that flatters "
            "a forecast: use --time to test on later rows."
            for column in schema.columns
            if column.type == "date" or column.counts_time
        ][:1]

    def _clocks(self, schema: Schema) -> list[int]:
        if self.time is None:
            return [] if self.shuffle else forecast_dates(schema)
        usable = {k: c for k, c in enumerate(schema.columns) if c.type in ("date", "number")}
        for index, column in usable.items():
            if category_key(self.time) in map(category_key, (column.name, *column.aliases)):
                return [index]
        raise SmallpoolError(
            f"'{self.time}' is not a date or number that the model learns from. For --time, choose "
            f"one of: {', '.join(column.name for column in usable.values()) or 'none here'}."
        )


def forecast_dates(schema: Schema) -> list[int]:
    """
    A number with a date is taken to be a forecast. Random folds would flatter the network there,
    since it would know what the other businesses sold on the very day.
    """
    dates = [k for k, column in enumerate(schema.columns) if column.type == "date"]
    return dates if _is_forecast(schema) else []


def _is_forecast(schema: Schema) -> bool:
    return isinstance(outputs_of(schema.target), Mean)


def _starts(stamps: Floats, folds: int) -> Floats | None:
    """Where each fold begins: the later half of the distinct times, in equal runs."""
    distinct = np.unique(stamps)
    if len(distinct) < 2 * folds:
        return None
    return np.array([run[0] for run in np.array_split(distinct[len(distinct) // 2 :], folds)])


def _by_time(stamps: Floats, starts: Floats) -> Integers:
    return np.where(np.isnan(stamps), _NEVER_TESTED, np.searchsorted(starts, stamps, "right") - 1)


def _places(rows: Rows, seed: int, family: Family, identified: bool) -> Integers:
    """
    Each row's place in a shuffled pack, stratum by stratum. A customer's rows share a place, and
    so do copies of a row, unless there are so few distinct rows that these are different customers.
    """
    keys = rows.keys
    if not identified and 2 * len(np.unique(keys)) <= len(keys):
        keys = np.add(scramble(keys), np.arange(len(keys), dtype=np.uint64))
    distinct, first, group = np.unique(keys, return_index=True, return_inverse=True)
    order = np.lexsort((scramble(distinct, seed + _SALT), family.strata(rows.y[first])))
    return np.argsort(order)[group]
