"""
A business's side of the sum primitive, with no I/O.

Steps of a run only go forward. A step that is asked again gets the same answer, so that a new
roster or a restart learns nothing new. Under epsilon a new roster gets new noise, paid for again:
with the same noise, two totals would differ by one member's answer and only its share of noise.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

import numpy as np

from smallpool_client.answering import rules
from smallpool_client.answering.budget import Budget, BudgetStatus
from smallpool_client.answering.guarded import GuardedWorkspace
from smallpool_client.answering.noisy import exact_sum, noise_share, noisy_words
from smallpool_client.answering.private_start import private_start
from smallpool_client.answering.rules import Limits
from smallpool_client.answering.snapshot import Snapshot, next_snapshot
from smallpool_client.local.adapt import Adapted, adapt, finish
from smallpool_client.local.model import LocalModel
from smallpool_shared.arrays import Words
from smallpool_shared.errors import Refusal
from smallpool_shared.inference.conformal import Calibration
from smallpool_shared.inference.factor import Factor
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.noisy_query import NoisyQuery
from smallpool_shared.queries.outcomes import Batch, OutcomeTotals
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.fixed_point import to_words
from smallpool_shared.sums.state import State
from smallpool_shared.sums.workspace import THIS_RUN, Workspace
from smallpool_shared.threads import one_thread
from smallpool_shared.wire.records import Record

_COUNTED = "counted/"
_CHECK = "check/"
_RUNS_KEPT = 4


class LastAnswer(Record):
    kind: ClassVar[str] = "last answer"

    run: str
    step: int
    query_kind: str
    words: Words
    audience: str
    is_noisy: bool

    @classmethod
    def of(cls, ask: Ask, words: Words) -> "LastAnswer":
        return cls(
            run=ask.run,
            step=ask.step,
            query_kind=ask.query.kind,
            words=words,
            audience=ask.audience,
            is_noisy=isinstance(ask.query, NoisyQuery),
        )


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
        # Later outcomes, in batches of at least the given size. The monitor supplies them.
        self.outcomes: Callable[[int], list[Batch]] = lambda size: []
        self._work: Workspace | None = None
        self._scored: tuple[str, Rows, Adapted] | None = None

    def changes(self) -> dict[str, bytes]:
        """State to store before an answer leaves. Empty bytes mean that the item is gone."""
        return self._state.changes()

    @property
    def rows(self) -> Rows:
        """The current rows with an outcome."""
        return self._rows

    def update(self, rows: Rows) -> None:
        self._rows = rows.labelled()

    def forget(self, keys: Words) -> None:
        """
        Also drops every summary that was made from those rows, and ends a run in progress. Under
        epsilon the run goes on, as leaving it would tell, and what the rows have spent is kept.
        """
        self._rows = self._rows.take(~np.isin(self._rows.keys, keys))
        if snapshot := self._state.get(Snapshot):
            self._state.put(snapshot.without(keys))
        if not self._last_was_noisy():
            self._state.drop(THIS_RUN)
        self._state.drop(_COUNTED)
        self._state.drop(_CHECK)
        self._work = self._scored = None

    def snapshot_would_move(self) -> bool:
        last = self._state.get(Snapshot)
        return not self.is_private and next_snapshot(last, self.schema, self._rows) is not last

    @property
    def is_private(self) -> bool:
        """Whether nothing that depends on the rows may leave, except through `answer`."""
        return self.limits.epsilon is not None or self._last_was_noisy()

    def budget(self) -> BudgetStatus | None:
        """For the owner's eyes only. None if epsilon has never applied to this business."""
        budget, own = self._state.get(Budget), self.limits.guarantee
        ceiling = own.epsilon if own else None
        if budget is None and ceiling:
            budget = Budget.unspent(ceiling, self.schema)
        if budget is None:
            return None
        is_exposed = self._state.get(Snapshot) is not None
        status = budget.status(self._rows, self.schema, ceiling)
        return status.model_copy(update={"shared_without_noise": is_exposed})

    def answer(self, ask: Ask) -> Words:
        rules.check_ask(ask, self.limits)
        query, is_noisy = ask.query, isinstance(ask.query, NoisyQuery)
        if isinstance(query, OutcomeTotals):
            return self._outcome_totals(ask, query)
        last = self._state.get(LastAnswer, THIS_RUN)
        if last is None or last.run != ask.run:
            self._open_run(ask)
        elif is_noisy != last.is_noisy:
            raise Refusal("a run cannot mix queries with and without noise")
        elif (ask.step, query.kind, query.size()) == (last.step, last.query_kind, last.words.size):
            if not is_noisy or ask.audience == last.audience:
                return rules.released(ask, last.words, last.audience)
        elif ask.step != last.step + 1:
            raise Refusal("the query came out of order")
        else:
            self._keep_counted_factor(ask.run)
        with _computing():
            if isinstance(query, NoisyQuery):
                words = self._paid_for(query, ask.members)
            else:
                values = query.flatten(query.answer(self._workspace()))
                words = to_words(values, query.bits, ask.members)
        last = LastAnswer.of(ask, words)
        self._state.put(last, THIS_RUN)
        return rules.released(ask, words, last.audience)

    def adapt(self, model: PooledModel) -> LocalModel:
        """The business's own model, from the published one and its current rows."""
        return finish(model, self.adapted(model))

    def adapted(self, model: PooledModel) -> Adapted:
        """What `adapt` rests on, with each row's left-out scores, for the business's own report."""
        rows = align(self._rows, self.schema, model.layout)
        with one_thread():
            if model.release is None:
                return self._adapted(model, rows)
            budget = self._state.get(Budget)
            spent = budget.spent_by(self._rows, self.schema) if budget else np.zeros(len(rows))
            start = private_start(model, model.release, rows, rows.take(spent > 0))
            return adapt(start, rows, None)

    def _outcome_totals(self, ask: Ask, query: OutcomeTotals) -> Words:
        """Leaves the snapshot and any training run alone. Too few outcomes give zeros."""
        if self.is_private:
            raise Refusal("under epsilon, it shares nothing about later outcomes")
        last, asked = self._state.get(LastAnswer, _CHECK), (ask.run, ask.step, query.size())
        if last is None or (last.run, last.step, last.words.size) != asked:
            size = max(rules.SNAPSHOT_STEP, self.limits.min_rows)
            parts = query.summed(
                batch for batch in self.outcomes(size) if len(batch.values) >= size
            )
            words = to_words(query.flatten(parts), query.bits, ask.members)
            last = LastAnswer.of(ask, words)
            self._state.put(last, _CHECK)
        return last.words

    def _last_was_noisy(self) -> bool:
        last = self._state.get(LastAnswer, THIS_RUN)
        return last is not None and last.is_noisy

    def _open_run(self, ask: Ask) -> None:
        if ask.step != 0:
            raise Refusal("it has no record of this run's earlier rounds")
        if not isinstance(ask.query, NoisyQuery):
            snapshot = next_snapshot(self._state.get(Snapshot), self.schema, self._rows)
            rules.check_rows(snapshot.rows, self.schema, self.limits)
            self._state.put(snapshot)
        self._state.drop(THIS_RUN)
        self._work = self._scored = None

    def _paid_for(self, query: NoisyQuery, members: int) -> Words:
        budget = self._state.get(Budget) or Budget.unspent(query.price.epsilon, self.schema)
        budget, weights = budget.charged(self._rows, self.schema, query.price)
        exact = exact_sum(query, self.schema, self._rows, weights)
        self._state.put(budget)
        return noisy_words(query, exact, noise_share(members, self.limits))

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


@contextmanager
def _computing() -> Iterator[None]:
    try:
        with one_thread(), np.errstate(all="ignore"):
            yield
    except Refusal:
        raise
    except (ValueError, IndexError, ArithmeticError) as error:
        raise Refusal("the query does not fit the network's schema") from error


def _same(first: Rows, second: Rows) -> bool:
    return first is second or first.to_bytes() == second.to_bytes()
