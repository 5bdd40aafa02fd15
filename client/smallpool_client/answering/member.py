"""A business's side of the sum primitive, with no I/O: it hands each query to a responder."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from smallpool_client.answering import rules
from smallpool_client.answering.account import Account, Clock
from smallpool_client.answering.budget_status import BudgetStatus
from smallpool_client.answering.exact import ExactResponder
from smallpool_client.answering.noisy import MISFITS, Noise, secure_noise
from smallpool_client.answering.private import PrivateResponder
from smallpool_client.answering.progress import THIS_CHECK, LastAnswer, Move, folder_of, move
from smallpool_client.answering.rules import Limits
from smallpool_client.local.adapt import Adapted, adapt, finish
from smallpool_client.local.model import LocalModel
from smallpool_client.local.private_start import private_start
from smallpool_shared.arrays import Words
from smallpool_shared.errors import Refusal
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.queries.outcomes import Batch
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import PrivateQuery
from smallpool_shared.sums.query import Query
from smallpool_shared.sums.state import State
from smallpool_shared.sums.workspace import THIS_RUN
from smallpool_shared.threads import one_thread


class Member:
    def __init__(
        self,
        schema: Schema,
        rows: Rows,
        limits: Limits | None = None,
        stored: Mapping[str, bytes] | None = None,
        *,
        id_column: str | None = None,
        noise: Noise = secure_noise,
        clock: Clock = time.time,
    ) -> None:
        """`id_column` names where the keys come from. By default, the schema's first identifier."""
        self.schema = schema
        self.limits = limits = limits or Limits()
        # Later outcomes, in batches of at least the given size. The monitor supplies them.
        self.outcomes: Callable[[int], list[Batch]] = lambda size: []
        self._rows = rows.labelled()
        self._state = state = State(stored or {})
        if id_column is None:
            id_column = next(iter(schema.identifiers), "")
        self.account = Account(state, limits.guarantee, schema, id_column, clock)
        self.private = PrivateResponder(schema, limits, state, self.account, noise)
        self._exact = ExactResponder(schema, limits, state, lambda size: self.outcomes(size))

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
        Also drops every exact summary of those rows, and ends an exact run in progress. A private
        run goes on, as leaving it would tell, and what the customers have spent is kept.
        """
        self._rows = self._rows.take(~np.isin(self._rows.keys, keys))
        self._exact.forget(keys)
        self.private.forget(keys)
        for folder in (THIS_RUN, THIS_CHECK):
            if not ((last := self._state.get(LastAnswer, folder)) and last.is_noisy):
                self._state.drop(folder)

    def snapshot_would_move(self) -> bool:
        return self._exact.snapshot_would_move(self._rows)

    def budget(self, offered: Guarantee | None = None) -> BudgetStatus | None:
        """Under the `offered` guarantee or the last run's, unless its own is stricter."""
        own, charges = self.limits.guarantee, self.account.spending().charges
        guarantee = offered or (charges[-1].guarantee if charges else own)
        if guarantee is None:
            return None
        if own and not guarantee.implies(own):
            guarantee = own
        customers = self.private.customers(self._rows)
        status = BudgetStatus.of_account(self.account, customers, guarantee)
        return status.model_copy(update={"shared_without_noise": self._exact.has_shared})

    def answer(self, ask: Ask) -> Words:
        responder, folder = self._responder(ask.query), folder_of(ask.query)
        rules.check_ask(ask, self.limits)
        last = self._state.get(LastAnswer, folder)
        step = move(last, ask)
        if step is Move.OPEN:
            responder.open(ask, self._rows)
            self._state.drop(folder)
        if not (last and step is Move.AGAIN and responder.repeats(ask, last)):
            with _computing():
                last = LastAnswer.of(ask, responder.answer(ask, self._rows))
            self._state.put(last, folder)
        return rules.released(ask, last.words, last.audience)

    def adapt(self, model: PooledModel) -> LocalModel:
        """The business's own model, from the published one and its current rows."""
        return finish(model, self.adapted(model))

    def adapted(self, model: PooledModel) -> Adapted:
        """What `adapt` rests on, with each row's left-out scores, for the business's own report."""
        rows = align(self._rows, self.schema, model.layout)
        with one_thread():
            if model.release is None:
                return self._exact.adapted(model, rows)
            spent = self.account.budget().spent_by(self.private.customers(self._rows))
            start = private_start(model, model.release, rows, rows.take(spent > 0))
            return adapt(start, rows, None)

    def _responder(self, query: Query) -> PrivateResponder | ExactResponder:
        """The only way to an exact answer is the owner's consent, whatever the network's terms."""
        if isinstance(query, PrivateQuery):
            return self.private
        if own := self.limits.guarantee:
            raise Refusal(f"it answers only with noise: {own.describe()}")
        return self._exact


@contextmanager
def _computing() -> Iterator[None]:
    try:
        with one_thread(), np.errstate(all="ignore"):
            yield
    except Refusal:
        raise
    except MISFITS as error:
        raise Refusal("the query does not fit the network's schema") from error
