"""An order log as arrays."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smallpool_client.files.conforming.conform import business_names
from smallpool_client.files.conforming.keys import fold_email
from smallpool_client.files.conforming.matching import find_column, match_names, table_name
from smallpool_client.files.reading.cells import Cells
from smallpool_client.files.reading.dates import read_dates
from smallpool_client.files.reading.numbers import read_numbers
from smallpool_client.files.reading.origin import cell_error, quote, quote_all
from smallpool_client.files.reading.text import BLANKS
from smallpool_client.orders.settings import ROLES, NotAnOrderLog, OrderLog
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.days import to_date

CUSTOMER = "customer_id"

# Never a bare 'id': in an order log that is the order's.
_SPELLINGS = {
    "customer": "customer_id customer_number customer_no cust_id client_id member_id user_id "
    "customer client member customer_email email buyer customer_name",
    "date": "order_date purchase_date invoice_date transaction_date sale_date date ordered_at "
    "created_at timestamp datetime paid_at day",
    "amount": "amount order_amount total_amount order_total line_total total order_value "
    "net_sales sales revenue value spend",
}
_YEAR, _HOLIDAY = 365, 14
_DAYS_TO_JUDGE = 20


@dataclass(frozen=True)
class Orders:
    """Line i is from `customers.iloc[customer[i]]`. A negative amount is a refund."""

    customers: pd.DataFrame
    customer: NDArray[np.intp]
    day: NDArray[np.int64]
    amount: NDArray[np.float64]
    notes: tuple[str, ...]


def read_orders(table: pd.DataFrame, log: OrderLog) -> Orders:
    columns_taken = [role_column(table, log, role) for role in ROLES]
    taken = ", ".join(
        f"{role} from {quote(own)}" for role, own in zip(ROLES, columns_taken, strict=True)
    )
    if len(set(columns_taken)) < len(ROLES):
        raise SmallpoolError(f"One column cannot give two things: {taken}. Choose another.")
    who, when, paid = (Cells(table, own) for own in columns_taken)
    amount, day = read_numbers(paid), read_dates(when)
    named = np.array([text.casefold() not in BLANKS for text in who.texts], bool)[who.codes]
    if not named.any():
        raise SmallpoolError(f"{table_name(table)} has no order with a customer.")
    _check_dates(when, day, named, log.horizon)
    notes = [f"Read as an order log: {taken}."]
    if anonymous := int((~named).sum()):
        notes.append(f"Lines left out because they have no customer: {anonymous:,}.")
    if unpriced := int(np.isnan(amount[named]).sum()):
        notes.append(f"Lines with no amount, counted as purchases of 0: {unpriced:,}.")
    texts = list(map(fold_email, who.texts))
    # Shorter first puts 9 before 10, and makes the result independent of the log's order.
    ids = np.array(sorted(set(texts), key=lambda text: (len(text), text)), dtype=object)
    code = pd.Index(ids).get_indexer(pd.Index(texts, dtype=object))[who.codes]
    spellings = Counter(text.casefold() for text in ids if text.casefold() not in BLANKS)
    if alike := [text for text in ids if spellings[text.casefold()] > 1]:
        pair = [text for text in alike if text.casefold() == alike[0].casefold()][:2]
        notes.append(
            f"IDs that differ only in letter case, counted as separate customers: {len(alike):,}, "
            f"such as {quote_all(pair)}."
        )
    columns = {}
    if log.business:
        names = business_names(table, log.business)
        business, businesses = pd.factorize(names, sort=True)
        code = code + business * len(ids)
    codes, customer = np.unique(code[named], return_inverse=True)
    columns[CUSTOMER] = ids[codes % len(ids)]
    if log.business:
        columns[str(names.name)] = businesses.to_numpy()[codes // len(ids)]
    days, amounts = day[named].astype(np.int64), np.nan_to_num(amount[named])
    return Orders(pd.DataFrame(columns), customer, days, amounts, tuple(notes))


def role_column(table: pd.DataFrame, log: OrderLog, role: str) -> str:
    if chosen := getattr(log, role):
        try:
            return find_column(table, chosen, role)
        except SmallpoolError as error:
            raise NotAnOrderLog(str(error)) from None
    first, *others = _SPELLINGS[role].split()
    if found := match_names(table, {first: tuple(others)}, {}):
        return found[first]
    raise NotAnOrderLog(
        f"{table_name(table)} has no column that looks like the order's {role}. Choose one of "
        f"{quote_all(list(map(str, table.columns)), 30)} with --map {role}=NAME."
    )


def _check_dates(
    when: Cells, day: NDArray[np.float64], named: NDArray[np.bool_], horizon: int
) -> None:
    if (undated := np.isnan(day) & named).any():
        cause = "the date is blank. Fill it in or remove the line."
        raise cell_error(when.table, int(undated.argmax()), when.name, cause)
    # The log's last day stands for today, so a mistyped date could make everyone a lost customer.
    days, lines = np.unique(day[named], return_counts=True)
    gaps, earlier, hundredth = np.diff(days), np.cumsum(lines)[:-1], lines.sum() / 100
    later, few = lines.sum() - earlier, np.clip(hundredth, 3, 10)
    # Sparse and seasonal logs have had long gaps before. One after a stray early date is no proof.
    longest = np.maximum.accumulate(np.append(0, gaps * (earlier > few)))[:-1]
    stray = (gaps > np.maximum(3 * longest, max(horizon / 3, _HOLIDAY))) & (later <= few)
    stray[:_DAYS_TO_JUDGE] = False
    stray |= (gaps > _YEAR) & (later <= max(hundredth, 1))
    if stray.any():
        before, after = days[stray.argmax()], days[stray.argmax() + 1]
        cause = (
            f"{to_date(after)} is {after - before:,.0f} days after the order before it "
            f"({to_date(before)}), so customers would seem to have left. Correct the date, or "
            "remove the lines from that day on."
        )
        raise cell_error(when.table, int((day == after).argmax()), when.name, cause)
