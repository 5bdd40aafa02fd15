"""The ranked list: its filters, order, pages and export."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.reading.numbers import parse_number
from smallpool_client.files.reading.origin import quote
from smallpool_client.files.writer import write_table
from smallpool_client.local.gain import Offer, largest_first, stake_column
from smallpool_client.local.model import LocalModel
from smallpool_client.pages.views import words
from smallpool_client.pages.views.desk import Desk, Fields, task
from smallpool_client.pages.views.listing import Listing, current_listing
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.errors import SmallpoolError

PAGE_ROWS = 25


@task
def customers(desk: Desk, fields: Fields) -> Fields:
    shown: Fields = {"problems": desk.home.problems()}
    try:
        listing = current_listing(desk)
    except SmallpoolError as error:
        return shown | {"unusable": str(error), "is_upload": desk.facts.page_listed is not None}
    if listing is None:
        return shown
    results, label = listing.scored.table, outcome_of(listing.model, fields)
    try:
        offer = offer_of(fields, label)
        gains = offer.gains(results, listing.table) if offer else None
    except SmallpoolError as error:
        offer, gains, shown["offer_problem"] = None, None, str(error)
    order, sort = _order(listing, fields, label, gains)
    pages = max(-(-len(order) // PAGE_ROWS), 1)
    page = min(max(fields["page"], 1), pages)
    start, stakes = (page - 1) * PAGE_ROWS, results[stake_column(results, label)].to_numpy()
    counts, outputs = results["action"].value_counts(), words.outputs(listing.model)
    return shown | {
        "file": listing.name,
        "is_upload": listing.is_upload,
        "total": len(results),
        "settled": listing.settled,
        "are_all_known": listing.are_all_known,
        "version": listing.scored.version,
        "notes": [note for note in listing.scored.notes if note not in shown["problems"]],
        "measure": words.measure(listing.model.layout, outputs, words.place(outputs, label)),
        "phrases": outputs.phrases._asdict(),
        "labels": outputs.choices,
        "label": label,
        "actions": sorted(
            ({"action": a, "count": int(n), **words.advice(str(a))} for a, n in counts.items()),
            key=lambda entry: ("bad", "warn", "good", "plain").index(str(entry["tone"])),
        ),
        "value_columns": listing.number_columns,
        "offer": offer.summary(gains) if offer and gains is not None else None,
        "sort": sort,
        "matching": len(order),
        "page": page,
        "pages": pages,
        "customers": [
            _row(listing, position, stakes[position], gains) | {"rank": start + k + 1}
            for k, position in enumerate(order[start : start + PAGE_ROWS].tolist())
        ],
    }


@task
def export(desk: Desk, fields: Fields) -> bytes:
    """Every row that passes the filters, in the order shown."""
    listing = required_listing(desk)
    results, label = listing.scored.table, outcome_of(listing.model, fields)
    offer, gains = offer_of(fields, label), None
    if offer:
        gains = offer.gains(results, listing.table)
        results = offer.added_to(results, listing.table)
    if results.columns[0] == "prediction":  # once sorted, nothing else would say whose row it is
        rows = pd.Series(map(listing.customer, range(len(results))), results.index, name="row")
        results = pd.concat([rows, results], axis=1)
    with TemporaryDirectory(dir=desk.home.folder) as folder:
        path = Path(folder) / f"customers.{fields['form']}"
        write_table(results.iloc[_order(listing, fields, label, gains)[0]], path)
        return path.read_bytes()


def required_listing(desk: Desk) -> Listing:
    if (listing := current_listing(desk)) is None:
        raise SmallpoolError("There are no customers to show. Add a file first.")
    return listing


def outcome_of(model: LocalModel, fields: Fields) -> str | None:
    """Of several classes, the one to rank by: at first the rarest."""
    if not (choices := words.outputs(model).choices):
        return None
    if fields.get("outcome") in choices:
        return str(fields["outcome"])
    return choices[int(np.argmin(model.label_shares or [0]))]


def offer_of(fields: Fields, label: str | None) -> Offer | None:
    if not (fields["value"] or fields["value_column"]):
        if fields["cost"]:
            raise SmallpoolError("Give a customer's value too: an amount, or a column.")
        return None
    value = fields["value_column"] or _number(fields["value"])
    success = _number(fields["success"].rstrip("% ") or "100") / 100
    return Offer(value, _number(fields["cost"] or "0"), success, label)


def _number(text: str) -> float:
    number = parse_number(text.strip())
    if number is None or number.point is None:
        raise SmallpoolError(f"{quote(text)} is not an amount. Write it like 1250.50.")
    return number.point


def _order(
    listing: Listing, fields: Fields, label: str | None, gains: FloatsWithBlanks | None
) -> tuple[NDArray[np.intp], str]:
    """The positions that pass the filters, sorted, and the name of the order."""
    results, sort = listing.scored.table, fields["sort"]
    if not sort or (sort.endswith("gain") and gains is None):
        sort = "-figure" if gains is None else "-gain"
    if sort.endswith("customer"):
        order = listing.sort_keys.array.argsort(kind="stable", ascending=sort == "customer")
    else:
        stakes = results[stake_column(results, label)].to_numpy()
        numbers = gains if gains is not None and sort.endswith("gain") else stakes
        order = largest_first(numbers if sort.startswith("-") else -numbers)
    passes = np.ones(len(results), dtype=bool)
    if fields["action"]:
        passes &= (results["action"] == fields["action"]).to_numpy()
    if text := fields["search"].strip():
        passes &= _holds(listing.identifiers, text) | _holds(results["reasons"], text)
    return np.asarray(order[passes[order]]), sort


def _holds(texts: "pd.Series[Any]", text: str) -> NDArray[np.bool_]:
    return texts.str.contains(text, case=False, regex=False).to_numpy(bool)


def _row(listing: Listing, position: int, stake: float, gains: FloatsWithBlanks | None) -> Fields:
    outputs, row = words.outputs(listing.model), listing.scored.table.iloc[position]
    return {
        "position": position,
        "name": listing.customer(position),
        "figure": outputs.say(stake),
        "share": outputs.full and float(stake) / outputs.full,
        "range": words.interval(outputs, row),
        "gain": None if gains is None else words.money(gains[position]),
        "likeliest": str(row["prediction"]),
        "reasons": row["reasons"],
        **words.advice(row["action"]),
    }
