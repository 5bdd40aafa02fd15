"""The `smallpool` command."""

import os
import sys
import warnings
from typing import Annotated

import typer
import typer.core

import smallpool
from smallpool.cli import client, coordinator, demo, evaluate, orders, prior, schema, simulate
from smallpool_shared.errors import SmallpoolError, TableWarning

# Our help is plain text, but typer 0.20 escapes it for rich and prints "\[required]".
typer.core.HAS_RICH = False

app = typer.Typer(
    help="Small businesses learn together while every customer row stays at home.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(simulate.simulate)
app.command()(evaluate.evaluate)
app.add_typer(prior.app, name="prior")
app.command()(orders.orders)
app.add_typer(schema.app, name="schema")
app.add_typer(coordinator.app, name="coordinator")
app.add_typer(client.app, name="client")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"smallpool {smallpool.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    warnings.simplefilter("ignore", TableWarning)  # commands print these as notes


def main() -> None:
    # Idle BLAS threads spin, and our matrices are too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except SmallpoolError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except UnicodeEncodeError as error:
        # Python holds the bytes of an undecodable argument as surrogates, which cannot be stored.
        if error.encoding != "utf-8":
            raise
        typer.echo("Error: An argument or file name is not valid text. Retype it.", err=True)
        sys.exit(2)
