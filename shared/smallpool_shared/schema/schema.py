"""Columns, types, category lists, plausible ranges, aliases and the target."""

from collections import Counter
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.families.registry import FAMILIES, family_for, family_type
from smallpool_shared.families.values import Observations
from smallpool_shared.schema.outcomes import Purpose, guess_opposite, is_event
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.words import TRUTH, category_key, names_ageing, names_rows, names_time
from smallpool_shared.wire.records import Fields, Record

MAX_COLUMNS = 600
MAX_CATEGORIES = 200
MAX_CLASSES = 30
DEFAULT_HORIZON, MAX_HORIZON = 90, 3650

Task = str  # a key of `families.registry.FAMILIES`
ColumnType = Literal["number", "category", "boolean", "date"]


class Column(Record):
    """
    One input. `low` and `high` bound a number, or a date in days since 1970-01-01. A number that
    `counts_time`, such as a week's, will lie past its old values in the rows to predict. One that
    `ages` moves with the length of the order log that it is made from, which is no drift.
    """

    name: str = Field(min_length=1)
    type: ColumnType
    low: float = 0.0
    high: float = 1.0
    categories: tuple[str, ...] = Field((), max_length=MAX_CATEGORIES)
    aliases: tuple[str, ...] = ()
    unit: str = ""
    counts_time: bool = False
    ages: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_range(self.name, self.low, self.high)
        if self.counts_time and self.type != "number":
            raise ValueError(f"'{self.name}': counts_time is for the type 'number' only")
        if (self.type == "category") != bool(self.categories):
            raise ValueError(f"'{self.name}': list categories for the type 'category' only")
        _check_distinct(f"the categories of '{self.name}'", self.categories)
        return self

    @property
    def has_range(self) -> bool:
        return self.type in ("number", "date")

    @property
    def is_time(self) -> bool:
        return self.type == "date" or self.counts_time


class Target(Record):
    """
    The outcome. A binary target's `labels` are (no event, event); a number has a range. `exposure`
    names the column that its mean is proportional to, such as the days on sale. A yes under
    'retained' denies the event of churn, so that target is the `opposite_of` churn.
    """

    name: str = Field(min_length=1)
    task: Task
    labels: tuple[str, ...] = Field((), max_length=MAX_CLASSES)
    low: float = 0.0
    high: float = 1.0
    aliases: tuple[str, ...] = ()
    unit: str = ""
    exposure: str = ""
    opposite_of: tuple[Purpose, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_range(self.name, self.low, self.high)
        _check_distinct("the target's labels", self.labels)
        family = family_type(self.task)
        if len(self.labels) not in family.label_counts:
            raise ValueError(f"a {self.task} target cannot have {len(self.labels)} labels")
        if self.exposure and not family.takes_exposure:
            able = " or ".join(task for task in FAMILIES if family_type(task).takes_exposure)
            raise ValueError(f"a {self.task} target cannot have an exposure. Use the task {able}")
        _check_range(self.name, *family_for(self).bounds)
        if any("|" in label for label in self.labels):
            raise ValueError("a label cannot hold '|', which separates the labels of a set")
        return self

    @property
    def has_range(self) -> bool:
        return family_type(self.task).is_numeric()

    def means_event(self, label: str, purpose: Purpose) -> bool | None:
        """Whether the label stands for the purpose's event, such as leaving. None if unclear."""
        meaning = is_event(label, purpose)
        is_turned = purpose in self.opposite_of and category_key(label) in TRUTH
        return None if meaning is None else meaning != is_turned


def state_opposite(fields: Fields) -> Fields:
    """In format 1 of a schema or a prior, the target's name said what a yes means."""
    match fields:
        case {"target": {"name": str(name), "labels": [_, _] as labels}}:
            opposite_of = guess_opposite(name, map(str, labels))
            return fields | {"target": {"opposite_of": opposite_of, **fields["target"]}}
    return fields


def _state_what_names_said(fields: Fields) -> Fields:
    """In format 1, names said which numbers count time or age, and which identifiers count rows."""

    def stated(column: Any) -> Any:
        if not isinstance(column, dict) or column.get("type") != "number":
            return column
        name, aliases = str(column.get("name")), column.get("aliases")
        others = map(str, aliases) if isinstance(aliases, list | tuple) else ()
        return {"counts_time": names_time(name), "ages": names_ageing(name, *others)} | column

    named = fields.get("identifiers")
    positions = [name for name in named if names_rows(str(name))] if isinstance(named, list) else []
    fields = state_opposite(fields)
    return {"row_numbers": positions} | fields | {"columns": list(map(stated, fields["columns"]))}


class Schema(Record):
    """
    `identifiers` name columns that are copied to predictions and never learned from. The first
    that a table has names its customers, unless it is among the `row_numbers`. In a member's order
    log, `horizon` days without an order mean churned.
    """

    kind: ClassVar[str] = "schema"
    upgrades = (_state_what_names_said,)

    purpose: Purpose = "other"
    target: Target
    columns: tuple[Column, ...] = Field(max_length=MAX_COLUMNS)
    identifiers: tuple[str, ...] = ()
    row_numbers: tuple[str, ...] = ()
    horizon: int = Field(DEFAULT_HORIZON, ge=1, le=MAX_HORIZON)

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = (self.target.name, *(column.name for column in self.columns), *self.identifiers)
        _check_distinct("the column names", names)
        if not set(self.row_numbers) <= set(self.identifiers):
            raise ValueError("list each of the row_numbers among the identifiers too")
        numbers = [c.name for c in self.columns if c.type == "number" and c.low >= 0]
        if (exposure := self.target.exposure) and exposure not in numbers:
            raise ValueError(f"the exposure '{exposure}' must be a number column, from 0 or above")
        return self

    @property
    def exposure_column(self) -> int | None:
        """It multiplies the mean, and gives no feature."""
        names = [column.name for column in self.columns]
        return names.index(self.target.exposure) if self.target.exposure else None

    def exposure(self, values: FloatsWithBlanks) -> FloatsWithBlanks | None:
        """(n,), from values (n, columns)."""
        return None if (column := self.exposure_column) is None else values[:, column]

    def observations(self, rows: Rows) -> Observations:
        return Observations(rows.y, self.exposure(rows.values), rows.weight)

    def parts(self) -> tuple[Target | Column, ...]:
        return (self.target, *self.columns)


def _check_range(name: str, low: float, high: float) -> None:
    if not 0 < high - low < 1e300:
        raise ValueError(f"'{name}': low must be below high")


def _check_distinct(what: str, names: tuple[str, ...]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"'{repeated[0]}' appears twice among {what}")
