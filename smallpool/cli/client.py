"""`smallpool client`."""

from typing import Annotated

import typer

from smallpool.cli import client_data, monitoring
from smallpool.cli import privacy_options as privacy
from smallpool.cli.service_options import (
    AsJson,
    Home,
    Metrics,
    given,
    open_business,
    open_home,
    say,
    say_json,
)
from smallpool.cli.status_text import client_lines, ledger_lines
from smallpool_shared.errors import SmallpoolError

app = typer.Typer(help="Take part as a business.", no_args_is_help=True, rich_markup_mode=None)
for command in (client_data.join, client_data.predict, client_data.check, client_data.use):
    app.command()(command)
app.command()(monitoring.fairness)
app.command()(monitoring.alerts)


@app.command()
def run(
    home: Home = None,
    metrics: Metrics = None,
    page: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Serve your page here, not on a free port of 127.0.0.1."
        ),
    ] = None,
    no_page: Annotated[bool, typer.Option("--no-page", help="Serve no page.")] = False,
) -> None:
    """Stay connected. Take part in training, receive models and serve your page."""
    from functools import partial

    from smallpool_client.daemon.daemon import Companion, Daemon
    from smallpool_shared.host.service import run_until_stopped
    from smallpool_shared.wire.address import Address

    companions: list[Companion] = []
    if metrics:
        from smallpool_client.daemon.metrics import serve_metrics

        companions.append(partial(serve_metrics, Address.parse(metrics)))
    if not no_page:
        from smallpool_client.pages.app import serve_pages

        companions.append(partial(serve_pages, Address.parse(page) if page else None))
    run_until_stopped(Daemon(open_home(home)).run(companions))


@app.command("page")
def page_command(home: Home = None) -> None:
    """Print the link to your page. Whoever holds it can see your customers."""
    from smallpool_shared.web.access import page_link

    typer.echo(page_link(open_home(home).folder, "smallpool client run"))


@app.command()
def status(home: Home = None, as_json: AsJson = False) -> None:
    """Show the connection, data, model and what has been sent."""
    from smallpool_client.business.status import business_status

    state = business_status(open_business(home))
    if as_json:
        say_json(state)
    else:
        say(client_lines(state))


@app.command()
def ledger(home: Home = None, as_json: AsJson = False) -> None:
    """List every query, answered or refused, and who was in it."""
    entries = open_home(home).ledger.entries()
    if as_json:
        say_json(entries)
    else:
        say(ledger_lines(entries))


@app.command()
def forget(
    identifiers: Annotated[list[str], typer.Argument(metavar="ID...", help="Customer IDs.")],
    home: Home = None,
) -> None:
    """Erase customers from all that is stored, and keep them out."""
    unknown = open_business(home).forget(identifiers)
    say(
        [
            f"No stored row has the ID '{name}'. Check it, as capitals and leading zeros count. "
            "It will be kept out if it appears."
            if name in unknown
            else f"Forgot '{name}'."
            for name in identifiers
        ]
    )
    typer.echo("Your own data file and earlier prediction files were not changed.")


@app.command()
def configure(
    home: Home = None,
    address: client_data.Address = None,
    yearly_epsilon: privacy.YearlyEpsilon = None,
    epsilon: privacy.Epsilon = None,
    no_epsilon: privacy.NoEpsilon = False,
    trusts_members: client_data.Trust = None,
    min_members: client_data.MinMembers = None,
) -> None:
    """Change this business's own rules, or the coordinator's address."""
    from smallpool_client.business.joining import with_choices
    from smallpool_client.business.promise import promise
    from smallpool_shared.wire.address import Address

    chosen = given(trusts_members=trusts_members, min_members=min_members)
    chosen |= privacy.privacy_choice(yearly_epsilon, epsilon, no_epsilon)
    if not (chosen or address):
        raise SmallpoolError("Give an option to change. `--help` lists them.")
    business = open_business(home)
    limits = with_choices(business.limits(), **chosen)
    moved_to = Address.parse(address) if address else None
    if no_epsilon:
        privacy.ask_consent()
    if moved_to:
        business.home.facts.address = str(moved_to)
    business.set_limits(limits)
    if "epsilon" in chosen:
        business.home.facts.became_private_at = None
    say(["Changed.", *promise(business.settings(), limits)])


@app.command()
def leave(home: Home = None) -> None:
    """Leave the network. The last model goes on predicting."""
    import asyncio

    from smallpool_client.link import calls

    opened = open_home(home)
    asyncio.run(calls.leave(opened.address, opened.identity()))
    typer.echo("Left the network. Stop `smallpool client run`; `client predict` still works.")
