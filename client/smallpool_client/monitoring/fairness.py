"""How predictions treat each group of customers, by a column that the owner names."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd

from smallpool_client.files.conforming.conform import match_columns, to_rows
from smallpool_client.files.conforming.matching import wanted_names
from smallpool_client.monitoring.groups import groups_of
from smallpool_client.monitoring.health import Figures
from smallpool_client.monitoring.logbook import InUse
from smallpool_client.monitoring.measures import Estimate, measured, share
from smallpool_client.monitoring.monitor import Monitor
from smallpool_client.monitoring.tables import NONE, Outcomes, Scored, Table, find, last_of_each
from smallpool_shared.arrays import Integers
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.outputs import Outputs, outputs_of
from smallpool_shared.inference.shares import wilson
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema, Task
from smallpool_shared.wire.records import Record

SMALL_GROUP = 30
_COMPARED = {
    "flagged": "is flagged",
    "false_alarms": "is flagged wrongly",
    "missed": "is missed",
    "wrong": "gets the wrong label",
    "coverage": "is covered by the margins of error",
}


class Group(Figures):
    """
    `rows` were scored, and `outcomes` of them have had one since. Flagged means that the conformal
    set held the event alone. `false_alarms` is the share flagged among those without the event,
    and `missed` the share not flagged among those with it. `bias` is forecast less outcome.
    """

    name: str
    rows: int
    flagged: Estimate | None = None
    outcome_rate: Estimate | None = None
    false_alarms: Estimate | None = None
    missed: Estimate | None = None
    wrong: Estimate | None = None
    bias: Estimate | None = None


class Fairness(Record):
    column: str
    task: Task
    measures: tuple[str, ...]  # the fields of a group that this outcome has
    groups: tuple[Group, ...]
    notes: tuple[str, ...]


def fairness_report(
    monitor: Monitor, table: pd.DataFrame, column: str, mapping: Mapping[str, str] | None = None
) -> Fairness:
    """Groups are looked up in `table` now, so that a sensitive column is never stored."""
    in_use = monitor.get(InUse)
    if in_use is None:
        raise SmallpoolError("There is no model yet, so there are no predictions to compare.")
    column, names, codes = groups_of(table, column)
    rows, target = _rows(table, in_use.layout, mapping or {}), in_use.layout.target
    with monitor.database.transaction():
        data, outcomes = monitor.identify(rows), monitor.outcomes.read()
        index = monitor.predictions.index()
        index = index.take(index.of_latest_call())
        if outcomes:
            # A customer counts once, by their prediction that has an outcome, if one has.
            index = index.take(~np.isin(index.keys, outcomes.keys))
        index = index.take(last_of_each(index.marks()))
        pending = monitor.predictions.fetch(index) if len(index) else None
    outputs = outputs_of(target)
    waiting_in, settled_in = (_group_of(logged, data, codes) for logged in (pending, outcomes))
    groups = [
        _group(
            name,
            pending.take(waiting_in == code) if pending else None,
            outcomes.take(settled_in == code) if outcomes else None,
            outputs,
        )
        for code, name in enumerate(names)
        if code in waiting_in or code in settled_in
    ]
    if not groups:
        raise SmallpoolError(
            "None of these customers has a logged prediction. Score them with `smallpool client "
            "predict`, and name the file that holds them and the column."
        )
    unplaced = int((waiting_in == NONE).sum() + (settled_in == NONE).sum())
    notes = (*_differences(groups), *_cautions(groups, unplaced))
    return Fairness(
        column=column,
        task=target.task,
        measures=outputs.measures,
        groups=tuple(groups),
        notes=notes,
    )


def _rows(table: pd.DataFrame, schema: Schema, mapping: Mapping[str, str]) -> Rows:
    """The table needs no outcomes, and may hold nothing but identifiers and the groups."""
    known = wanted_names(schema)
    mapping = {name: own for name, own in mapping.items() if name in known and own in ("", *table)}
    matched = match_columns(table, schema, mapping)
    if matched.keys().isdisjoint(column.name for column in schema.columns):
        mapping = {name: own for name, own in mapping.items() if name in schema.identifiers}
        schema = schema.model_copy(update={"columns": ()})
    return to_rows(table, schema, {**mapping, schema.target.name: ""})


def _group_of(logged: Table | None, data: Table, codes: Integers) -> Integers:
    """By the same row if it is there, else by the customer, and only where that is unambiguous."""
    group = np.full(len(logged) if logged else 0, NONE)
    if logged:
        for wanted, among in ((logged.keys, data.keys), (logged.marks(), data.marks())):
            last, first = find(wanted, among), find(among, among)
            is_mixed = np.isin(wanted, among[codes != codes[first]])
            group = np.where((last == NONE) | is_mixed, group, codes[last])
    return group


def _group(name: str, pending: Scored | None, outcomes: Outcomes | None, outputs: Outputs) -> Group:
    flags = np.concatenate(
        [pending.flagged() if pending else [], outcomes.flagged if outcomes else []]
    )
    found: dict[str, object] = {}
    if outcomes:
        found |= measured(outcomes, outputs, Group.model_fields)
    if "flagged" in outputs.measures:
        found["flagged"] = share(flags.astype(bool))
    return Group.model_validate({"name": name, "rows": len(flags), **found})


def _differences(groups: list[Group]) -> Iterator[str]:
    """Each group against all others. Wilson intervals must part, at 5% over all the comparisons."""
    compared = {
        measure: [(group.name, found) for group in groups if (found := getattr(group, measure))]
        for measure in _COMPARED
    }
    # With two groups, the second comparison repeats the first.
    tests = [
        (measure, name, own, [other for _, other in shares if other is not own])
        for measure, shares in compared.items()
        for name, own in (shares if len(shares) > 2 else shares[1:])
    ]
    z = NormalDist().inv_cdf(1 - 0.025 / max(len(tests), 1))
    is_clear = False
    for measure, name, own, others in tests:
        count = sum(other.count for other in others)
        rest = sum(other.value * other.count for other in others) / count
        sides = sorted([(own.value, own.count), (rest, count)])
        (lower, m), (upper, n) = sides
        # Newcombe's interval for a difference of shares.
        margin = np.hypot(
            wilson(lower * m, m, z)[1] - lower, upper - wilson(min(upper * n, n), n, z)[0]
        )
        if min(m, n) >= 10 and upper - lower > margin:
            is_clear = True
            yield (
                f"'{name}' {_COMPARED[measure]} {'more' if own.value > rest else 'less'} often "
                f"than the rest: {own.value:.0%} against {rest:.0%}, which is beyond chance."
            )
    if tests and not is_clear:
        yield "No share differs between groups beyond chance. That does not show that none differs."


def _cautions(groups: list[Group], unplaced: int) -> Iterator[str]:
    if not any(group.outcomes for group in groups):
        yield "No outcome has arrived since these predictions, so their errors are not known yet."
    elif small := [f"'{group.name}'" for group in groups if group.outcomes < SMALL_GROUP]:
        yield f"Fewer than {SMALL_GROUP} outcomes, so too few to judge by: {', '.join(small)}."
    if unplaced:
        yield f"{unplaced:,} predictions are left out, as this table does not show their group."
    if any(group.flagged for group in groups):
        yield (
            "Groups with different outcome rates are flagged at different rates even by an "
            "accurate model. Acting on a flag can also change the outcome."
        )
