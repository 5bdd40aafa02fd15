"""What public data says before the network has seen a row. It holds no rows itself."""

from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from smallpool_shared.families.registry import family_type
from smallpool_shared.model.base_trees import BaseTrees
from smallpool_shared.schema.outcomes import Purpose
from smallpool_shared.schema.schema import MAX_CATEGORIES, MAX_COLUMNS, Target, state_opposite
from smallpool_shared.wire.records import Record
from smallpool_shared.wording import printable

MAX_SOURCES = 50
MAX_INFLATION = 1_000_000
_LARGEST_EFFECT = 1e3

# A prior may be a stranger's, and its names are shown on terminals.
Text = Annotated[str, AfterValidator(printable)]


class Scaling(Record):
    """A number's mean and standard deviation in one source."""

    source: str
    mean: float = Field(ge=-1e150, le=1e150)
    sd: float = Field(gt=1e-150, le=1e150)


class PriorColumn(Record):
    """
    A number has one effect, per standard deviation; a category or a yes/no has one per category.
    Effects are in log-odds of the event, or in standard deviations of the target. `importance` is
    the mean absolute SHAP value.
    """

    name: Text = Field(min_length=1)
    aliases: tuple[str, ...] = Field((), max_length=200)
    categories: tuple[Text, ...] = Field((), max_length=MAX_CATEGORIES)
    scalings: tuple[Scaling, ...] = Field((), max_length=MAX_SOURCES)
    in_every_source: bool = True
    mean: tuple[Annotated[float, Field(ge=-_LARGEST_EFFECT, le=_LARGEST_EFFECT)], ...]
    variance: tuple[Annotated[float, Field(ge=0, le=_LARGEST_EFFECT**2)], ...]
    importance: float = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.categories) or 1
        if (len(self.mean), len(self.variance)) != (count, count):
            raise ValueError(f"'{self.name}' needs {count} in each of mean and variance")
        return self


class Source(Record):
    name: Text
    rows: int
    credit: Text = ""
    held_out: dict[str, float] = Field(default_factory=dict)


class Prior(Record):
    """
    `base` reads `columns`: numbers in standard deviations from their source's mean, categories by
    their index. `held_out` scores it on rows that neither fitted nor stopped it, and `has_signal`
    says that it beat chance there. Variances are multiplied by 1 + `inflation` when they are used.
    """

    kind: ClassVar[str] = "prior"
    upgrades = (state_opposite,)

    purpose: Purpose = "other"
    target: Target
    inflation: float = Field(1.0, ge=0, le=MAX_INFLATION)
    has_signal: bool = True
    held_out: dict[str, float] = Field(default_factory=dict)
    sources: tuple[Source, ...] = Field((), max_length=MAX_SOURCES)
    columns: tuple[PriorColumn, ...] = Field(min_length=1, max_length=MAX_COLUMNS)
    base: BaseTrees | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not family_type(self.target.task).takes_prior:
            raise ValueError("a prior is for a binary or a regression target")
        if self.base is not None and self.base.cuts.column.max() >= len(self.columns):
            raise ValueError("the base model reads a column that the prior lacks")
        return self
