"""Trains the whole network again for each fold, and its rivals on the same rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from smallpool.evaluation.baselines import baseline
from smallpool.evaluation.held_out import ALONE, NETWORK, POOLED, HeldOut, Piece
from smallpool.progress import Report
from smallpool.simulation.job import Job
from smallpool.simulation.training import Trained
from smallpool_client.local.model import LocalModel
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.folds import scramble
from smallpool_shared.threads import one_thread
from smallpool_shared.wire.records import Integers

MOST_FOLDS = 20
_SALT = 1 << 41  # apart from the folds that training makes for itself


def check_folds(folds: int) -> None:
    if not isinstance(folds, int) or not 2 <= folds <= MOST_FOLDS:
        raise SmallpoolError(f"The number of folds is from 2 to {MOST_FOLDS}, not {folds}.")


def caveats(job: Job) -> list[str]:
    if not any(column.type == "date" for column in job.schema.columns):
        return []
    return [
        "The rows have dates, but the folds are random, so every model learned from the weeks on "
        "both sides of a row. Expect larger errors when forecasting ahead."
    ]


def deal(rows: Rows, folds: int, seed: int, *, by_class: bool, identified: bool) -> Integers:
    """
    Each row's fold, with every class spread evenly. A customer's rows stay together, and so do
    copies of a row, unless there are so few distinct rows that these are different customers.
    """
    keys = rows.keys
    if not identified and 2 * len(np.unique(keys)) <= len(keys):
        keys = scramble(keys) + np.arange(len(keys), dtype=np.uint64)
    distinct, first, group = np.unique(keys, return_index=True, return_inverse=True)
    order = np.lexsort((scramble(distinct, seed + _SALT), rows.y[first] * by_class))
    return (np.argsort(order) % folds)[group]


def cross_validate(
    job: Job,
    train: Callable[[Job], Trained],
    folds: int,
    identified: bool,
    progress: Report,
) -> HeldOut:
    """`identified` says that the rows' keys come from an identifier column."""
    target, seed = job.schema.target, job.settings.seed
    businesses = {name: rows.labelled() for name, rows in job.businesses.items()}
    # Each business starts at another fold, so that remainders and rare classes spread out.
    dealt = {
        name: (deal(rows, folds, seed, by_class=bool(target.labels), identified=identified) + k)
        % folds
        for k, (name, rows) in enumerate(businesses.items())
    }
    pieces = []
    for fold in range(folds):
        progress(f"Fold {fold + 1} of {folds}", fold, folds)
        known = {name: rows.take(dealt[name] != fold) for name, rows in businesses.items()}
        new = {name: rows.take(dealt[name] == fold) for name, rows in businesses.items()}
        if not any(map(len, new.values())):
            continue
        try:
            models = train(replace(job, businesses=known, report=lambda query: None)).businesses
        except SmallpoolError as error:
            raise SmallpoolError(
                f"With 1 row in {folds} held out, training fails. {error} More folds hold out "
                "fewer rows."
            ) from None
        with one_thread():
            pieces += _score(job, models, known, new, fold)
    return HeldOut.of(target, job.settings.alpha, folds, list(businesses), pieces)


def _score(
    job: Job,
    models: Mapping[str, LocalModel],
    known: dict[str, Rows],
    new: dict[str, Rows],
    fold: int,
) -> list[Piece]:
    # The rivals get trees when the network does.
    trees, seed = job.settings.model == "auto", job.settings.seed
    pooled = baseline(job.schema, _heap(known), _heap(new).values, trees, seed)
    shares = np.split(pooled, np.cumsum([len(rows) for rows in new.values()]))
    pieces = []
    for index, (name, rows) in enumerate(new.items()):
        if len(rows):
            forecast = models[name].forecast(rows)
            alone = baseline(job.schema, known[name], rows.values, trees, seed)
            expected = {NETWORK: forecast.expected, ALONE: alone, POOLED: shares[index]}
            pieces.append(Piece(index, fold, rows.y, expected, forecast))
    return pieces


def _heap(businesses: dict[str, Rows]) -> Rows:
    fields = zip(*((rows.values, rows.y, rows.keys) for rows in businesses.values()), strict=True)
    values, y, keys = map(np.concatenate, fields)
    return Rows(values=values, y=y, keys=keys)
