"""What the rest of the client tells the monitor: predictions made, data read, models adapted."""

import time
from collections.abc import Callable

import numpy as np

from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_client.local.model import Forecast, LocalModel
from smallpool_client.monitoring.logbook import InUse, Logbook
from smallpool_client.monitoring.matching import Matches, known_after, match_orders, match_rows
from smallpool_client.monitoring.tables import NONE, UNSENT, Index, Outcomes, Scored, Table
from smallpool_client.monitoring.versions import KeptModels
from smallpool_shared.arrays import Words
from smallpool_shared.families.registry import family_for
from smallpool_shared.folds import scramble
from smallpool_shared.schema.rows import Rows

MAX_OUTCOMES = 50_000
_TRAINING_SAMPLE = 2000


class Monitor(Logbook):
    def record(
        self,
        version: int,
        model: LocalModel,
        rows: Rows,
        forecast: Forecast | None = None,
        as_of: int | None = None,
        leave_out: Words | None = None,
    ) -> None:
        """Log a prediction for each row. `as_of` is the last day of their order log, if any."""
        keep = (
            np.ones(len(rows), dtype=bool) if leave_out is None else ~np.isin(rows.keys, leave_out)
        )
        if not keep.any():
            return
        forecast = model.forecast(rows) if forecast is None else forecast
        margins = forecast.region.array
        with self.database.transaction():
            scored = Scored(
                **vars(self.identify(rows)),
                values=rows.values,
                expected=forecast.expected,
                margins=np.asarray(margins, dtype=float),
            )
            # An old export asks about days that the business has already seen.
            is_stale = as_of is not None and as_of < self.facts.get("last_order_day", as_of)
            is_open = np.isnan(rows.y) & (not is_stale)
            day = NONE if as_of is None else as_of
            self.predictions.append(scored.take(keep), is_open[keep], time.time(), version, day)
            self.mark_changed()

    def see_data(self, rows: Rows, known_at: float | None = None) -> None:
        """
        Take in all of the business's rows, before any model learns from them. `known_at` is when
        they were saved, if that is known: a prediction made since then does not count.
        """
        with self.database.transaction():
            known, data = self.known.read(), self.identify(rows)
            if self.facts.get("has_seen_data"):
                index = self.predictions.index()
                self._settle(index, match_rows(index, known, data, rows.y, known_at or time.time()))
            self.known.replace(known, known_after(known, data, rows.y))
            self.facts.set(has_seen_data=1)
            self.mark_changed()

    def see_orders(
        self, last_day: int, horizon: int, as_of: Callable[[int], Rows], known_at: float | None
    ) -> None:
        """
        For an order log, before `see_data`. `as_of(day)` gives the customers as they stood on that
        day, with what they did in the `horizon` days after it.
        """
        with self.database.transaction():
            self.facts.set(last_order_day=last_day)
            due = "SELECT min(as_of) FROM calls WHERE as_of != ? AND as_of <= ?"
            while (day := self.database.value(due, NONE, last_day - horizon)) is not None:
                index = self.predictions.index()
                rows, at = as_of(day).labelled(), known_at or time.time()
                self._settle(
                    index, match_orders(index, day, horizon, self.identify(rows), rows.y, at)
                )

    def see_model(self, version: int, model: LocalModel, training: Rows) -> None:
        """Call after each adaptation, with the rows that it used, under the model's schema."""
        training = training.labelled()
        sample = training.take(np.argsort(scramble(training.keys))[:_TRAINING_SAMPLE])
        with self.database.transaction():
            last = self.get(InUse)
            replaced = last.number if last and last.number < version else None
            KeptModels(self.database).keep(version, model, replaced)
            self.put(InUse(number=version, layout=model.layout, alpha=model.alpha, training=sample))
            if model.standing.rows:
                self.facts.set(usual_loss=min(model.standing.with_network, model.standing.alone))
            self.mark_changed()

    def identify(self, rows: Rows) -> Table:
        """Hashes only the schema's first columns, so that rows stay the same when it gains more."""
        width = self.facts.get("first_width")
        if width is None:
            self.facts.set(first_width=(width := rows.values.shape[1]))
        contents = whole = keys_from_values(rows.values)
        if width < rows.values.shape[1]:
            contents = keys_from_values(rows.values[:, :width])
        return Table(keys=np.where(rows.keys == whole, contents, rows.keys), contents=contents)

    def _settle(self, index: Index, matches: Matches) -> None:
        in_use = self.get(InUse)
        if in_use is not None and len(matches.places):
            # Scrambled, so that the latest outcomes are a fair sample of one large arrival.
            order = np.argsort(scramble(index.marks()[matches.places]))[:MAX_OUTCOMES]
            logged, y = index.take(matches.places[order]), matches.y[order]
            versions = np.where(matches.has_others[order], logged.model_version, in_use.number)
            scored = self.predictions.fetch(logged)
            covered = family_for(in_use.layout.target).region_from(scored.margins).covers(y)
            rows = Rows(values=scored.values, y=y, keys=scored.keys)
            outcomes = Outcomes(
                keys=matches.keys[order],
                contents=logged.contents,
                model_version=logged.model_version,
                predicted_at=logged.at,
                arrived_at=np.full(len(y), time.time()),
                y=y,
                expected=scored.expected,
                covered=covered,
                flagged=scored.flagged(),
                usual_loss=np.full(len(y), self.facts.get("usual_loss", np.nan)),
                **KeptModels(self.database).compare(versions, logged, rows)._asdict(),
                arrived_under=np.full(len(y), in_use.number),
                coverage_batch=np.full(len(y), UNSENT),
                comparison_batch=np.full(len(y), UNSENT),
            )
            earlier = self.outcomes.read()
            outcomes = Outcomes.joined([earlier, outcomes])
            is_old = np.arange(len(outcomes)) < len(outcomes) - MAX_OUTCOMES
            self.outcomes.replace(earlier, outcomes.without(is_old))
        self.predictions.drop(index, matches.is_settled)
