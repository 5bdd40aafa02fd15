"""A business's own column names, matched to the schema's."""

from collections.abc import Mapping
from difflib import SequenceMatcher

import pandas as pd

from smallpool_client.files.reading.origin import origin_of, quote, quote_all
from smallpool_client.files.reading.totals import is_value
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import Schema
from smallpool_shared.schema.words import squash, words_of

Wanted = Mapping[str, tuple[str, ...]]  # each name and its aliases

_IDENTIFIER_ALIASES = (
    *("customer_id", "customer", "customer_number", "customer_no", "cust_id", "client_id"),
    *("member_id", "member_number", "user_id", "id"),
)


def match_columns(
    table: pd.DataFrame, schema: Schema, mapping: Mapping[str, str] | None = None
) -> dict[str, str]:
    """
    {the schema's name: the table's}, for the columns, target and identifiers that the table has.
    `mapping` has the same form and comes first; an empty name in it says "we have no such column".
    """
    return match_names(table, wanted_names(schema), mapping or {})


def wanted_names(schema: Schema) -> Wanted:
    wanted = {part.name: part.aliases for part in schema.parts()}
    usual = set(map(squash, _IDENTIFIER_ALIASES))
    for name in schema.identifiers:
        wanted[name] = _IDENTIFIER_ALIASES if squash(name) in usual else ()
    return wanted


def match_names(table: pd.DataFrame, wanted: Wanted, mapping: Mapping[str, str]) -> dict[str, str]:
    """Exact names go first, then names in another spelling, then aliases in their listed order."""
    for name in mapping.keys() - wanted.keys():
        raise SmallpoolError(f"The mapping names {quote(name)}. {_hint(name, list(wanted))}")
    free = {str(label): label for label in table.columns.tolist()}
    matched: dict[str, str] = {}
    for name, own in mapping.items():
        if own and (found := own if own in free else _lookalike(table, own, free, name)):
            matched[name] = free.pop(found)
    waiting = [name for name in wanted if name not in matched and mapping.get(name) != ""]
    for name in waiting:
        if name in free:
            matched[name] = free.pop(name)
    for use_aliases in (False, True):
        for name in waiting:
            for spelling in wanted[name] if use_aliases else (name,):
                if name not in matched and (found := _lookalike(table, spelling, free, name)):
                    matched[name] = free.pop(found)
    for name, own in matched.items():
        if name not in mapping and f"{own} (2)" in free:
            raise _two_candidates(table, name, own, f"{own} (2)")
    return {name: matched[name] for name in wanted if name in matched}


def suggest_columns(
    table: pd.DataFrame, schema: Schema, mapping: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Likely matches for what is still unmatched, in the form of a mapping. A person confirms."""
    matched = match_columns(table, schema, mapping)
    free = [str(own) for own in table.columns if own not in matched.values()]
    scored = [
        (max(_likeness(spelling, own) for spelling in (name, *aliases)), name, own)
        for name, aliases in wanted_names(schema).items()
        if name not in matched and (mapping or {}).get(name) != ""
        for own in free
    ]
    suggestions: dict[str, str] = {}
    for score, name, own in sorted(scored, reverse=True):
        if score >= 0.75 and name not in suggestions and own not in suggestions.values():
            suggestions[name] = own
    return suggestions


def find_column(table: pd.DataFrame, name: str, role: str) -> str:
    """The table's own spelling of a column that the user named as its `role`."""
    found = match_names(table, {str(name): ()}, {})
    if not found:
        hint = _hint(str(name), [str(own) for own in table.columns])
        raise SmallpoolError(f"{table_name(table)} has no {role} column {quote(name)}. {hint}")
    return found[str(name)]


def table_name(table: pd.DataFrame) -> str:
    return origin_of(table).name or "The table"


def _lookalike(table: pd.DataFrame, spelling: str, free: dict[str, str], name: str) -> str | None:
    key = squash(spelling)
    found = [own for own in free if squash(own) == key]
    if len(found) > 1:
        # 'Discount %' and 'Discount $' differ only in what squashing removes.
        closer = [own for own in found if own.strip().casefold() == spelling.casefold()]
        if len(closer) != 1:
            raise _two_candidates(table, name, *found[:2])
        return closer[0]
    return found[0] if found else None


def _two_candidates(table: pd.DataFrame, name: str, first: str, second: str) -> SmallpoolError:
    return SmallpoolError(
        f"{table_name(table)} has two columns that could be {quote(name)}: {quote(first)} and "
        f"{quote(second)}. Rename or remove one."
    )


def _likeness(first: str, second: str) -> float:
    words, others = set(words_of(first)), set(words_of(second))
    contained = bool(words and others) and (words <= others or others <= words)
    matcher = SequenceMatcher(None, squash(first), squash(second))
    spelling = matcher.ratio() if matcher.quick_ratio() >= 0.6 else 0.0
    return max(spelling, 0.75 + 0.2 * spelling if contained else 0.0)


def _hint(name: str, names: list[str]) -> str:
    closest = max(names, key=lambda other: _likeness(name, other), default="")
    if _likeness(name, closest) >= 0.6:
        return f"Did you mean {quote(closest)}?"
    advice = " If those are values, add a header row." if any(map(is_value, names)) else ""
    return f"Choose one of: {quote_all(names, 30)}.{advice}"
