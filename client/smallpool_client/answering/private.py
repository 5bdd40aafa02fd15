"""The private responder: whatever it says of the rows has noise, and was paid for first."""

import math

import numpy as np

from smallpool_client.answering.account import Account, OpenedRun
from smallpool_client.answering.customers import Customers
from smallpool_client.answering.later import TrainedOn
from smallpool_client.answering.noisy import Noise, check_fits, exact_sum
from smallpool_client.answering.progress import LastAnswer, folder_of
from smallpool_client.answering.rules import Limits
from smallpool_shared.arrays import Integers, Words
from smallpool_shared.errors import Refusal
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.fixed_point import to_words
from smallpool_shared.sums.noisy_query import NoisyQuery, NoisyStep, OpenRun
from smallpool_shared.sums.query import unflatten
from smallpool_shared.sums.run_state import RunState, WritableRunState
from smallpool_shared.sums.state import State
from smallpool_shared.sums.workspace import THIS_RUN

_QUERIES_OWN = "public/"


class PrivateResponder:
    def __init__(
        self, schema: Schema, limits: Limits, state: State, account: Account, noise: Noise
    ) -> None:
        self._schema = schema
        self._limits = limits
        self._state = state
        self._account = account
        self._noise = noise
        self._customers: tuple[Rows, Customers] | None = None

    def customers(self, rows: Rows) -> Customers:
        if self._customers is None or self._customers[0] is not rows:
            self._customers = (rows, Customers.of(rows))
        return self._customers[1]

    def run_state(self) -> RunState:
        """What the queries of the latest training stored."""
        return RunState(self._state, THIS_RUN + _QUERIES_OWN)

    def open(self, ask: Ask, rows: Rows) -> None:
        if not isinstance(ask.query, OpenRun):
            raise Refusal("a run must begin by stating what it will cost")
        self._account.admit(ask.query.budget)

    def repeats(self, ask: Ask, last: LastAnswer) -> bool:
        """
        A sum for a new roster or new masks gets new noise, paid for again: with the same noise,
        two totals would show one member's answer with only its share of noise.
        """
        return isinstance(ask.query, OpenRun | NoisyStep) or ask.audience == last.audience

    def answer(self, ask: Ask, rows: Rows) -> Words:
        query, folder = ask.query, folder_of(ask.query)
        if isinstance(query, OpenRun) and ask.step == 0:
            self._state.put(OpenedRun(name=ask.run, budget=query.budget), folder)
            return np.ones(1, dtype=np.uint64)
        run = self._state.get(OpenedRun, folder)
        if run is None or not isinstance(query, NoisyQuery):
            raise Refusal("a run must state its cost once, at its start")
        state = WritableRunState(self._state, folder + _QUERIES_OWN)
        query.prepare(self._schema, state)
        # A check reads what the latest training stored, such as the business's noisy level.
        known = self.run_state() if query.is_monitoring else state.read_only()
        check_fits(query, self._schema, known)
        rows = self._rows_for(ask, rows)
        run, weights = self._account.pay(run, query, ask.attempt, self.customers(rows))
        self._state.put(run, folder)
        exact = exact_sum(query, self._schema, rows, weights, known)
        if isinstance(query, NoisyStep):
            return self._step_at_home(ask, query, exact, state)
        share = self._noise_share(ask.members)
        noisy = self._with_noise(ask, exact, query.noise_scale() * math.sqrt(share))
        return np.append(noisy, math.ceil(share * 2**query.bits)).view(np.uint64)

    def forget(self, keys: Words) -> None:
        if trained_on := self._state.get(TrainedOn):
            self._state.put(trained_on.without(keys))

    def _rows_for(self, ask: Ask, rows: Rows) -> Rows:
        """A training gets every row, and a check those that came after the last training."""
        if ask.query.is_monitoring:
            trained_on = self._state.get(TrainedOn)
            return trained_on.later(rows) if trained_on else rows
        if ask.step == 1:
            self._state.put(TrainedOn.of(rows))
        return rows

    def _step_at_home(
        self, ask: Ask, query: NoisyStep, exact: Integers, state: WritableRunState
    ) -> Words:
        unit, scale = 2.0**query.bits, query.noise_scale()
        noisy = unflatten(query.summed_shapes(), self._with_noise(ask, exact, scale) / unit)
        parts = query.update(self._schema, noisy, scale / unit, state)
        return to_words(query.flatten(parts), query.bits, ask.members)

    def _noise_share(self, members: int) -> float:
        """
        Of the variance. Masks tie an answer to its roster, so it is only ever seen in that
        roster's total. One member's share is spare, as a member knows the noise that it added.
        """
        return 1 / (members - 1) if self._limits.trusts_members else 1.0

    def _with_noise(self, ask: Ask, exact: Integers, scale: float) -> Integers:
        runs = len(self._account.spending().charges)
        return self._noise(exact, scale, (runs, ask.step, ask.attempt))
