"""Options that every command which trains a network shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from smallpool.simulation.transports import TRANSPORTS
from smallpool_shared.families.registry import FAMILIES

Data = Annotated[Path, Argument(help="A table with every business's rows: CSV, xlsx or Parquet.")]
Target = Annotated[str, Option(help="The column to predict.")]
Business = Annotated[str, Option(help="The column that names each row's business.")]
if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[*FAMILIES]
Task = Annotated[
    TaskName | None,
    Option(help="The kind of outcome. By default it is read from the target's values."),
]
Exposure = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="What a count or an amount is proportional to, such as the days on sale.",
    ),
]
Model = Annotated[
    Literal["auto", "linear"],
    Option(help="auto adds curves, interactions and SmallMLP to the linear hierarchy."),
]
Inference = Annotated[
    Literal["ep", "mcmc"],
    Option(help="mcmc is a slow reference for the linear model, and sees all rows."),
]
PriorSource = Annotated[
    str | None, Option(metavar="FILE|churn", help="A file from `prior build`, or the built-in one.")
]
Alpha = Annotated[float, Option(help="The share of outcomes that a set or interval may miss.")]
Calibration = Annotated[
    Literal["auto", "split", "cross", "local", "conservative"],
    Option(help="Where the scores that size sets and intervals come from."),
]
PerClass = Annotated[
    bool, Option("--per-class/--marginal", help="Cover each class, or only all rows together.")
]
SchemaFile = Annotated[
    str | None,
    Option(metavar="FILE", help="A schema file or template. By default one is drafted."),
]
Transport = Annotated[
    str, Option(metavar="|".join(TRANSPORTS), help="How answers travel. All give the same result.")
]
Seed = Annotated[
    int, Option(help="Picks folds, splits and the rehearsed noise, so results repeat.")
]
