"""Builds a transfer prior from public tables."""

from collections.abc import Mapping, Sequence

import pandas as pd

from smallpool.priors.boosting import Booster
from smallpool.priors.effects import with_effects
from smallpool.priors.harmonise import harmonise
from smallpool.priors.held_out import beats_chance, figures, split_rows
from smallpool.priors.mapping import PriorMapping
from smallpool.progress import Report, silent
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.base_trees import MAX_TREES
from smallpool_shared.model.prior import MAX_INFLATION, Prior, Source
from smallpool_shared.schema.schema import Task

# A small table leaves few rows to stop on, and they can end the fit by chance after one tree.
_FEWEST_TREES = 100


def build_prior(
    tables: Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame],
    target: str | None,
    *,
    mapping: PriorMapping | None = None,
    task: Task | None = None,
    inflation: float = 1.0,
    base_model: bool = True,
    seed: int = 0,
    progress: Report = silent,
) -> Prior:
    """
    The held-out figures are those of a model fitted to 70% of the rows and stopped on another 10%.
    The base model is then fitted to all rows, with as many more trees as it has more rows.
    """
    if not 0 <= inflation <= MAX_INFLATION or not 0 <= seed < 2**32:
        raise SmallpoolError(
            f"The inflation lies from 0 to {MAX_INFLATION:,}, and the seed from 0 to {2**32 - 1:,}."
        )
    if not isinstance(tables, Mapping):
        tables = numbered(tables)
    mapping = mapping or PriorMapping()
    progress("Harmonising the public tables", 0, None)
    data = harmonise(tables, target, task, mapping)
    booster, split = Booster(data, seed), split_rows(data, seed)
    trial = booster.fit(
        split.fit, lambda done: progress("Growing trees", done, None), stop_on=split.stop
    )
    if trial.tree_count_ < _FEWEST_TREES:
        trial = booster.fit(split.fit, lambda _: None, trees=_FEWEST_TREES)
    moves = booster.scores(trial, split.test)
    y, scores = data.y[split.test], booster.offsets(split.fit)[split.test] + moves
    sources = []
    for k, name in enumerate(data.names):
        own, rows = data.source[split.test] == k, int((data.source == k).sum())
        held_out = figures(data, y[own], scores[own])
        sources.append(
            Source(name=name, rows=rows, credit=mapping.source(name).credit, held_out=held_out)
        )
    trees = min(round(trial.tree_count_ / split.fit.mean()), MAX_TREES)
    final = booster.fit(
        data.source >= 0, lambda done: progress("Fitting to all rows", done, trees), trees=trees
    )
    return Prior(
        purpose=data.purpose,
        target=data.target,
        inflation=inflation,
        has_signal=beats_chance(data, split, moves),
        held_out=figures(data, y, scores),
        sources=tuple(sources),
        columns=with_effects(data, booster, final, seed, progress),
        base=booster.export(final) if base_model else None,
    )


def numbered(tables: Sequence[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {f"public table {k}": table for k, table in enumerate(tables, 1)}
