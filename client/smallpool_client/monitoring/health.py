"""How the model is doing at this business, for `status` and the page. It never leaves home."""

import numpy as np

from smallpool_client.monitoring.alerts import FEWEST_OUTCOMES, Alert, drift_alerts, outcome_alerts
from smallpool_client.monitoring.drift import ColumnDrift, drift
from smallpool_client.monitoring.logbook import InUse, Logbook
from smallpool_client.monitoring.measures import Estimate, measured
from smallpool_client.monitoring.tables import NONE, Index, Outcomes
from smallpool_shared.families.outputs import outputs_of
from smallpool_shared.schema.words import AGEING
from smallpool_shared.wire.records import Record

DAY = 86400
_RECENT_DAYS, _AT_LEAST, _AT_MOST = 90, 100, 5000
_DRIFT_DAYS, _DRIFT_ROWS = 30, 2000
_VERSIONS_SHOWN = 10


class Figures(Record):
    """From `outcomes` predictions. Labels have an `auc`, and numbers a root mean square `error`."""

    outcomes: int = 0
    coverage: Estimate | None = None
    auc: Estimate | None = None
    error: Estimate | None = None


class VersionFigures(Figures):
    model_version: int


class Health(Record):
    """
    `waiting` counts customers whose prediction has no outcome yet, and `outcomes` those that have
    had one. `by_version` is newest first, and `drift` has the columns that moved most first.
    """

    waiting: int = 0
    outcomes: int = 0
    target_coverage: float | None = None
    measures: tuple[str, ...] = ()  # those that the outcome has, once any has arrived
    recent: Figures = Figures()
    by_version: tuple[VersionFigures, ...] = ()
    drift: tuple[ColumnDrift, ...] = ()
    alerts: tuple[Alert, ...] = ()

    def lines(self) -> list[str]:
        recent = self.recent
        if not (self.waiting or self.outcomes or self.drift):
            return [
                "Monitoring: nothing to check yet. It follows rows scored with a blank outcome."
            ]
        lines = [f"Monitoring: {self.outcomes:,} outcomes matched, {self.waiting:,} awaited."]
        if recent.coverage:
            few = " That is too few to judge by." if recent.outcomes < FEWEST_OUTCOMES else ""
            lines.append(
                f"  Coverage {recent.coverage.in_words()} on the latest {recent.outcomes:,}, "
                f"against a target of {self.target_coverage:.0%}.{few}"
            )
        if recent.auc:
            lines.append(f"  AUC {recent.auc.in_words('.2f')}, where 0.5 is chance and 1 perfect.")
        if recent.error:
            lines.append(f"  Typical error {recent.error.in_words(',.4g')}.")
        if self.drift and not self.drift[0].has_drifted:
            lines.append("  The rows being scored show no clear drift from those learned from.")
        return lines + [f"ALERT: {alert.summary} {alert.detail}" for alert in self.alerts]


def health(book: Logbook) -> Health:
    with book.database.transaction():
        in_use, outcomes = book.get(InUse), book.outcomes.read()
        if in_use is None:
            return Health()
        index = book.predictions.index()
        index = index.take(~np.isin(index.marks(), book.known.read().marks()))
        columns = _drift(book, index, in_use)
    summary = Health(
        waiting=len(np.unique(index.keys[index.is_open > 0])),
        target_coverage=1 - in_use.alpha,
        drift=tuple(columns),
        alerts=tuple(drift_alerts(columns)),
    )
    if not outcomes:
        return summary
    recent, outputs = latest(outcomes), outputs_of(in_use.layout.target)
    by_version = tuple(
        VersionFigures.model_validate(
            measured(
                outcomes.take(outcomes.model_version == version), outputs, Figures.model_fields
            )
            | {"model_version": version}
        )
        for version in np.unique(outcomes.model_version)[::-1][:_VERSIONS_SHOWN].tolist()
    )
    return summary.model_copy(
        update={
            "outcomes": len(outcomes),
            "measures": outputs.measures,
            "recent": Figures.model_validate(measured(recent, outputs, Figures.model_fields)),
            "by_version": by_version,
            "alerts": (*outcome_alerts(recent, outputs, in_use.alpha), *summary.alerts),
        }
    )


def latest(outcomes: Outcomes) -> Outcomes:
    """Those of the 90 days up to the last arrival, but no fewer than 100 nor more than 5,000."""
    count = (outcomes.arrived_at > outcomes.arrived_at[-1] - _RECENT_DAYS * DAY).sum()
    return outcomes.take(slice(-np.clip(count, _AT_LEAST, _AT_MOST), None))


def _drift(book: Logbook, index: Index, in_use: InUse) -> list[ColumnDrift]:
    """Scoring a customer again adds no evidence, and a corrected file replaces a faulty one."""
    index = index.take(index.width == len(in_use.layout.columns))
    if not len(index):
        return []
    index = index.take(index.of_latest_call() & (index.at > index.at.max() - _DRIFT_DAYS * DAY))
    scored = book.predictions.fetch(index.take(slice(-_DRIFT_ROWS, None)))
    return drift(in_use.layout, in_use.training.values, scored.values, _ageing(index, in_use))


def _ageing(index: Index, in_use: InUse) -> list[str]:
    """An order log's customers are scored a horizon later than they are learned from."""
    training = in_use.training
    names = [
        column.name
        for column, values in zip(in_use.layout.columns, training.values.T, strict=True)
        if column.ages and not np.isnan(values).all()
    ]
    # A table that `smallpool orders` wrote has this many, and the same customers twice.
    is_table = len(names) >= len(AGEING) and np.isin(training.keys, index.keys).mean() > 0.5
    return names if is_table or (index.as_of != NONE).any() else []
