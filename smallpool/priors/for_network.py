"""A prior from the public tables that come with a network's own, as in `fit(public=...)`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from smallpool.priors.build import build_prior, numbered
from smallpool.priors.mapping import PriorMapping, SourceMapping
from smallpool.priors.objectives import objective_for
from smallpool.priors.sources import MIN_ROWS
from smallpool.progress import Report
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_client.files.conforming.matching import match_names
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.prior import Prior
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema

_BEYOND_CHANCE = 0.05  # of the network's rows


def build_prior_for(
    schema: Schema,
    rows: Rows,
    tables: Sequence[pd.DataFrame],
    business: str,
    seed: int,
    progress: Report,
) -> Prior:
    """The tables use the schema's names or aliases. A business column is left out."""
    outcome = schema.target
    objective_for(outcome, remedy="Train without public tables, or give another --task.")
    named = {name: _without(rows, table, schema, name) for name, table in numbered(tables).items()}
    sources = {}
    for name, table in named.items():
        found = match_names(table, {outcome.name: outcome.aliases, business: ()}, {})
        if outcome.name not in found:
            raise SmallpoolError(
                f"{name.capitalize()} has no column '{outcome.name}'. Give its outcome that name."
            )
        drop = (business,) if business in found else ()
        sources[name] = SourceMapping(target=str(found[outcome.name]), drop=drop)
    aliases = {column.name: column.aliases for column in schema.columns}
    mapping = PriorMapping(aliases=aliases, sources=sources)
    return build_prior(
        named, None, mapping=mapping, task=outcome.task, seed=seed, progress=progress
    )


def _without(rows: Rows, table: pd.DataFrame, schema: Schema, name: str) -> pd.DataFrame:
    """
    A base model that has seen the network's own rows would look better on them than it is, and the
    margins of error would be too narrow. Rows also agree by chance, about as often as a public row
    has a twin.
    """
    try:
        public = to_rows(table, schema)
    except SmallpoolError:
        return table  # it does not follow the schema, so it has other rows
    own, theirs = (
        keys_from_values(np.column_stack([part.y, part.values])) for part in (rows, public)
    )
    counts = np.unique(theirs, return_counts=True)[1]
    chance = counts[counts > 1].sum() / max(len(theirs), 1)
    doubt = 3 * np.sqrt(chance * (1 - chance) / len(own))
    if np.isin(own, theirs).mean() <= chance + doubt + _BEYOND_CHANCE:
        return table
    is_public = ~np.isin(theirs, own)
    if is_public.sum() < MIN_ROWS:
        raise SmallpoolError(
            f"{name.capitalize()} holds little but the network's own rows. A prior needs other "
            "customers: give another table, or train without one."
        )
    return table[is_public]
