"""Several public tables as one, each scaled within itself."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from smallpool.priors.mapping import PriorMapping
from smallpool.priors.objectives import objective_for
from smallpool.priors.sources import SourceColumn, SourceTable, prepare, turned_round
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_server.training.prior_matching import NO_YES, are_opposite, meaning_keys
from smallpool_shared.arrays import Floats, FloatsWithBlanks, Integers
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.prior import MAX_SOURCES, PriorColumn, Scaling
from smallpool_shared.schema.outcomes import Purpose
from smallpool_shared.schema.rows import UNSEEN
from smallpool_shared.schema.schema import MAX_CATEGORIES, MAX_COLUMNS, Target, Task
from smallpool_shared.schema.words import squash


class Harmonised(NamedTuple):
    """
    values (n, columns): a number in standard deviations from its source's mean, or a category's
    index. y (n,) is 0 or 1, or standardised likewise. source (n,) indexes `names`. The columns'
    effects are still zero.
    """

    purpose: Purpose
    target: Target
    names: list[str]
    columns: list[PriorColumn]
    values: FloatsWithBlanks
    y: Floats
    source: Integers


def harmonise(
    tables: Mapping[str, pd.DataFrame], target: str | None, task: Task | None, mapping: PriorMapping
) -> Harmonised:
    if not 0 < len(tables) <= MAX_SOURCES:
        raise SmallpoolError(f"A prior takes 1 to {MAX_SOURCES} tables, not {len(tables)}.")
    mapping.check_sources(tables)
    sources = [prepare(name, tables[name], target, task, mapping) for name in sorted(tables)]
    purpose = _common_purpose(sources, mapping)
    sources = _with_one_event(sources, purpose, mapping)
    holders = _holders(sources, mapping)
    source = np.repeat(np.arange(len(sources)), [len(one.y) for one in sources])
    names = [one.name for one in sources]
    values = np.full((len(source), len(holders)), np.nan)
    columns = []
    for index, held in enumerate(holders):
        column, pieces = _merge(held, names, mapping)
        columns.append(column)
        for k, piece in pieces.items():
            values[source == k, index] = piece
    outcome = sources[0].target
    y = [objective_for(outcome).standardised(one.y) for one in sources]
    return Harmonised(purpose, outcome, names, columns, values, np.concatenate(y), source)


def _common_purpose(sources: list[SourceTable], mapping: PriorMapping) -> Purpose:
    if len({source.target.task for source in sources}) > 1:
        tasks = ", ".join(f"{source.target.task} in {source.name}" for source in sources)
        raise SmallpoolError(f"The targets differ in kind ({tasks}). Check them, or give --task.")
    purposes = sorted({source.purpose for source in sources} - {"other"})
    if len(purposes) > 1 and not mapping.purpose:
        raise SmallpoolError(
            f"The tables seem to be about different outcomes ({', '.join(purposes)}). "
            "Leave some out, or state one purpose in a mapping."
        )
    return mapping.purpose or (purposes[0] if purposes else "other")


def _with_one_event(
    sources: list[SourceTable], purpose: Purpose, mapping: PriorMapping
) -> list[SourceTable]:
    """An event that the mapping names is kept, and the other tables follow it."""
    named = [one for one in sources if mapping.source(one.name).event is not None]
    leader, fixed = (named or sources)[0].target, {one.name for one in named}
    return [
        turned_round(one)
        if one.name not in fixed and are_opposite(leader, one.target, purpose)
        else one
        for one in sources
    ]


def _holders(sources: list[SourceTable], mapping: PriorMapping) -> list[dict[int, SourceColumn]]:
    """For each of the prior's columns, in alphabetical order, the sources that have it."""
    holders: dict[tuple[str, str], dict[int, SourceColumn]] = {}
    for k, source in enumerate(sources):
        keys = [squash(column.name) for column in source.columns]
        for key, column in zip(keys, source.columns, strict=True):
            # 'Discount %' and 'Discount $' squash alike, and stay two columns.
            spelling = column.name if keys.count(key) > 1 else ""
            holders.setdefault((key, spelling), {})[k] = column
    if len(holders) > MAX_COLUMNS:
        raise SmallpoolError(
            f"The tables have {len(holders)} columns between them, and the limit is "
            f"{MAX_COLUMNS}. Choose some with `only` in a mapping."
        )
    if absent := [name for name in mapping.only if (squash(name), "") not in holders]:
        raise SmallpoolError(
            f"The mapping keeps {quote_all(absent)}, which no table has in a usable form. "
            "Correct the name, or say under [sources] which column it is."
        )
    return [holders[key] for key in sorted(holders)]


def _merge(
    held: dict[int, SourceColumn], names: list[str], mapping: PriorMapping
) -> tuple[PriorColumn, dict[int, FloatsWithBlanks]]:
    name = next(iter(held.values())).name
    numbers = [k for k, column in held.items() if not column.categories]
    # A count that is only ever 0 or 1 in some table reads as yes/no there.
    worded = [k for k, column in held.items() if column.categories not in ((), NO_YES)]
    if numbers and worded:
        raise SmallpoolError(
            f"{quote(name)} holds numbers in {names[numbers[0]]} but categories in "
            f"{names[worded[0]]}. Rename or drop one of them in a mapping."
        )
    categories: tuple[str, ...] = ()
    scalings = {
        k: Scaling(source=names[k], mean=np.nanmean(column.values), sd=np.nanstd(column.values))
        for k, column in held.items()
        if numbers
    }
    if numbers:
        pieces = {k: (held[k].values - scale.mean) / scale.sd for k, scale in scalings.items()}
    else:
        categories, pieces = _merge_categories(held)
    aliases = (*mapping.aliases.get(name, ()), *(column.own_name for column in held.values()))
    distinct = {squash(alias): alias for alias in aliases if squash(alias) != squash(name)}
    zeros = (0.0,) * (len(categories) or 1)
    column = PriorColumn(
        name=name,
        aliases=tuple(distinct.values()),
        categories=categories,
        scalings=tuple(scalings.values()),
        in_every_source=len(held) == len(names),
        mean=zeros,
        variance=zeros,
    )
    return column, pieces


def _merge_categories(
    held: dict[int, SourceColumn],
) -> tuple[tuple[str, ...], dict[int, FloatsWithBlanks]]:
    keys = {k: meaning_keys(column.categories) for k, column in held.items()}
    merged = sorted({key for own in keys.values() for key in own})[:MAX_CATEGORIES]
    pieces = {k: column.values.copy() for k, column in held.items()}
    for k, column in held.items():
        for code, key in enumerate(keys[k]):
            pieces[k][column.values == code] = merged.index(key) if key in merged else UNSEEN
    return tuple(merged), pieces
