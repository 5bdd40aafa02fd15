"""The exact responder: no noise, so the owner must have consented. The disclosure rules apply."""

from collections.abc import Callable
from typing import ClassVar

from smallpool_client.answering import rules
from smallpool_client.answering.guarded import GuardedWorkspace
from smallpool_client.answering.progress import LastAnswer
from smallpool_client.answering.rules import Limits
from smallpool_client.answering.snapshot import Snapshot, next_snapshot
from smallpool_client.local.adapt import Adapted, adapt
from smallpool_shared.arrays import Words
from smallpool_shared.errors import Refusal
from smallpool_shared.families.values import Calibration
from smallpool_shared.inference.factor import Factor
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.queries.outcomes import Batch, OutcomeTotals
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.fixed_point import to_words
from smallpool_shared.sums.state import State
from smallpool_shared.sums.workspace import THIS_RUN, Workspace
from smallpool_shared.wire.records import Record

_COUNTED = "counted/"
_RUNS_KEPT = 4


class CountedRuns(Record):
    """The latest runs whose model holds this business's factor, oldest first."""

    kind: ClassVar[str] = "runs"

    runs: tuple[str, ...] = ()


class ExactResponder:
    """`batches` gives later outcomes, in batches of at least the given size."""

    def __init__(
        self, schema: Schema, limits: Limits, state: State, batches: Callable[[int], list[Batch]]
    ) -> None:
        self._schema = schema
        self._limits = limits
        self._state = state
        self._batches = batches
        self._work: Workspace | None = None
        self._scored: tuple[str, Rows, Adapted] | None = None

    @property
    def has_shared(self) -> bool:
        return self._state.get(Snapshot) is not None

    def snapshot_would_move(self, rows: Rows) -> bool:
        last = self._state.get(Snapshot)
        return next_snapshot(last, self._schema, rows) is not last

    def open(self, ask: Ask, rows: Rows) -> None:
        if ask.query.is_monitoring:
            return
        snapshot = next_snapshot(self._state.get(Snapshot), self._schema, rows)
        rules.check_rows(snapshot.rows, self._schema, self._limits)
        self._state.put(snapshot)
        self._work = self._scored = None

    def repeats(self, ask: Ask, last: LastAnswer) -> bool:
        """Always, so that a new roster or a restart learns nothing new."""
        return True

    def answer(self, ask: Ask, rows: Rows) -> Words:
        """From the snapshot, whatever the current `rows` are. Too few outcomes give zeros."""
        query = ask.query
        if isinstance(query, OutcomeTotals):
            size = max(rules.SNAPSHOT_STEP, self._limits.min_rows)
            parts = query.summed(b for b in self._batches(size) if len(b.values) >= size)
        else:
            self._keep_counted_factor(ask.run)
            parts = query.answer(self._workspace())
        return to_words(query.flatten(parts), query.bits, ask.members)

    def forget(self, keys: Words) -> None:
        if snapshot := self._state.get(Snapshot):
            self._state.put(snapshot.without(keys))
        self._state.drop(_COUNTED)
        self._work = self._scored = None

    def adapted(self, model: PooledModel, rows: Rows) -> Adapted:
        """The model that was scored for calibration is usually the very one to keep."""
        fit = model.fit_fingerprint()
        if self._scored is None or self._scored[0] != fit or not _same(self._scored[1], rows):
            self._scored = (fit, rows, adapt(model, rows, self._counted_factor(model)))
        return self._scored[2]

    def _workspace(self) -> Workspace:
        if self._work is None:
            snapshot = self._state.get(Snapshot)
            if snapshot is None or snapshot.layout != self._schema:
                raise Refusal("the schema changed during the run")
            self._work = GuardedWorkspace(self._schema, self._state, snapshot.rows, self._score)
        return self._work

    def _score(self, model: PooledModel, rows: Rows) -> Calibration:
        if model.layout != self._schema:
            raise Refusal("the model is for another schema")
        return self.adapted(model, rows).calibration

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
