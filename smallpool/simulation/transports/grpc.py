"""The real service, TLS and masks on 127.0.0.1, with every member in this process."""

import asyncio
import math
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from smallpool.simulation.job import Job, Outcome
from smallpool_client.answering.member import Member
from smallpool_client.link import calls
from smallpool_client.link.participant import respond
from smallpool_client.link.stream import Stream
from smallpool_server.operator.network import Network
from smallpool_server.rounds.driver import drive
from smallpool_server.rounds.hub import Hub
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.service.listener import listening
from smallpool_server.training.run import Run
from smallpool_shared.host.service import until_first_ends
from smallpool_shared.masks.masker import Masker
from smallpool_shared.trust.certificates import Identity, new_key, signing_request
from smallpool_shared.trust.invites import Invite
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.rounds_pb2 import Reply
from smallpool_shared.wire.service_pb2 import CoordinatorMessage, Presence


def run(job: Job) -> Outcome:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(_simulate(job))
    with ThreadPoolExecutor(1) as thread:  # a notebook's loop already has this thread
        return thread.submit(asyncio.run, _simulate(job)).result()


async def _simulate(job: Job) -> Outcome:
    members = job.members()
    # A business's name is any text, and a member's is not.
    businesses = {f"business {number}": name for number, name in enumerate(members, 1)}
    hub, program = Hub(), Run(job.program())

    def report(event: object = None) -> None:
        if program.query is not None:
            job.report(program.query)

    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Network.create(Path(folder), job.schema, "127.0.0.1:1")) as network,
    ):
        authority = network.authority.certificate
        masked = MaskedRun(program, uuid.uuid4().hex, businesses, authority, shown_as=businesses)
        async with listening(network, hub, Address("127.0.0.1", 0)) as address:
            joined = {alias: await join(network.invite(alias), address) for alias in businesses}
            hub.set_members(network.members.active_keys())
            report()
            await until_first_ends(
                drive(masked, hub, math.inf, math.inf, report),
                *(attend(address, k, joined[k], members[businesses[k]]) for k in businesses),
            )
    refusals = {businesses[alias]: reason for alias, reason in masked.departures.items()}
    return Outcome(program.result, members, refusals)


async def join(code: str, address: Address) -> Identity:
    ticket, key = Invite.from_code(code).ticket, new_key()
    granted = await calls.enrol(address, ticket, signing_request(key))
    return Identity(key, granted.certificate, ticket.authority)


async def attend(address: Address, name: str, identity: Identity, member: Member) -> None:
    """A member that keeps its state in memory."""
    masker = Masker(name, identity)

    async def handle(message: CoordinatorMessage) -> Reply | None:
        return respond(message.request, member, masker)[0] if message.HasField("request") else None

    await Stream(handle, lambda: Presence(ready=True)).hold(address, identity)
    raise calls.Unreachable("The coordinator closed a member's connection.")
