"""From an added file to a confirmed list. Nothing here touches the data that is learned from."""

import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from smallpool_client.files.checking.check import check_table
from smallpool_client.files.conforming.matching import match_columns, suggest_columns, wanted_names
from smallpool_client.files.reading.options import DEFAULT_ENCODING
from smallpool_client.files.reading.origin import origin_of, quote
from smallpool_client.home import uploads
from smallpool_client.orders.log import role_column
from smallpool_client.orders.settings import ROLES, OrderLog
from smallpool_client.pages.views.desk import Desk, Fields, task
from smallpool_client.pages.views.listing import listing_of, read
from smallpool_client.source import Source
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire.records import first_problem
from smallpool_shared.wording import listed

_MOST_OPTIONS = 20_000  # beyond this, each menu offers only the columns that are not in use


@task
def add(desk: Desk, fields: Fields) -> Fields:
    """A new file is read as the business's own data is, whatever the last one needed."""
    usual = desk.business.source()
    try:
        new = {"location": fields["path"], "query": "", "sheet": None}
        draft = usual.model_copy(update=new | {"mapping": desk.confirmed_names()})
        desk.facts.page_draft = draft.to_bytes()
    finally:
        _tidy(desk)
    return {}


@task
def columns(desk: Desk, fields: Fields) -> Fields:
    if (draft := desk.draft()) is None:
        return {}
    shown: Fields = {
        "file": Path(draft.location).name,
        "draft": Path(draft.location).parent.name,
        "reading": draft.model_dump(include={"encoding", "sheet", "decimal", "date_order"}),
        "is_orders": draft.orders is not None,
    }
    try:
        if draft.orders:
            shown |= _roles(desk, draft, draft.orders)
            if missing := [role for role, own in shown["roles"].items() if not own]:
                raise SmallpoolError(
                    f"Choose below which column holds each order's {listed(missing, len(ROLES))}. "
                    "If the file has one row for each customer, untick “It is an order log”."
                )
        return shown | _matches(desk, read(desk, draft), draft.mapping)
    except SmallpoolError as error:
        return shown | {"unreadable": str(error)}


@task
def reread(desk: Desk, fields: Fields) -> Fields:
    draft = _draft(desk, fields)
    options = {name: fields.get(name) or None for name in ("sheet", "decimal", "date_order")}
    options["encoding"] = fields.get("encoding") or DEFAULT_ENCODING
    horizon = desk.business.schema().horizon
    usual = draft.orders or desk.business.source().orders or OrderLog(horizon=horizon)
    roles = {role: fields[role] for role in ROLES if role in fields}
    options["orders"] = usual.model_copy(update=roles) if fields.get("orders") else None
    try:
        changed = Source.model_validate(dict(draft) | options | {"mapping": desk.confirmed_names()})
    except ValidationError as error:
        raise SmallpoolError(f"That choice is not valid: {first_problem(error)}.") from None
    desk.facts.page_draft = changed.to_bytes()
    return {}


@task
def confirm(desk: Desk, fields: Fields) -> Fields:
    """The list in use stays until the new one has been scored."""
    draft, schema = _draft(desk, fields), desk.model().layout
    mapping = {name: fields.get(f"column-{k}", "") for k, name in enumerate(wanted_names(schema))}
    chosen = {name: own for name, own in mapping.items() if own}
    owns = list(chosen.values())
    if twice := next((own for own in owns if owns.count(own) > 1), None):
        raise SmallpoolError(f"Your column {quote(twice)} is chosen twice. Choose it once.")
    draft = draft.model_copy(update={"mapping": mapping})
    desk.facts.page_draft = draft.to_bytes()
    if not check_table(read(desk, draft), schema, mapping).ok:
        raise SmallpoolError("The file cannot be used until what is marked below is fixed.")
    listing_of(desk, draft, is_upload=True)
    with desk.facts.together():
        desk.facts.page_draft = None
        desk.facts.page_listed = draft.to_bytes()
        desk.facts.page_mapping = json.dumps(chosen)
    _tidy(desk)
    return {}


@task
def remove(desk: Desk, fields: Fields) -> Fields:
    if fields.get("draft"):
        desk.facts.page_draft = None
    else:
        desk.facts.page_listed = None
    desk.drop("header")
    desk.drop("table")
    desk.drop("listing")
    _tidy(desk)
    return {}


def _draft(desk: Desk, fields: Fields) -> Source:
    draft = desk.draft()
    if draft is None or Path(draft.location).parent.name != fields.get("draft"):
        raise SmallpoolError("That form was for a file that is no longer waiting. Start from here.")
    return draft


def _tidy(desk: Desk) -> None:
    sources = filter(None, (desk.draft(), desk.listed()))
    uploads.erase(desk.home, but=tuple(source.location for source in sources))


def _roles(desk: Desk, draft: Source, log: OrderLog) -> Fields:
    """The file's own columns, and the one taken for each role. Blank where none is."""
    plain = draft.model_copy(update={"orders": None, "mapping": {}})
    header = desk.kept("header", plain, lambda: plain.load().head(0).copy())
    roles = dict.fromkeys(ROLES, "")
    for role in ROLES:
        with suppress(SmallpoolError):
            roles[role] = role_column(header, log, role)
    return {"roles": roles, "header": [str(own) for own in header.columns]}


def _matches(desk: Desk, table: pd.DataFrame, mapping: dict[str, str]) -> Fields:
    model = desk.model()
    schema, names = model.layout, wanted_names(model.layout)
    mapping = {name: own for name, own in mapping.items() if name in names}
    guesses = suggest_columns(table, schema, mapping)
    matched = match_columns(table, schema, mapping | guesses)
    check = check_table(table, schema, mapping | guesses)
    summaries = {report.name: report.summary for report in check.columns}
    is_wide = len(names) * table.shape[1] > _MOST_OPTIONS
    rows = [
        {
            "field": f"column-{k}",
            "name": name,
            "own": matched.get(name, ""),
            "is_guess": name in guesses,
            "is_needed": name in model.columns_held,
            "is_outcome": name == schema.target.name,
            "summary": summaries.get(name, ""),
        }
        for k, name in enumerate(names)
    ]
    return {
        "rows": check.rows,
        "customers": check.customers,
        "known": check.labelled,
        "matches": sorted(rows, key=lambda row: row["name"] not in schema.identifiers),
        "options": list(check.unused) if is_wide else [str(own) for own in table.columns],
        "unused": check.unused,
        "notes": origin_of(table).scoring_notes,
        "findings": [
            vars(f) for f in check.findings if f.blocking or f.kind not in ("missing", "constant")
        ],
    }
