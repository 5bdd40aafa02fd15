"""`smallpool evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from smallpool.cli import privacy_options as privacy
from smallpool.cli import reading
from smallpool.cli import training_options as options

TABLE = "evaluation.csv"


def evaluate(
    data: options.Data,
    target: options.Target,
    business: options.Business,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path(
        "smallpool-evaluation"
    ),
    folds: Annotated[int, typer.Option(help="How many times to retrain, from 2 to 20.")] = 5,
    time: Annotated[
        str | None,
        typer.Option(
            help="A date or number column: earlier rows predict later ones. By default the date, "
            "if the target is a number."
        ),
    ] = None,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Use random folds, even for a number with a date.")
    ] = False,
    task: options.Task = None,
    exposure: options.Exposure = None,
    model: options.Model = "auto",
    inference: options.Inference = "ep",
    prior: options.PriorSource = None,
    alpha: options.Alpha = 0.1,
    calibration: options.Calibration = "auto",
    per_class: options.PerClass = True,
    yearly_epsilon: privacy.YearlyEpsilon = None,
    epsilon: privacy.Epsilon = None,
    no_epsilon: privacy.NoEpsilon = False,
    schema: options.SchemaFile = None,
    transport: options.Transport = "memory",
    seed: options.Seed = 0,
    encoding: reading.Encoding = "utf-8-sig",
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Is joining worth it? Test it against going alone."""
    from smallpool.api import SmallMLModel
    from smallpool.progress import progress_bar
    from smallpool.results import REPORT, prepare_folder, reading_notes
    from smallpool_client.files.checking.summaries import decisions
    from smallpool_client.files.reading.reader import read_table
    from smallpool_client.files.writer import write_table

    with progress_bar() as progress:
        network = SmallMLModel(
            task=task,
            exposure=exposure,
            model=model,
            inference=inference,
            prior=prior,
            alpha=alpha,
            calibration=calibration,
            per_class=per_class,
            **privacy.privacy_choice(yearly_epsilon, epsilon, no_epsilon),
            schema=schema,
            transport=transport,
            seed=seed,
            progress=progress,
        )
        table = read_table(
            data, encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order
        )
        prepare_folder(out, inputs=[data], outputs=(TABLE, REPORT))
        evaluation = network.evaluate(
            table, target, business, folds=folds, time=time, shuffle=shuffle
        )
        progress("Writing the report", 0, None)
        write_table(evaluation.table(), out / TABLE)
        network.save_report(out / REPORT, evaluation)
    wrote = f"Wrote {out / TABLE}, {out / REPORT}."
    typer.echo(
        "\n".join(
            [str(evaluation), *decisions(network.pooled.layout), *reading_notes(table), wrote]
        )
    )
