"""`smallpool simulate`."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from smallpool.cli import offer_options as offers
from smallpool.cli import privacy_options as privacy
from smallpool.cli import reading
from smallpool.cli import training_options as options
from smallpool.cli.service_options import say


def simulate(
    data: options.Data,
    target: options.Target,
    business: options.Business,
    predict: Annotated[
        Path | None,
        typer.Option(help="Rows to score. By default those in DATA with a blank outcome, or all."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("smallpool-out"),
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
    value: offers.Value = None,
    cost: offers.Cost = None,
    success: offers.Success = None,
    outcome: offers.Outcome = None,
    encoding: reading.Encoding = "utf-8-sig",
    sheet: reading.Sheet = None,
    decimal: reading.Decimal = None,
    date_order: reading.DateOrder = None,
) -> None:
    """Train a whole network on this machine, and predict."""
    from functools import partial

    from smallpool.api import SmallMLModel
    from smallpool.progress import progress_bar
    from smallpool.results import (
        prepare_folder,
        reading_notes,
        summary,
        unscored_rows,
        write_results,
    )
    from smallpool_client.files.reading.reader import read_table

    # The last garbage collection, over torch's modules, would be a tenth of a small run.
    atexit.register(gc.freeze)
    offer = offers.offer_from(value, cost, success, outcome)
    read = partial(
        read_table, encoding=encoding, sheet=sheet, decimal=decimal, date_order=date_order
    )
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
        table, new_rows = read(data), read(predict) if predict else None
        left_out = reading_notes(table, new_rows)
        if offer:  # a wrong column should show before training, not after it
            offer.values(table if new_rows is None else new_rows)
        prepare_folder(out, inputs=[data, *([predict] if predict else [])])
        network.fit(table, target, business)
        progress("Predicting", 0, None)
        if new_rows is None:
            new_rows = unscored_rows(network, table)
        scored = table if new_rows is None else new_rows
        predictions = network.predict(scored)
        results, gain_lines = offers.with_gains(offer, predictions, scored)
        written = write_results(network, results, out)
    lines = [*summary(network, predictions), *gain_lines, *left_out]
    if new_rows is None:
        lines.append(
            "Note: The rows scored are the ones learned from, so they look better than new ones "
            "will. Use --predict for new rows, and `smallpool evaluate` to measure quality."
        )
    say([*lines, f"Wrote {', '.join(map(str, written))}."])
