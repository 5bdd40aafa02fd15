"""Trains the whole network again for each fold, and its rivals on the same rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from smallpool.evaluation.baselines import baseline
from smallpool.evaluation.held_out import ALONE, NETWORK, POOLED, HeldOut, Piece
from smallpool.evaluation.splits import Splits
from smallpool.progress import Report
from smallpool.simulation.job import Job
from smallpool.simulation.training import Trained
from smallpool_client.local.model import LocalModel
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import Rows
from smallpool_shared.threads import one_thread


def cross_validate(
    job: Job, train: Callable[[Job], Trained], splits: Splits, progress: Report
) -> HeldOut:
    pieces = []
    for fold in range(splits.folds):
        progress(f"Fold {fold + 1} of {splits.folds}", fold, splits.folds)
        known, new = splits.known(fold), splits.tested(fold)
        if not any(map(len, new.values())):
            continue
        try:
            models = train(replace(job, businesses=known, report=lambda query: None)).businesses
        except SmallpoolError as error:
            remedy = "--shuffle holds" if splits.time else "More --folds hold"
            raise SmallpoolError(
                f"Training fails once rows are held out. {error} {remedy} out fewer."
            ) from None
        with one_thread():
            pieces += _score(job, models, known, new, fold, splits.time)
    held = HeldOut.of(job.schema.target, job.settings.alpha, list(splits.rows), pieces)
    return replace(held, folds=splits.folds, time=splits.time)


def _score(
    job: Job,
    models: Mapping[str, LocalModel],
    known: dict[str, Rows],
    new: dict[str, Rows],
    fold: int,
    time: str | None,
) -> list[Piece]:
    # The rivals get trees when the network does.
    trees, seed = job.settings.model == "auto", job.settings.seed
    pooled = baseline(job.schema, _heap(known), _heap(new).values, trees, seed, time)
    shares = np.split(pooled, np.cumsum([len(rows) for rows in new.values()]))
    pieces = []
    for index, (name, rows) in enumerate(new.items()):
        if len(rows):
            forecast = models[name].forecast(rows)
            alone = baseline(job.schema, known[name], rows.values, trees, seed, time)
            expected = {NETWORK: forecast.expected, ALONE: alone, POOLED: shares[index]}
            pieces.append(Piece(index, fold, rows.y, expected, forecast))
    return pieces


def _heap(businesses: dict[str, Rows]) -> Rows:
    return Rows.joined(*businesses.values())
