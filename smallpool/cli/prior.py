"""`smallpool prior`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from smallpool.cli import reading

app = typer.Typer(help="Turn public data into a head start for a network.", no_args_is_help=True)


@app.command()
def build(
    public: Annotated[list[Path], Argument(help="Public tables: CSV, xlsx or Parquet.")],
    out: Annotated[
        Path, Option(help="The prior to write. A .toml file is readable, with coefficients only.")
    ],
    target: Annotated[
        str | None, Option(help="The column to predict, unless the mapping names it.")
    ] = None,
    mapping: Annotated[
        Path | None, Option(help="A TOML file that renames columns and converts units.")
    ] = None,
    task: Annotated[
        Literal["binary", "regression"] | None,
        Option(help="The kind of outcome. By default it is read from the target's values."),
    ] = None,
    coefficients_only: Annotated[
        bool, Option("--coefficients-only", help="Leave out the base model's trees.")
    ] = False,
    inflation: Annotated[
        float, Option(help="Variances are multiplied by 1 plus this, as public data differs.")
    ] = 1.0,
    seed: Annotated[int, Option(help="Picks the held-out rows and the trees' samples.")] = 0,
    encoding: reading.Encoding = "utf-8-sig",
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Build a transfer prior from one or several public tables."""
    from functools import partial

    from smallpool.priors.build import build_prior
    from smallpool.priors.describe import describe
    from smallpool.priors.loading import is_text_prior, save_prior
    from smallpool.priors.mapping import PriorMapping, read_mapping
    from smallpool.priors.sources import read_sources
    from smallpool.progress import progress_bar
    from smallpool_client.files.atomic import refuse_to_overwrite
    from smallpool_client.files.reading.origin import origin_of
    from smallpool_client.files.reading.reader import read_table

    for path in filter(None, (*public, mapping)):
        refuse_to_overwrite(out, path)
    rules = read_mapping(mapping) if mapping else PriorMapping()
    read = partial(
        read_table, encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order
    )
    with progress_bar() as progress:
        tables = read_sources(public, rules, read)
        prior = build_prior(
            tables,
            target,
            mapping=rules,
            task=task,
            inflation=inflation,
            base_model=not (coefficients_only or is_text_prior(out)),
            seed=seed,
            progress=progress,
        )
    save_prior(prior, out)
    notes = [f"Note: {note}" for table in tables.values() for note in origin_of(table).notes]
    typer.echo("\n".join([*describe(prior), *notes, f"Wrote {out}."]))


@app.command()
def show(
    prior: Annotated[str, Argument(metavar="FILE|churn", help="A prior, or the built-in one.")],
) -> None:
    """Describe a prior: its sources, held-out figures and effects."""
    from smallpool.priors.describe import describe
    from smallpool.priors.loading import load_prior

    typer.echo("\n".join(describe(load_prior(prior))))
