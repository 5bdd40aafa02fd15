"""`smallpool coordinator init` and `configure`."""

from contextlib import closing
from typing import Annotated, Any, Literal

import typer
from typer import Option

from smallpool.cli import privacy_options as privacy
from smallpool.cli import training_options as training
from smallpool.cli.service_options import Home, given, open_network

_SCHEMA = Option(metavar="FILE", help="The network's schema: a file, or a template such as churn.")
_ADDRESS = Option(metavar="HOST:PORT", help="Where members reach this coordinator.")
_NEEDS_CONSENT = (
    "Without noise, the totals can show you single customers' outcomes. So a member takes part "
    "only if it too gives --no-epsilon, to `smallpool client join` or `configure`."
)

Model = Annotated[
    Literal["auto", "linear"] | None,
    Option(help="auto (at first) adds curves, interactions and SmallMLP to the linear hierarchy."),
]
Alpha = Annotated[
    float | None, Option(help="The share of outcomes that a set or interval may miss (0.1).")
]
Calibration = Annotated[
    Literal["auto", "split", "cross", "local", "conservative"] | None,
    Option(help="Where the scores that size sets and intervals come from (auto)."),
]
PerClass = Annotated[
    bool | None,
    Option("--per-class/--marginal", help="Cover each class (at first), or all rows together."),
]
Seed = Annotated[int | None, Option(help="Picks folds and splits, never keys, masks or noise (0).")]
Quorum = Annotated[
    int | None, Option(help="The fewest members in a model. 0 (at first) is half, and at least 3.")
]
Wait = Annotated[float | None, Option(help="Seconds to wait for a member that is offline (30).")]
Deadline = Annotated[float | None, Option(help="Seconds that a member gets for one round (180).")]
Retrain = Annotated[
    bool | None,
    Option("--retrain/--no-retrain", help="Retrain unasked, once there is a model (on at first)."),
]
RetrainDays = Annotated[
    float | None,
    Option(help="Retrain at this age (30; under a yearly epsilon, at least 183). 0 is never."),
]
PauseHours = Annotated[float | None, Option(help="The least time before an unasked run (1).")]
WindowDays = Annotated[
    int | None, Option(help="Learn only from rows of the last so many days. 0 (at first) is all.")
]
WindowColumn = Annotated[
    str | None,
    Option(help="The date column that gives a row's age. Otherwise, the day it was first read."),
]


def init(
    schema: Annotated[str, _SCHEMA],
    address: Annotated[str, _ADDRESS],
    home: Home = None,
    prior: training.PriorSource = None,
    model: Model = None,
    alpha: Alpha = None,
    calibration: Calibration = None,
    per_class: PerClass = None,
    yearly_epsilon: privacy.YearlyEpsilon = None,
    epsilon: privacy.Epsilon = None,
    no_epsilon: privacy.NoEpsilon = False,
    seed: Seed = None,
    quorum: Quorum = None,
    wait: Wait = None,
    deadline: Deadline = None,
    retrain: Retrain = None,
    retrain_days: RetrainDays = None,
    pause_hours: PauseHours = None,
    window_days: WindowDays = None,
    window_column: WindowColumn = None,
) -> None:
    """Start a network. Make its certificate authority, and store its schema and settings."""
    options = _settings_among(locals())
    from smallpool.priors.loading import load_prior
    from smallpool_client.files.drafting.schema_file import read_schema
    from smallpool_server.operator.network import Network
    from smallpool_shared.host.folders import home_folder

    folder, transfer = home_folder(home, "coordinator"), load_prior(prior) if prior else None
    with closing(Network.create(folder, read_schema(schema), address, transfer, options)) as made:
        guarantee = made.config().settings.guarantee
    typer.echo(
        f"Made a network in {folder}. Next, leave `smallpool coordinator serve` running, and "
        "`smallpool coordinator invite NAME` each business."
    )
    if guarantee is None:
        typer.echo(_NEEDS_CONSENT)
    else:
        pays_for = "three trainings a year" if guarantee.is_yearly else "one training on each"
        typer.echo(
            f"The privacy budget is {guarantee.describe()}. It pays for {pays_for}, so wait for "
            "your members before the first."
        )


def configure(
    home: Home = None,
    schema: Annotated[str | None, _SCHEMA] = None,
    address: Annotated[str | None, _ADDRESS] = None,
    prior: training.PriorSource = None,
    no_prior: Annotated[bool, Option("--no-prior", help="Stop using a transfer prior.")] = False,
    model: Model = None,
    alpha: Alpha = None,
    calibration: Calibration = None,
    per_class: PerClass = None,
    yearly_epsilon: privacy.YearlyEpsilon = None,
    epsilon: privacy.Epsilon = None,
    no_epsilon: privacy.NoEpsilon = False,
    seed: Seed = None,
    quorum: Quorum = None,
    wait: Wait = None,
    deadline: Deadline = None,
    retrain: Retrain = None,
    retrain_days: RetrainDays = None,
    pause_hours: PauseHours = None,
    window_days: WindowDays = None,
    window_column: WindowColumn = None,
) -> None:
    """Change settings, grow the schema or refresh the prior. It applies from the next run."""
    options = _settings_among(locals())
    from smallpool.priors.loading import load_prior
    from smallpool_client.files.drafting.schema_file import read_schema
    from smallpool_shared.errors import SmallpoolError

    if not (options or schema or address or prior or no_prior):
        raise SmallpoolError("Give an option to change. `--help` lists them.")
    if prior and no_prior:
        raise SmallpoolError("An option and its --no- form contradict each other. Give one.")
    network = open_network(home)
    layout, transfer = read_schema(schema) if schema else None, load_prior(prior) if prior else None
    with network.database.transaction():
        network.configure(options, layout, address)
        if prior or no_prior:
            network.set_prior(transfer)
    typer.echo("Changed. It applies from the next training.")
    if no_epsilon:
        typer.echo(_NEEDS_CONSENT)
    elif "epsilon" in options:
        typer.echo(
            "Published versions keep the privacy that they were trained with. A member whose own "
            "limit is stricter takes no part until it runs `smallpool client configure`."
        )
    if address:
        typer.echo("Restart `serve`, and have members run `smallpool client configure --address`.")


def _settings_among(arguments: dict[str, Any]) -> dict[str, object]:
    from smallpool_server.store.config import Policy
    from smallpool_shared.settings import Settings

    names = Settings.model_fields.keys() | Policy.model_fields.keys()
    chosen = (arguments[name] for name in ("yearly_epsilon", "epsilon", "no_epsilon"))
    options = given(**{name: value for name, value in arguments.items() if name in names})
    return options | privacy.privacy_choice(*chosen)
