"""
A business's side of the sum primitive, with no I/O.

Steps of a run only go forward. A step that is asked again gets the same answer, so that a new
roster or a restart learns nothing new.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from smallpool_client.answering import rules
from smallpool_client.answering.budget import BudgetStatus
from smallpool_client.answering.guarded import GuardedWorkspace
from smallpool_client.answering.rules import Limits
from smallpool_client.answering.snapshot import Snapshot, next_snapshot
from smallpool_client.local.adapt import Adapted, Fits, adapt, finish
from smallpool_client.local.model import LocalModel
from smallpool_shared.errors import Refusal
from smallpool_shared.inference.conformal import Calibration
from smallpool_shared.inference.factor import Factor
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.fixed_point import to_words
from smallpool_shared.sums.state import State
from smallpool_shared.sums.workspace import THIS_RUN, Workspace
from smallpool_shared.threads import one_thread
from smallpool_shared.wire.records import Record, Words

_COUNTED = "counted/"
_RUNS_KEPT = 4


class LastAnswer(Record):
    kind: ClassVar[str] = "last answer"

    run: str
    step: int
    query_kind: str
    words: Words


class CountedRuns(Record):
    """The latest runs whose model holds this business's factor, oldest first."""

    kind: ClassVar[str] = "runs"

    runs: tuple[str, ...] = ()


class Member:
    def __init__(
        self,
        schema: Schema,
        rows: Rows,
        limits: Limits | None = None,
        stored: Mapping[str, bytes] | None = None,
    ) -> None:
        self.schema = schema
        self.limits = limits or Limits()
        self._rows = rows.labelled()
        self._state = State(stored or {})
        self._work: Workspace | None = None
        self._scored: tuple[str, Rows, Adapted] | None = None

    def changes(self) -> dict[str, bytes]:
        """State to store before an answer leaves. Empty bytes mean that the item is gone."""
        return self._state.changes()

    def update(self, rows: Rows) -> None:
        self._rows = rows.labelled()

    def forget(self, keys: Words) -> None:
        """Also drops every summary that was made from those rows, and ends a run in progress."""
        self._rows = self._rows.take(~np.isin(self._rows.keys, keys))
        if snapshot := self._state.get(Snapshot):
            self._state.put(snapshot.without(keys))
        self._state.drop(THIS_RUN)
        self._state.drop(_COUNTED)
        self._work = self._scored = None

    def snapshot_would_move(self) -> bool:
        last = self._state.get(Snapshot)
        return next_snapshot(last, self.schema, self._rows) is not last

    def budget(self) -> BudgetStatus | None:
        return None

    def answer(self, ask: Ask) -> Words:
        rules.check_ask(ask, self.limits)
        last = self._state.get(LastAnswer, THIS_RUN)
        if last is None or last.run != ask.run:
            self._open_run(ask)
        elif (ask.step, ask.query.kind, ask.query.size()) == (
            last.step,
            last.query_kind,
            last.words.size,
        ):
            return last.words
        elif ask.step != last.step + 1:
            raise Refusal("the query came out of order")
        else:
            self._keep_counted_factor(ask.run)
        words = self._compute(ask)
        last = LastAnswer(run=ask.run, step=ask.step, query_kind=ask.query.kind, words=words)
        self._state.put(last, THIS_RUN)
        return words

    def adapt(self, model: PooledModel) -> LocalModel:
        """The business's own model, from the published one and its current rows."""
        rows = align(self._rows, self.schema, model.layout)
        with one_thread():
            return finish(model, self._adapted(model, rows))

    def fits(self, model: PooledModel) -> Fits:
        """What `adapt` rests on, with each row's left-out scores, for the business's own report."""
        with one_thread():
            return self._adapted(model, align(self._rows, self.schema, model.layout)).fits

    def _open_run(self, ask: Ask) -> None:
        if ask.step != 0:
            raise Refusal("it has no record of this run's earlier rounds")
        snapshot = next_snapshot(self._state.get(Snapshot), self.schema, self._rows)
        rules.check_rows(snapshot.rows, self.schema, self.limits)
        self._state.put(snapshot)
        self._state.drop(THIS_RUN)
        self._work = self._scored = None

    def _compute(self, ask: Ask) -> Words:
        query = ask.query
        try:
            with one_thread(), np.errstate(all="ignore"):
                values = query.flatten(query.answer(self._workspace()))
        except Refusal:
            raise
        except (ValueError, IndexError, ArithmeticError) as error:
            raise Refusal("the query does not fit the network's schema") from error
        return to_words(values, query.bits, len(ask.roster))

    def _workspace(self) -> Workspace:
        if self._work is None:
            snapshot = self._state.get(Snapshot)
            if snapshot is None or snapshot.layout != self.schema:
                raise Refusal("the schema changed during the run")
            self._work = GuardedWorkspace(self.schema, self._state, snapshot.rows, self._score)
        return self._work

    def _score(self, model: PooledModel, rows: Rows) -> Calibration:
        if model.layout != self.schema:
            raise Refusal("the model is for another schema")
        return self._adapted(model, rows).calibration

    def _adapted(self, model: PooledModel, rows: Rows) -> Adapted:
        """The model that was scored for calibration is usually the very one to keep."""
        fit = model.fit_fingerprint()
        if self._scored is None or self._scored[0] != fit or not _same(self._scored[1], rows):
            self._scored = (fit, rows, adapt(model, rows, self._counted_factor(model)))
        return self._scored[2]

    def _keep_counted_factor(self, run: str) -> None:
        """Being asked the next step shows that the last answer went into a total."""
        if factor := self._state.get(Factor, THIS_RUN):
            runs = (self._state.get(CountedRuns, _COUNTED) or CountedRuns()).runs
            if run not in runs:
                for old in runs[: 1 - _RUNS_KEPT]:
                    self._state.drop(f"{_COUNTED}{old}/")
                self._state.put(CountedRuns(runs=(*runs[1 - _RUNS_KEPT :], run)), _COUNTED)
            self._state.put(factor, f"{_COUNTED}{run}/")

    def _counted_factor(self, model: PooledModel) -> Factor | None:
        for run in reversed((self._state.get(CountedRuns, _COUNTED) or CountedRuns()).runs):
            factor = self._state.get(Factor, f"{_COUNTED}{run}/")
            if factor is not None and factor.source == model.population.source:
                return factor
        return None


def _same(first: Rows, second: Rows) -> bool:
    return first is second or first.to_bytes() == second.to_bytes()
