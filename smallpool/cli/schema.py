"""`smallpool schema`."""

from pathlib import Path
from typing import Annotated

import typer

from smallpool.cli import reading
from smallpool.cli import training_options as options

app = typer.Typer(
    help="Write the network's agreement on columns and outcome.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Out = Annotated[Path, typer.Option(help="The TOML file to write.")]
_FEWEST_ROWS_TO_NAME = 3


@app.command()
def draft(
    sample: Annotated[Path, typer.Argument(help="A table like those that the members hold.")],
    target: options.Target,
    out: _Out,
    business: Annotated[
        str | None, typer.Option(help="The column naming the business, if the sample has one.")
    ] = None,
    task: options.Task = None,
    exposure: options.Exposure = None,
    encoding: reading.Encoding = "utf-8-sig",
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Draft a schema from a sample table, for a person to edit."""
    from smallpool_client.files.atomic import refuse_to_overwrite
    from smallpool_client.files.checking.summaries import summarise_draft
    from smallpool_client.files.drafting.draft import draft_schema
    from smallpool_client.files.drafting.schema_file import schema_text
    from smallpool_client.files.reading.reader import read_table

    refuse_to_overwrite(out, sample)
    table = read_table(
        sample, encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order
    )
    schema = draft_schema(
        table, target, business, task, exposure=exposure, min_rows=_FEWEST_ROWS_TO_NAME
    )
    _write(schema_text(schema), out)
    typer.echo(summarise_draft(table, schema, business))
    typer.echo(f"Wrote {out}. Read it before you share it: every member will see it.")


@app.command()
def template(
    name: Annotated[str, typer.Argument(help="churn, default (loans), fraud or demand.")],
    out: _Out,
) -> None:
    """Start from a ready-made schema."""
    from smallpool_client.files.drafting.schema_file import template_text

    _write(template_text(name), out)
    typer.echo(f"Wrote {out}. Edit its columns and ranges to suit your network.")


def _write(text: str, out: Path) -> None:
    from smallpool_client.files.atomic import keep_a_copy, replacing

    if copy := keep_a_copy(out, unless=text.encode()):
        typer.echo(f"The earlier {out} is now {copy}.")
    with replacing(out) as stream:
        stream.write(text.encode())
