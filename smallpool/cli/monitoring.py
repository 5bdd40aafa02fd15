"""The commands about how predictions turn out."""

from typing import Annotated

import typer
from typer import Argument, Option

from smallpool.cli.service_options import AsJson, Home, open_home, open_network, say, say_json
from smallpool_shared.errors import SmallpoolError


def fairness(
    column: Annotated[str, Argument(help="The column whose values are the groups.")],
    home: Home = None,
    data: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A file with that column and your customer IDs. By default, the data in use.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare predictions and outcomes between customer groups."""
    from smallpool_client.monitoring.fairness import fairness_report
    from smallpool_client.monitoring.fairness_text import render_fairness
    from smallpool_client.monitoring.monitor import Monitor
    from smallpool_client.source import Source

    opened = open_home(home)
    usual = Source.from_bytes(opened.facts.source)
    form = usual.model_dump(include={"encoding", "decimal", "date_order"})
    table = (Source.at(data, **form) if data else usual).load()
    with Monitor(opened.folder) as monitor:
        report = fairness_report(monitor, table, column, usual.mapping)
    if as_json:
        say_json(report.model_dump())
    else:
        say(render_fairness(report).splitlines())


def alerts(
    home: Home = None,
    webhook: Annotated[
        str | None,
        Option(metavar="URL", help="Post each alert here, once. It carries no customer data."),
    ] = None,
    no_webhook: Annotated[bool, Option("--no-webhook", help="Stop posting alerts.")] = False,
    test: Annotated[bool, Option("--test", help="Post a trial message now.")] = False,
) -> None:
    """Show how predictions turned out, and choose where alerts go."""
    from smallpool_client.monitoring import notify
    from smallpool_client.monitoring.logbook import Logbook
    from smallpool_client.monitoring.status import monitoring_status

    if no_webhook and (webhook is not None or test):
        raise SmallpoolError("--no-webhook cannot go with --webhook or --test.")
    opened = open_home(home)
    with Logbook(opened.folder) as book:
        if webhook is not None or no_webhook:
            notify.set_webhook(book, webhook)
        if test:
            notify.try_webhook(book, opened.name)
            typer.echo("The webhook took the trial message.")
    state = monitoring_status(opened.folder)
    where = f"the log and {state['webhook']['host']}" if state["webhook"] else "the log"
    say([*state["text"], f"While `smallpool client run` is running, alerts go to {where}."])


def check(home: Home = None, as_json: AsJson = False) -> None:
    """Sum now how predictions turned out. With noise, it spends a month of checks' budget."""
    from smallpool_server.operator.findings import outcome_status
    from smallpool_server.service.checker import request_check

    network = open_network(home)
    request_check(network)
    state = outcome_status(network)
    if as_json:
        say_json(state)
    else:
        say(state["text"] or ["No member has had enough outcomes since its predictions yet."])
