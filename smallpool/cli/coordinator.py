"""`smallpool coordinator`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from smallpool.cli import coordinator_setup, monitoring
from smallpool.cli.service_options import AsJson, Home, Metrics, open_network, say, say_json
from smallpool.cli.status_text import coordinator_lines, left_out_lines

app = typer.Typer(help="Run a network.", no_args_is_help=True, rich_markup_mode=None)
app.command()(coordinator_setup.init)
app.command()(coordinator_setup.configure)
app.command()(monitoring.check)

Name = Annotated[str, Argument(help="The business's name. Other members will see it.")]
Listen = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Where `serve` binds, if not on the network's own port."),
]


@app.command()
def serve(
    home: Home = None,
    listen: Listen = None,
    metrics: Metrics = None,
    console: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", help="Serve the console here, not on a free port of 127.0.0.1."
        ),
    ] = None,
    no_console: Annotated[bool, Option("--no-console", help="Serve no console.")] = False,
) -> None:
    """Run the coordinator, and its console, until it is stopped."""
    from smallpool_server.console.app import console_on
    from smallpool_server.service.coordinator import Coordinator
    from smallpool_shared.host.service import run_until_stopped
    from smallpool_shared.wire.address import Address

    addresses = [Address.parse(text) if text else None for text in (listen, metrics, console)]
    pages = [] if no_console else [console_on(addresses[2])]
    run_until_stopped(Coordinator(open_network(home)).serve(addresses[0], addresses[1], pages))


@app.command()
def console(home: Home = None) -> None:
    """Print the link to the web console. Whoever holds it can run the network."""
    from smallpool_shared.web.access import page_link

    typer.echo(page_link(open_network(home).home, "smallpool coordinator serve"))


@app.command()
def invite(
    name: Name,
    home: Home = None,
    days: Annotated[float, Option(help="How long the code lasts.")] = 7,
) -> None:
    """Print a code with which one business can join. Send it privately."""
    typer.echo(open_network(home).invite(name, days))


@app.command()
def revoke(name: Name, home: Home = None) -> None:
    """Remove a member at once, or withdraw its invite."""
    open_network(home).revoke(name)
    say([f"Revoked '{name}'. Models trained from now on leave it out."])


@app.command()
def train(home: Home = None) -> None:
    """Train with the members that are online, and publish the model."""
    from smallpool.progress import progress_bar
    from smallpool_server.operator.privacy import budget_status, version_privacy
    from smallpool_server.operator.training import await_members, await_run, request_training

    network = open_network(home)
    with progress_bar() as report:
        number = request_training(network)
        run = await_run(
            network, number, lambda run: report(f"Round {run.step + 1}: {run.activity}", 0, None)
        )
        assert run.version is not None
        behind = await_members(
            network, run.version, lambda done, total: report("Members adapt it", done, total)
        )
    model, budget = network.versions.model(run.version), budget_status(network)
    about = "about " if model.settings.guarantee else ""
    say(
        [
            f"Published model version {run.version}: {model.members:,} businesses, "
            f"{about}{model.rows:,} rows{' (one for each customer)' if about else ''}, "
            f"{run.step} rounds.",
            version_privacy(network, model.settings.guarantee),
            *([budget["text"]] if budget else []),
            *([model.prior_use.summary()] if model.prior_use else []),
            *left_out_lines(run.left_out),
            *([f"Still adapting it: {', '.join(behind)}."] if behind else []),
            *(f"Note: {warning}" for warning in model.warnings),
        ]
    )


@app.command()
def status(home: Home = None, as_json: AsJson = False) -> None:
    """Show members, model versions and the last run."""
    from smallpool_server.operator.status import network_status

    state = network_status(open_network(home))
    if as_json:
        say_json(state)
    else:
        say(coordinator_lines(state))


@app.command()
def rollback(
    version: Annotated[int | None, Argument(min=1, help="By default, the one before.")] = None,
    home: Home = None,
) -> None:
    """Publish an earlier model version again."""
    from smallpool_server.operator.privacy import version_privacy

    network = open_network(home)
    number = network.versions.roll_back(version)
    typer.echo(f"Version {number} is published again. Members switch to it as they connect.")
    published = network.versions.get(number)
    typer.echo(version_privacy(network, published.guarantee if published else None))
    if network.config().policy.retrain:
        typer.echo(
            "The network retrains by itself, and its next model will replace this one. To hold "
            "it, run `smallpool coordinator configure --no-retrain`."
        )


@app.command()
def backup(file: Annotated[Path, Argument(help="The file to write.")], home: Home = None) -> None:
    """Copy the whole network to one file. It can run while `serve` does."""
    from smallpool_server.operator.backup import back_up

    back_up(open_network(home), file)
    typer.echo(f"Wrote {file}. It holds the network's secret key, so keep it private.")


@app.command()
def restore(
    file: Annotated[Path, Argument(help="A file from `backup`.")], home: Home = None
) -> None:
    """Put a backup in place. Stop `serve` first."""
    from smallpool_server.operator import backup
    from smallpool_shared.host.folders import home_folder

    aside = backup.restore(home_folder(home, "coordinator"), file)
    typer.echo(
        "Restored. Members, schema and settings, epsilon among them, are as they were in the "
        "backup. Check them with `smallpool coordinator status`, then serve."
    )
    if aside:
        typer.echo(f"The former database is kept in {aside}.")


@app.command()
def health(home: Home = None, listen: Listen = None) -> None:
    """Ask the gRPC health service. Exits with 0 only if the coordinator is serving."""
    import asyncio

    from smallpool_server.service.listener import check_health
    from smallpool_shared.wire.address import Address

    network = open_network(home)
    asyncio.run(check_health(network, Address.parse(listen or network.config().address)))
    typer.echo("Serving.")
