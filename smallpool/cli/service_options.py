"""What the coordinator's and the client's commands share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from smallpool_client.business.business import Business
    from smallpool_client.home.home import Home as ClientHome
    from smallpool_server.operator.network import Network

Home = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="The folder that holds its state. By default, the platform's data folder.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for a program.")]
Metrics = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Serve Prometheus metrics here, such as 127.0.0.1:9464."),
]


def open_network(home: Path | None) -> "Network":
    from smallpool_server.operator.network import Network
    from smallpool_shared.host.folders import home_folder

    return Network(home_folder(home, "coordinator"))


def open_home(home: Path | None) -> "ClientHome":
    from smallpool_client.home.home import Home as ClientHome
    from smallpool_shared.host.folders import home_folder

    return ClientHome(home_folder(home, "client"))


def open_business(home: Path | None) -> "Business":
    from smallpool_client.business.business import Business

    return Business(open_home(home))


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def say(lines: Iterable[str]) -> None:
    """Lines may hold a peer's words, which must not drive the terminal."""
    from smallpool_shared.wording import printable

    typer.echo("\n".join(map(printable, lines)))


def say_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))
