"""Which of a prior's columns, categories and outcomes are the network's, by meaning."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.encoder import Feature
from smallpool_shared.model.prior import Prior, PriorColumn, Scaling
from smallpool_shared.schema.outcomes import Purpose
from smallpool_shared.schema.schema import Column, Schema, Target
from smallpool_shared.schema.words import TRUTH, category_key, squash

NO_YES = ("no", "yes")
_SAME_UNIT_RATIO = 1.5  # of standard deviations, or of means
_SAME_UNIT_SHIFT = 0.75  # of means, in standard deviations


class Link(NamedTuple):
    """
    A prior's column at the network: the schema's `column`; for a category the schema's `codes` by
    the prior's; for a number the `centre` and `scale` that standardise it for the prior.
    """

    column: int
    codes: dict[int, int]
    centre: float = 0.0
    scale: float = 1.0


def check_prior(prior: Prior, schema: Schema) -> None:
    theirs, own = prior.target, schema.target
    if theirs.task != own.task:
        raise SmallpoolError(
            f"The prior is for a {theirs.task} target ('{theirs.name}'), but '{own.name}' is "
            f"{own.task}. Train without it, or give a prior for the same kind of outcome "
            "(priors are binary or regression)."
        )
    if prior.purpose != schema.purpose and "other" not in (prior.purpose, schema.purpose):
        raise SmallpoolError(
            f"The prior is about {prior.purpose}, but the network predicts {schema.purpose}. "
            f"Train without it, or build one from public {schema.purpose} data."
        )


def are_opposite(first: Target, second: Target, purpose: Purpose) -> bool:
    """Whether one's event is the other's absence, as with churned = yes and retained = yes."""
    keys = [list(map(category_key, target.labels)) for target in (first, second)]
    if len(keys[0]) != 2:
        return False
    if keys[0] == keys[1][::-1] and keys[0][0] not in TRUTH:
        return True
    return {_counts_the_event(first, purpose), _counts_the_event(second, purpose)} == {True, False}


def match_columns(prior: Prior, schema: Schema, usable: Collection[int]) -> dict[int, int]:
    """{the prior's column: the schema's}, one to one. Names go before aliases, in listed order."""
    known: dict[str, list[tuple[int, int]]] = {}
    for own in sorted(usable):
        column = schema.columns[own]
        for rank, name in enumerate((column.name, *column.aliases)):
            known.setdefault(squash(name), []).append((rank, own))
    # 'Discount %' and 'Discount $' squash alike, so the exact spelling goes first.
    pairs = sorted(
        (own_rank > 0, rank, own_rank, name != schema.columns[own].name, theirs, own)
        for theirs, column in enumerate(prior.columns)
        for rank, name in enumerate((column.name, *column.aliases))
        for own_rank, own in known.get(squash(name), ())
    )
    matched: dict[int, int] = {}
    for *_, theirs, own in pairs:
        is_free = theirs not in matched and own not in matched.values()
        if is_free and _are_alike(prior.columns[theirs], schema.columns[own]):
            matched[theirs] = own
    return matched


def link_column(theirs: PriorColumn, schema: Schema, feature: Feature) -> Link:
    """
    Where a source is evidently in the network's unit, its scaling keeps the trees' thresholds
    exact. Otherwise a value counts by its place in the network, as it did in its source.
    """
    if theirs.categories:
        return Link(feature.column, match_categories(theirs, schema.columns[feature.column]))

    def distance(source: Scaling) -> float:
        # Another unit scales both. Members pull in their extremes, which shrinks only the sd.
        ratios = [feature.scale / source.sd]
        if source.mean > source.sd / 2 and feature.centre > 0:
            ratios.append(feature.centre / source.mean)
        ratio = np.abs(np.log(ratios)).min() / np.log(_SAME_UNIT_RATIO)
        return float(max(ratio, abs(feature.centre - source.mean) / source.sd / _SAME_UNIT_SHIFT))

    nearest = min(theirs.scalings, key=distance, default=None)
    if nearest and distance(nearest) < 1:
        return Link(feature.column, {}, nearest.mean, nearest.sd)
    return Link(feature.column, {}, feature.centre, feature.scale)


def match_categories(theirs: PriorColumn, own: Column) -> dict[int, int]:
    """{the prior's category: the schema's}, by index."""
    names = NO_YES if own.type == "boolean" else own.categories
    codes = {key: code for code, key in enumerate(meaning_keys(names))}
    return {k: codes[key] for k, key in enumerate(meaning_keys(theirs.categories)) if key in codes}


def meaning_keys(categories: tuple[str, ...]) -> list[str]:
    """True is yes. But among grades or counts, F is no more 'false' than 1 is 'true'."""
    keys = list(map(category_key, categories))
    is_yes_no = len(keys) == 2 and {TRUTH.get(key) for key in keys} == {True, False}
    return [NO_YES[TRUTH[key]] if is_yes_no else key.replace("_", " ") for key in keys]


def _are_alike(theirs: PriorColumn, own: Column) -> bool:
    return bool(match_categories(theirs, own)) if theirs.categories else own.type == "number"


def _counts_the_event(target: Target, purpose: Purpose) -> bool | None:
    """Whether the second label is the purpose's event, such as leaving for churn."""
    absence, event = (target.means_event(label, purpose) for label in target.labels)
    if event is None:
        return None if absence is None else not absence
    return event
