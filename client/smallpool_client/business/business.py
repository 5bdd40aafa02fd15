"""A joined business: its rows, its answers and its own model, kept in step with its home.

The daemon's worker and any number of commands may use one home at once. Whoever changes rows or
member state holds the home's `work.lock`, and what is cached here is checked against tokens that
are stored with each change.
"""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from smallpool_client.answering.budget_status import BudgetStatus
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.business.data import Data, check_whole, data_from, load_settled, names_in
from smallpool_client.files.conforming.keys import fold_email, keys_for
from smallpool_client.home import uploads
from smallpool_client.home.home import Home
from smallpool_client.link.participant import respond
from smallpool_client.monitoring import hooks
from smallpool_client.monitoring.logbook import Logbook
from smallpool_client.source import Source
from smallpool_shared.arrays import Words
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import StorageError
from smallpool_shared.host.folders import lock
from smallpool_shared.host.service import log
from smallpool_shared.masks.masker import Masker
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.align import align
from smallpool_shared.schema.schema import Schema
from smallpool_shared.schema.words import squash
from smallpool_shared.settings import Settings
from smallpool_shared.wire.messages import digest, parse
from smallpool_shared.wire.rounds_pb2 import Reply, Request
from smallpool_shared.wire.service_pb2 import Model

if TYPE_CHECKING:
    import pandas as pd

# Every call to the endpoint asks for the schema.
_parse_schema = lru_cache(maxsize=1)(Schema.from_bytes)


class Business:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._facts = home.facts
        self._lock = lock(home.folder, "work.lock")
        self._cached: tuple[object, Member] | None = None
        self._identity = home.identity()

    def schema(self) -> Schema:
        return _parse_schema(self.home.terms().schema)

    def settings(self) -> Settings:
        """The network's, for its next run."""
        return Settings.from_bytes(self.home.terms().settings)

    def published(self) -> PooledModel | None:
        """The network's model as last received, if there is one that can be read."""
        with suppress(SmallpoolError):
            return PooledModel.from_bytes(parse(Model, self._facts.model or b"").pooled)
        return None

    def source(self) -> Source:
        source, known = Source.from_bytes(self._facts.source), names_in(self.schema())
        # A coordinator that was restored from a backup may have lost a column.
        mapping = {name: own for name, own in source.mapping.items() if name in known}
        return source.model_copy(update={"mapping": mapping})

    def limits(self) -> Limits:
        return Limits.from_bytes(self._facts.limits)

    def budget(self) -> BudgetStatus | None:
        budget = self.as_stored().budget(self.settings().guarantee)
        return budget and budget.model_copy(update={"in_force": self.home.is_private()})

    def data(self) -> Data | None:
        stored = self._facts.data
        return Data.from_bytes(stored) if stored else None

    def as_stored(self) -> Member:
        """A copy to look at. To change it, use `member`."""
        schema, data = self.schema(), self.data()
        assert data is not None, "joining stores the data"
        stored = self.home.database.pairs("SELECT name, value FROM member_state")
        rows, id_column = data.to_learn_from(schema, self.home.terms()), self._id_column(data)
        member = Member(schema, rows, self.limits(), stored, id_column=id_column)
        member.outcomes = partial(hooks.outcome_batches, self.home)
        return member

    @contextmanager
    def member(self) -> Iterator[Member]:
        """The member, under the lock. After an error, what it changed in memory is thrown away."""
        with self._lock:
            inputs = (self._facts.revision, self._facts.terms)
            cached, self._cached = self._cached, None
            is_current = cached and cached[0] == (inputs, self._facts.state_token)
            member = cached[1] if cached and is_current else self.as_stored()
            yield member
            self._cached = ((inputs, self._facts.state_token), member)

    def answer(self, request: Request) -> Reply:
        """Everything that the reply depends on, the budget included, is on disk when it returns."""
        with self.member() as member:
            if request.HasField("roster"):
                self._identity = self.home.identity()
            masker = Masker(self.home.name, self._identity, self._facts.mask_state or b"")
            reply, disclosure = respond(request, member, masker)
            with self.home.database.transaction():
                self._save(member)
                self._facts.mask_state = masker.to_bytes()
                if disclosure:
                    self.home.ledger.add(disclosure)
                if reply.HasField("masked") and request.place.step == 0:
                    self._facts.new_rows = self._has_new_rows(member)
        return reply

    def catch_up(self) -> None:
        """Take in a changed source and a new model. Problems are stored for `status`."""
        stamp = self.home.work_stamp()
        self.refresh()
        self.adapt()
        with self.member() as member:
            self._facts.new_rows = self._has_new_rows(member)
            self._facts.synced = stamp

    def refresh(self) -> None:
        """Read the source if it may have changed. If it is not usable, keep the last good rows."""
        if not self.home.may_have_new_data():
            return
        stamp, source = self.home.reading_stamp(), self.source()
        try:
            self._take_in(source, load_settled(source), stamp, trusted=False)
        except StorageError:
            raise
        except SmallpoolError as error:
            # The cause may quote a cell, so it goes to `status` and not to the log.
            log("data not usable; keeping the last good rows", logging.WARNING)
            with self._facts.together():
                self._facts.data_problem = str(error)
                self._facts.data_read = stamp

    def use(self, source: Source, table: "pd.DataFrame") -> None:
        """Learn from this source from now on. `table` is what it loaded."""
        self._take_in(source, table, None, trusted=True)

    def set_limits(self, limits: Limits) -> None:
        with self._lock, self._facts.together():
            self._facts.limits = limits.to_bytes()
            self._facts.consents = limits.guarantee is None
            self._facts.revision = secrets.token_bytes(16)

    def adapt(self) -> None:
        """Make this business's own model, unless it is up to date. A failure keeps the last one."""
        with self.member() as member:
            if (content := self._facts.model) is None:
                return
            model_id = digest(content)
            made_from = digest(model_id, self._facts.revision)
            if made_from == self._facts.local_for:
                return
            model = parse(Model, content)
            try:
                local = member.adapt(PooledModel.from_bytes(model.pooled))
            except SmallpoolError as error:
                log("model not usable", logging.WARNING, version=model.version)
                with self._facts.together():
                    self._facts.model_problem = str(error)
                    self._facts.ready_for = model_id
                return
            training = align(member.rows, member.schema, local.layout)
            hooks.see_model(self.home, model.version, local, training)
            with self._facts.together():
                self._facts.local = local.to_bytes()
                self._facts.local_version = model.version
                self._facts.local_for = made_from
                self._facts.ready_for = model_id
                self._facts.model_problem = None
            log("model ready", version=model.version)

    def forget(self, identifiers: Sequence[str]) -> list[str]:
        """Erase customers and keep them out. Returns the identifiers that no stored row had."""
        if not all(name.strip() for name in identifiers):
            raise SmallpoolError("One of the IDs is blank, so no customer was forgotten.")
        # A table made from orders holds e-mail addresses in lower case.
        folded = [fold_email(name.strip()) for name in identifiers]
        keys, database = keys_for([*identifiers, *folded]), self.home.database
        with self._lock:
            data = self.data()
            if data is None or not data.identifier():
                raise SmallpoolError(
                    "The data has no identifier column, so a customer cannot be found by ID. "
                    "Delete the row from your file instead."
                )
            held = np.isin(keys, data.rows.keys)
            with database.transaction():
                signed = keys.view(np.int64).tolist()
                database.run_many("INSERT OR IGNORE INTO forgotten VALUES (?)", zip(signed))
                with self.member() as member:
                    member.forget(keys)
                    self._save(member)
                self._store_data(data.without(keys))
                # The business's own model was fitted to those rows, and a problem may quote one.
                self._facts.local = self._facts.local_for = self._facts.ready_for = None
                self._facts.data_problem = self._facts.data_read = None
            uploads.forget(self.home)
            database.scrub()
            with Logbook(self.home.folder) as book:
                held |= book.forget(keys)
        self.adapt()
        held = held[: len(folded)] | held[len(folded) :]
        return [name for name, found in zip(identifiers, held, strict=True) if not found]

    def forgotten(self) -> Words:
        return hooks.forgotten_keys(self.home)

    def _take_in(
        self, source: Source, table: "pd.DataFrame", stamp: bytes | None, *, trusted: bool
    ) -> None:
        read = data_from(table, self.schema(), source.mapping)
        with self._lock, self.home.database.transaction():
            old = self.data()
            new = read.without(self.forgotten()).following(old)
            if old is not None and (trusted or old.columns != new.columns):
                with self.member() as member:  # a budget of format 1 notes the old ID column
                    self._save(member)
            if trusted:
                file = None if source.query else source.location
                self._facts.source, self._facts.source_file = source.to_bytes(), file
            elif source != self.source():
                return  # the owner chose another source while this one was being read
            elif old is not None:
                check_whole(new, old, source)
            hooks.see_source(self.home, source, table, read.layout)
            # Under a window, the same rows on another day are other rows to learn from.
            if self.home.terms().window_days or new.to_bytes() != self._facts.data:
                self._store_data(new)
                log("data read", rows=len(new.rows))
            self._facts.data_read, self._facts.data_problem = stamp, None

    def _has_new_rows(self, member: Member) -> bool:
        return not self.home.is_private() and member.snapshot_would_move()

    def _id_column(self, data: Data) -> str:
        """The owner's column that gives the rows their keys, if there is one."""
        name = data.identifier()
        return squash(self.source().mapping.get(name, name)) if name else ""

    def _store_data(self, data: Data) -> None:
        self._facts.data, self._facts.revision = data.to_bytes(), secrets.token_bytes(16)
        self._facts.synced = None

    def _save(self, member: Member) -> None:
        for name, value in member.changes().items():
            if value:
                self.home.database.run("REPLACE INTO member_state VALUES (?, ?)", name, value)
            else:
                self.home.database.run("DELETE FROM member_state WHERE name = ?", name)
        self._facts.state_token = secrets.token_bytes(16)
