"""The gRPC service with real TLS, and members in this process."""

import asyncio
import functools
import ssl
import time
from contextlib import asynccontextmanager
from datetime import timedelta

import grpc
import pandas as pd
import pytest

from smallpool import SmallMLModel
from smallpool.simulation.transports.grpc import attend, join
from smallpool.synthetic import synthetic_customers
from smallpool_client.link import calls
from smallpool_client.link.calls import TurnedAway, Unreachable
from smallpool_client.link.stream import Stream
from smallpool_server.operator.network import Network
from smallpool_server.service.coordinator import Coordinator
from smallpool_server.service.listener import check_health
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host import channels
from smallpool_shared.masks.rounds import SumRound
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.trust.certificates import (
    COORDINATOR_NAME,
    MEMBER_LIFE,
    Authority,
    Identity,
    check_certificate,
    new_key,
    signing_request,
)
from smallpool_shared.trust.invites import Invite
from smallpool_shared.wire import service_pb2 as pb
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.service_pb2_grpc import CoordinatorStub
from tests.support import members as generated
from tests.support.live import free_port

SCHEMA = generated.schema_for()


def in_a_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 120))

    return run


async def until(condition):
    while not (value := condition()):
        await asyncio.sleep(0.02)
    return value


class Served:
    def __init__(self, folder, options):
        self.address = Address("127.0.0.1", free_port())
        self.network = Network.create(folder, SCHEMA, str(self.address), None, options)
        self.coordinator = Coordinator(self.network)
        self.tasks = {"coordinator": asyncio.create_task(self.coordinator.serve())}

    async def join(self, name):
        return await join(self.network.invite(name), self.address)

    async def add(self, name, holding):
        self.tasks[name] = asyncio.create_task(holding)
        await until(lambda: name in self.coordinator.hub.connections)
        return self.tasks[name]

    async def add_members(self, count):
        for name, member in generated.network(SCHEMA, count).items():
            await self.add(name, attend(self.address, name, await self.join(name), member))

    def listen(self, identity, heard=None):
        """Holds a stream and never answers."""

        async def handle(message):
            (heard if heard is not None else []).append(message)

        return Stream(handle, pb.Presence).hold(self.address, identity)

    async def train(self):
        number = self.network.runs.request("test")
        await until(lambda: self.network.runs.get(number).ended_at)
        return self.network.runs.get(number)


@asynccontextmanager
async def serving(folder, **options):
    served = Served(folder, {"model": "linear", **options})
    try:
        await asyncio.sleep(0.05)
        async with calls.dial(
            served.address, served.network.authority.new_identity("probe", timedelta(1)), 30
        ):
            pass
        yield served
    finally:
        for task in served.tasks.values():
            task.cancel()
        await asyncio.gather(*served.tasks.values(), return_exceptions=True)


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_grpc_gives_the_same_predictions_as_memory(model):
    table = synthetic_customers(5, 36).iloc[:-30]  # the last shop has too few rows, and refuses
    odd = {"shop 01": 'Café "Zoë"\t/../[b]' + "x" * 300, "shop 02": "北京"}
    table = table.assign(shop=table["shop"].replace(odd))
    fitted = [
        SmallMLModel(model=model, transport=transport, epsilon=None).fit(table, "churned", "shop")
        for transport in ("memory", "grpc")
    ]
    pd.testing.assert_frame_equal(*(one.predict(table) for one in fitted), check_exact=True)
    assert fitted[0].notes == fitted[1].notes and fitted[1].pooled.members == 4


@in_a_loop
async def test_callers_without_this_networks_certificate_are_refused(tmp_path):
    async with serving(tmp_path) as served:
        await check_health(served.network, served.address)
        ours = served.network.authority.certificate
        credentials = grpc.ssl_channel_credentials(ssl.DER_cert_to_PEM_cert(ours).encode())
        options = [
            ("grpc.ssl_target_name_override", COORDINATOR_NAME),
            ("grpc.enable_http_proxy", 0),
        ]
        async with grpc.aio.secure_channel(str(served.address), credentials, options) as channel:
            with pytest.raises(grpc.RpcError) as refused:
                await CoordinatorStub(channel).Describe(pb.JoinRequest())
        assert refused.value.code() == grpc.StatusCode.UNAVAILABLE

        foreign = Authority.create().new_identity("member", MEMBER_LIFE, "a")
        mixed = Identity(foreign.key, foreign.certificate, ours)
        async with channels.open_channel(served.address, mixed) as channel:
            with pytest.raises(grpc.RpcError) as refused:
                await CoordinatorStub(channel).Leave(pb.LeaveRequest())
        assert refused.value.code() == grpc.StatusCode.UNAVAILABLE
        with pytest.raises(Unreachable, match="not this network's coordinator"):
            await served.listen(foreign)
        with pytest.raises(TurnedAway, match="certificate of a network's member"):
            await served.listen(Invite.from_code(served.network.invite("a")).ticket)
        with pytest.raises(TurnedAway, match="certificate of a network's invite"):
            await calls.enrol(served.address, await served.join("b"), signing_request(new_key()))


@in_a_loop
async def test_an_invite_works_once_and_only_in_time(tmp_path):
    async with serving(tmp_path) as served:
        network, address = served.network, served.address
        code = network.invite("a")
        ticket, request = Invite.from_code(code).ticket, signing_request(new_key())
        await calls.describe(address, ticket, signing_request(new_key()))
        for _ in range(2):  # the same key may ask again, in case the reply was lost
            assert (await calls.enrol(address, ticket, request)).certificate
        with pytest.raises(TurnedAway, match="already been used"):
            await join(code, address)
        network.revoke("a")
        with pytest.raises(TurnedAway, match="withdrawn"):
            await calls.enrol(address, ticket, request)
        with pytest.raises(TurnedAway, match="expired"):
            await join(network.invite("b", days=1e-9), address)
        assert network.members.active_keys() == {}


@in_a_loop
async def test_revoking_closes_a_live_stream_and_keeps_it_closed(tmp_path):
    async with serving(tmp_path) as served:
        identity = await served.join("a")
        stream = await served.add("a", served.listen(identity))
        served.network.revoke("a")
        with pytest.raises(TurnedAway, match="revoked"):
            await stream
        await served.join("a")  # the name comes back with a new key; the old one stays out
        with pytest.raises(TurnedAway, match="revoked"):
            await served.listen(identity)


@in_a_loop
async def test_oversized_and_damaged_messages_are_refused(tmp_path):
    async with serving(tmp_path) as served:
        identity = await served.join("a")
        chunks = {
            "over the limit": pb.Chunk(total_size=2**40, data=b"x"),
            "damaged": pb.Chunk(total_size=2, data=b"\xff\xff"),
            "begin with its presence": pb.Chunk(total_size=2, data=b"\x12\x00"),
        }
        for reason, chunk in chunks.items():
            with pytest.raises(SmallpoolError, match=reason):
                async with calls.dial(served.address, identity) as stub:
                    call = stub.Attend(metadata=channels.call_metadata())
                    await call.write(chunk)
                    await call.read()


@in_a_loop
async def test_mismatched_protocols_are_explained(tmp_path, monkeypatch):
    async with serving(tmp_path) as served:
        identity = await served.join("a")
        monkeypatch.setattr(channels, "PROTOCOL", 99)
        for _ in range(10):  # the refusal races with the member's first write
            with pytest.raises(TurnedAway, match=r"protocol 99.*protocol 2\. Upgrade"):
                await served.listen(identity)


@in_a_loop
async def test_a_certificate_is_renewed_before_it_expires(tmp_path):
    async with serving(tmp_path) as served:
        key, authority, heard = (await served.join("a")).key, served.network.authority, []

        def lasting(days):
            certificate = authority.issue("member", key.public_key(), timedelta(days), "a")
            return Identity(key, certificate, authority.certificate)

        await served.add("a", served.listen(lasting(30), heard))
        (renewed,) = await until(lambda: [one.certificate for one in heard if one.certificate])
        holder = check_certificate(renewed, authority.certificate)
        assert holder.is_member("a") and holder.key == key.public_key()
        assert holder.expires.timestamp() > time.time() + 360 * 86400
        with pytest.raises(TurnedAway, match="expired"):
            await served.listen(lasting(-1))


@in_a_loop
async def test_a_port_in_use_is_explained(tmp_path):
    async with serving(tmp_path / "first") as served:
        second = Network.create(tmp_path / "second", SCHEMA, str(served.address))
        with pytest.raises(SmallpoolError, match="port is in use"):
            await Coordinator(second).serve()


@pytest.mark.parametrize("reason", ["no answer in", "offline for", "no longer a member"])
@in_a_loop
async def test_a_run_finishes_without_a_member_that_stalls(tmp_path, reason):
    deadline = 3 if reason == "no answer in" else 60
    async with serving(tmp_path, wait=0.3, deadline=deadline) as served:
        await served.add_members(3)
        stream = await served.add("slow", served.listen(await served.join("slow")))
        training = asyncio.create_task(served.train())
        await until(lambda: served.coordinator.hub.round)
        if reason == "offline for":
            stream.cancel()
        elif reason == "no longer a member":
            served.network.revoke("slow")
        run = await training
        assert (run.version, run.members, list(run.left_out)) == (1, 3, ["slow"])
        assert reason in run.left_out["slow"]


@in_a_loop
async def test_no_model_is_published_below_the_quorum_or_without_convergence(tmp_path, monkeypatch):
    async with serving(tmp_path, wait=0.2, quorum=4) as served:
        await served.add_members(3)
        await served.join("away")
        assert "Only 3 of 4 members are online" in (await served.train()).error

        def unconverged(*inputs):
            model = yield from generated.train(*inputs)
            return model.model_copy(update={"converged": False})

        monkeypatch.setattr("smallpool_server.service.trainer.train", unconverged)
        served.network.configure({"quorum": 3})
        assert "did not converge" in (await served.train()).error
        assert served.network.versions.current is None


@in_a_loop
async def test_no_single_answer_is_stored_and_a_latecomer_gets_the_model(tmp_path, monkeypatch):
    answers, accept = [], SumRound._accept

    def recording(self, name, reply):
        answers.append(reply.masked)
        return accept(self, name, reply)

    monkeypatch.setattr(SumRound, "_accept", recording)
    async with serving(tmp_path) as served:
        await served.add_members(3)
        assert (await served.train()).version == 1
        # The write-ahead log still holds all that was ever written.
        written = b"".join(file.read_bytes() for file in tmp_path.glob("*.db*"))
        assert len(answers) > 9 and not any(answer[:16] in written for answer in answers)
        assert served.network.database.run("SELECT * FROM journal") == []
        heard = []
        await served.add("late", served.listen(await served.join("late"), heard))
        (model,) = await until(lambda: [one.model for one in heard if one.HasField("model")])
        assert (model.version, PooledModel.from_bytes(model.pooled).members) == (1, 3)
