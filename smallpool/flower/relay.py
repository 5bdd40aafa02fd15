"""
The coordinator's side on Flower. Each node is attached to the hub as a gRPC stream would be, so
the rounds, deadlines, journal and publishing are the service's own.
"""

import asyncio
import logging
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Protocol

from smallpool.flower.letters import Action, Challenge, Letter, Proof
from smallpool_server.operator.network import Network
from smallpool_server.rounds.hub import Connection
from smallpool_server.service.coordinator import Companion, Coordinator
from smallpool_server.service.trainer import Trainer
from smallpool_server.store.runs import RunRow
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.channels import PROTOCOL
from smallpool_shared.host.folders import only_one
from smallpool_shared.host.service import log, until_first_ends
from smallpool_shared.masks.keys import KEY_BYTES
from smallpool_shared.trust.certificates import key_id
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.service_pb2 import MemberMessage, Presence

_TRIES = 3


class NodeFailed(SmallpoolError):
    """A node is offline, or its ClientApp did not answer."""


class Post(Protocol):
    def nodes(self) -> Iterable[int]: ...

    async def exchange(self, node: int, action: Action, data: bytes) -> bytes:
        """The node's reply, or NodeFailed."""


async def train_over(network: Network, post: Post) -> RunRow:
    """Carry out one run, or take up an interrupted one."""

    async def train(coordinator: Coordinator) -> None:
        run = network.runs.get(network.runs.request("the operator asked, through Flower"))
        await Trainer(network, coordinator.hub, run).carry_out()

    await attend(network, post, train)
    return network.runs.latest(1)[0]


async def attend(network: Network, post: Post, work: Companion) -> None:
    """Do `work` with the members that answer, then hand the published model to all who lack it."""
    with only_one(network.home, "smallpool coordinator serve"):
        network.database.check()
        coordinator = Coordinator(network)
        relay = _Relay(coordinator, post)
        await relay.greet()
        await until_first_ends(coordinator.keep_in_step(), relay.carry(work))


class _Relay:
    def __init__(self, coordinator: Coordinator, post: Post) -> None:
        self._coordinator = coordinator
        self._network = coordinator.network
        self._hub = coordinator.hub
        self._post = post
        self._deadline = self._network.config().policy.deadline
        self._greeted: dict[str, tuple[int, Connection]] = {}
        self._is_over = False

    async def greet(self) -> None:
        await asyncio.gather(*map(self._greet, self._post.nodes()))

    async def _greet(self, node: int) -> None:
        authority, nonce = self._network.authority.certificate, secrets.token_bytes(KEY_BYTES)
        challenge = Challenge(protocol=PROTOCOL, authority=authority, nonce=nonce)
        try:
            proof = Proof.from_bytes(await self._exchange(node, "greet", challenge.to_bytes()))
            holder = challenge.check(proof)
            name = self._network.members.name_of(key_id(holder.key))
            if holder.expires < datetime.now(UTC):
                raise NodeFailed(f"The certificate of '{name}' has expired. Invite it again.")
            self._greeted[name] = node, Connection(name, holder, parse(Presence, proof.presence))
            log("member connected", member=name, node=node)
        except SmallpoolError as error:
            log("node left out", logging.WARNING, node=node, reason=str(error))

    async def carry(self, work: Companion) -> None:
        streams = [asyncio.ensure_future(self._attend(*pair)) for pair in self._greeted.values()]
        try:
            await asyncio.sleep(0)  # they attach themselves
            self._coordinator.synchronise()
            await work(self._coordinator)
            self._is_over = True
            self._coordinator.synchronise()
            for connection in self._hub.connections.values():
                connection.wake.set()
            await asyncio.gather(*streams)
        finally:
            for stream in streams:
                stream.cancel()

    async def _attend(self, node: int, connection: Connection) -> None:
        try:
            with self._hub.attached(connection):
                await until_first_ends(
                    self._converse(node, connection), connection.dismissed.wait()
                )
                self._coordinator.synchronise()  # while it is attached, to record its model
        except SmallpoolError as error:
            log("member disconnected", logging.WARNING, member=connection.name, reason=str(error))

    async def _converse(self, node: int, connection: Connection) -> None:
        hub, name = self._hub, connection.name
        while True:
            connection.wake.clear()
            is_last, messages = self._is_over, []
            # A trip takes seconds, so terms and certificates wait for one that has to be made.
            if is_last or (hub.round is not None and name in hub.round.waiting):
                messages = [b"".join(p) for p in iter(lambda: hub.next_message(connection), ())]
            if messages:
                await self._send(node, connection, Letter(messages=tuple(messages)))
            elif is_last:
                return
            else:
                await connection.wake.wait()

    async def _send(self, node: int, connection: Connection, letter: Letter) -> None:
        for tries_left in reversed(range(_TRIES)):
            try:
                reply = await self._exchange(node, "read", letter.to_bytes())
                break
            except NodeFailed:
                # Repeating a request is harmless: the member sends the same bytes.
                if not tries_left:
                    raise
        for data in Letter.from_bytes(reply).messages:
            self._hub.receive(connection, parse(MemberMessage, data))

    async def _exchange(self, node: int, action: Action, data: bytes) -> bytes:
        try:
            return await asyncio.wait_for(self._post.exchange(node, action, data), self._deadline)
        except TimeoutError:
            raise SmallpoolError(f"It gave no answer in {self._deadline:g} s.") from None
