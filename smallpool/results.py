"""What a simulation leaves in its folder, and says on the terminal."""

from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from smallpool.api import SmallMLModel
from smallpool_client.files.checking.summaries import decisions
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.reading.origin import origin_of
from smallpool_client.files.writer import write_table
from smallpool_shared.errors import SmallpoolError

PREDICTIONS = "predictions.csv"
POSTERIOR = "posterior.nc"
REPORT = "report.html"


def prepare_folder(
    folder: Path, inputs: list[Path], outputs: tuple[str, ...] = (PREDICTIONS, REPORT)
) -> None:
    """Fails before training, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SmallpoolError(
            f"Cannot write in the folder {folder}: {error.strerror}. Choose another --out."
        ) from None
    for name in outputs:
        if (folder / name).resolve() in [path.resolve() for path in inputs]:
            raise SmallpoolError(f"{folder / name} is an input. Choose another --out.")
        if (folder / name).is_dir():
            raise SmallpoolError(f"{folder / name} is a folder. Choose another --out.")


def reading_notes(*tables: pd.DataFrame | None) -> list[str]:
    """Which sheet the reader chose, and which rows it left out."""
    origins = [origin_of(table) for table in tables if table is not None]
    return [f"Note: {origin.name}: {note}" for origin in origins for note in origin.notes]


def unscored_rows(model: SmallMLModel, table: pd.DataFrame) -> pd.DataFrame | None:
    """Today's customers: the rows whose outcome is not known yet."""
    is_blank = np.isnan(to_rows(table, model.pooled.layout).y)
    return table[is_blank] if is_blank.any() else None


def write_results(
    model: SmallMLModel, predictions: pd.DataFrame, folder: Path, synthetic: bool = False
) -> list[Path]:
    write_table(predictions, folder / PREDICTIONS)
    model.save_report(folder / REPORT, synthetic=synthetic)
    written = [folder / PREDICTIONS, folder / REPORT]
    if model.posterior:
        model.posterior.save(folder / POSTERIOR)
        written.append(folder / POSTERIOR)
    return written


def privacy_line(model: SmallMLModel) -> str:
    if guarantee := model.pooled.settings.guarantee:
        return (
            f"Rehearsed {guarantee.describe()}. A simulation sees every row and seeds its noise, "
            "so its results are not private."
        )
    return "Trained without noise: in a real network, every member would have to agree to that."


def summary(model: SmallMLModel, predictions: pd.DataFrame) -> list[str]:
    count = len(predictions)
    pooled, target = model.pooled, model.pooled.layout.target
    rows = f"{pooled.rows:,} rows"
    if pooled.settings.guarantee:  # the count is noisy too, and a customer's rows count as one
        rows = f"about {rows}" + " (one for each customer)" * bool(pooled.layout.identifiers)
    lines = [
        f"{pooled.members:,} businesses learned '{target.name}' from {rows}, "
        f"in {pooled.rounds} rounds. Scored {count:,} row{'' if count == 1 else 's'}."
    ]
    lines.append(privacy_line(model))
    if model.posterior:
        lines.append(model.posterior.summary())
    if (event := pooled.family.event) is not None:
        lines.append(f"`probability` is the chance that '{target.name}' is '{event}'.")
    lines += decisions(pooled.layout)
    if pooled.layout.identifiers:
        lines.append(f"Left out as identifiers: {', '.join(pooled.layout.identifiers)}.")
    if pooled.prior_use:
        lines.append(pooled.prior_use.summary())
    return lines + [f"Note: {note}" for note in (*model.notes, *predictions.attrs["notes"])]
