"""Columns, types, category lists, plausible ranges, aliases and the target."""

from collections import Counter
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from smallpool_shared.wire.records import Record

MAX_COLUMNS = 600
MAX_CATEGORIES = 200
MAX_CLASSES = 30
DEFAULT_HORIZON, MAX_HORIZON = 90, 3650

Task = Literal["binary", "multiclass", "regression"]
Purpose = Literal["churn", "default", "fraud", "demand", "other"]
ColumnType = Literal["number", "category", "boolean", "date"]


class Column(Record):
    """One input. `low` and `high` bound a number, or a date in days since 1970-01-01."""

    name: str = Field(min_length=1)
    type: ColumnType
    low: float = 0.0
    high: float = 1.0
    categories: tuple[str, ...] = Field((), max_length=MAX_CATEGORIES)
    aliases: tuple[str, ...] = ()
    unit: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_range(self.name, self.low, self.high)
        if (self.type == "category") != bool(self.categories):
            raise ValueError(f"'{self.name}': list categories for the type 'category' only")
        _check_distinct(f"the categories of '{self.name}'", self.categories)
        return self


class Target(Record):
    """The outcome. A binary target's `labels` are (no event, event); a number has a range."""

    name: str = Field(min_length=1)
    task: Task
    labels: tuple[str, ...] = Field((), max_length=MAX_CLASSES)
    low: float = 0.0
    high: float = 1.0
    aliases: tuple[str, ...] = ()
    unit: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_range(self.name, self.low, self.high)
        _check_distinct("the target's labels", self.labels)
        count = len(self.labels)
        if not {"binary": count == 2, "multiclass": count >= 2, "regression": not count}[self.task]:
            raise ValueError(f"a {self.task} target cannot have {count} labels")
        if any("|" in label for label in self.labels):
            raise ValueError("a label cannot hold '|', which separates the labels of a set")
        return self


class Schema(Record):
    """
    `identifiers` name columns that are copied to predictions and never learned from. In a member's
    order log, `horizon` days without an order mean churned.
    """

    kind: ClassVar[str] = "schema"

    purpose: Purpose = "other"
    target: Target
    columns: tuple[Column, ...] = Field(max_length=MAX_COLUMNS)
    identifiers: tuple[str, ...] = ()
    horizon: int = Field(DEFAULT_HORIZON, ge=1, le=MAX_HORIZON)

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = (self.target.name, *(column.name for column in self.columns), *self.identifiers)
        _check_distinct("the column names", names)
        return self

    def parts(self) -> tuple[Target | Column, ...]:
        return (self.target, *self.columns)


def _check_range(name: str, low: float, high: float) -> None:
    if not 0 < high - low < 1e300:
        raise ValueError(f"'{name}': low must be below high")


def _check_distinct(what: str, names: tuple[str, ...]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"'{repeated[0]}' appears twice among {what}")
