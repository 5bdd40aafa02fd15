"""Customers as they stood at a cutoff, with what they did next, and as they stand today."""

import datetime as dt

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.conforming.matching import table_name
from smallpool_client.files.reading.origin import Origin, origin_of
from smallpool_client.orders.log import Orders, read_orders
from smallpool_client.orders.settings import OrderLog
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.days import to_date, to_day

TARGET = "churned"

_DAYS_A_MONTH = 365.25 / 12


def customer_table(table: pd.DataFrame, log: OrderLog) -> pd.DataFrame:
    """
    Each customer appears as of the cutoff, with `churned`, and as of the log's last day, with that
    blank. A first-time buyer after the cutoff appears only in the second part.
    """
    orders = read_orders(table, log)
    today = int(orders.day.max())
    cutoff = _cutoff(log, int(orders.day.min()), today)
    past, present = (_as_of(orders, day, log.horizon) for day in (cutoff, today))
    if past.empty:
        raise SmallpoolError(f"Nobody had bought by {to_date(cutoff)}. Choose a later --cutoff.")
    came_back = (orders.amount >= 0) & (orders.day > cutoff) & (orders.day <= cutoff + log.horizon)
    past[TARGET] = ~past.index.isin(orders.customer[came_back])
    past[TARGET] = past[TARGET].astype("Int64")
    past_note = (
        f"To learn from: {len(past):,} customers as of {to_date(cutoff)}, of whom "
        f"{past[TARGET].mean():.0%} bought nothing in the next {log.horizon} days."
    )
    notes = (
        *origin_of(table).notes,
        *orders.notes,
        past_note,
        f"To score: {len(present):,} customers as of {to_date(today)}, the log's last day.",
    )
    name = f"The customer table from {table_name(table)}"
    origin = Origin(name, notes=notes, as_of=today, customers=len(present), past_note=past_note)
    return origin.attach(pd.concat([past, present], ignore_index=True))


def _cutoff(log: OrderLog, first: int, last: int) -> int:
    latest = last - log.horizon
    if latest < first:
        raise SmallpoolError(
            f"The log runs from {to_date(first)} to {to_date(last)}, which is too short to see who "
            f"stays away for {log.horizon} days. Export more history, or use a shorter horizon."
        )
    try:
        cutoff = to_day(dt.date.fromisoformat(log.cutoff)) if log.cutoff else latest
    except ValueError:
        raise SmallpoolError(f"The cutoff {log.cutoff} is not a real date.") from None
    if cutoff > latest:
        raise SmallpoolError(
            f"The log ends on {to_date(last)}, so it cannot show who stayed away for {log.horizon} "
            f"days after {log.cutoff}. Use a --cutoff up to {to_date(latest)}, or a lower horizon."
        )
    return cutoff


def _as_of(orders: Orders, today: int, horizon: int) -> pd.DataFrame:
    """From the lines up to `today` alone. All that a customer buys in one day is one order."""
    seen = orders.day <= today
    customer, age, amount = orders.customer[seen], today - orders.day[seen], orders.amount[seen]
    span = int(age.max(initial=0)) + 1

    def days(lines: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each distinct (customer, age in days), sorted by both."""
        return np.divmod(np.unique(customer[lines] * span + age[lines]), span)

    buyer, order_age = days(amount >= 0)
    buyers, newest, frequency = np.unique(buyer, return_index=True, return_counts=True)

    def count(whose: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.bincount(whose, minlength=len(orders.customers))[buyers]

    # Whole ten-thousandths add up exactly, in any order.
    spent = np.bincount(customer, np.rint(amount * 1e4), len(orders.customers))[buyers] / 1e4
    spent = np.maximum(spent, 0)  # a refund may be for something bought before the log began
    recent = count(buyer[order_age < horizon])
    return orders.customers.iloc[buyers].assign(
        tenure=np.round(order_age[newest + frequency - 1] / _DAYS_A_MONTH, 1),
        recency=order_age[newest],
        frequency=frequency,
        monetary=np.round(spent, 2),
        average_order=np.round(spent / frequency, 2),
        recent_orders=recent,
        trend=recent - count(buyer[order_age // horizon == 1]),
        refunds=count(days(amount < 0)[0]),
    )
