"""
What noisy queries keep at a business during a run.

It holds only what came in the queries themselves, or from noisy steps that were paid for. So using
it in a later query leaves that query's sensitivity as it is. Code that sees rows can only read it.
"""

from typing import TypeVar

from smallpool_shared.errors import Refusal
from smallpool_shared.sums.state import State
from smallpool_shared.wire.records import Record

R = TypeVar("R", bound=Record)


class RunState:
    """One record of each `kind`. It survives a restart, and lasts until the next run opens."""

    def __init__(self, state: State | None = None, prefix: str = "") -> None:
        self._state = state or State({})
        self._prefix = prefix

    def get(self, cls: type[R]) -> R | None:
        return self._state.get(cls, self._prefix)

    def need(self, cls: type[R]) -> R:
        record = self.get(cls)
        if record is None:
            raise Refusal(f"the query came out of order: this run has set no {cls.kind}")
        return record


class WritableRunState(RunState):
    def put(self, record: Record) -> None:
        self._state.put(record, self._prefix)

    def read_only(self) -> RunState:
        return RunState(self._state, self._prefix)
