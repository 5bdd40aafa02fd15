"""
A deployment as docs/deployment.md sets it up, with the ServerApp's and ClientApp's own code. Only
Flower's delivery, which takes seconds a message, is replaced by a call.
"""

import asyncio
import shutil
import socket
from contextlib import closing

import pytest

from smallpool.flower import node
from smallpool.flower.letters import Challenge, Letter, Proof
from smallpool.flower.relay import NodeFailed, attend, train_over
from smallpool.synthetic import synthetic_customers
from smallpool_client.business.business import Business
from smallpool_client.business.joining import Joining
from smallpool_client.business.scoring import Scorer
from smallpool_client.daemon import work
from smallpool_client.daemon.worker import Worker
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.home.home import Home
from smallpool_client.source import Source
from smallpool_server.operator.network import Network
from smallpool_server.service.coordinator import Coordinator
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.host.channels import PROTOCOL
from smallpool_shared.host.folders import only_one
from smallpool_shared.trust.certificates import Authority
from smallpool_shared.trust.invites import Invite
from smallpool_shared.wire.service_pb2 import MemberMessage
from tests.support.members import NO_NOISE

TABLE = synthetic_customers(4, 60)
SHOPS = sorted(set(TABLE["shop"]))


class Calls:
    """`fault(node, trip)` runs once a node has answered, so what it raises loses the reply."""

    def __init__(self, folder, fault=lambda node, trip: None):
        self.homes = [folder / shop for shop in SHOPS]
        self.fault = fault
        self.replies = [[] for _ in SHOPS]

    def nodes(self):
        return range(len(self.homes))

    async def exchange(self, number, action, data):
        try:
            reply = await asyncio.to_thread(getattr(node, action), self.homes[number], data)
        except SmallpoolError as error:
            raise NodeFailed(str(error)) from None
        self.replies[number].append(reply)
        self.fault(number, len(self.replies[number]))
        return reply


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    schema, options = draft_schema(TABLE, "churned", "shop"), {"model": "linear", "wait": 0.1}

    def join_all():
        for shop, own in TABLE.groupby("shop"):
            own.to_csv(folder / f"{shop}.csv", index=False)
            source = Source.at(str(folder / f"{shop}.csv"))
            joining = Joining(folder / shop, Invite.from_code(network.invite(shop)))
            joining.complete(source, source.load(), joining.limits()).home.close()

    with closing(Network.create(folder / "network", schema, address, None, options)) as network:
        asyncio.run(Coordinator(network).serve(companions=[lambda _: asyncio.to_thread(join_all)]))
    return folder


@pytest.fixture
def network(joined, tmp_path, monkeypatch):
    async def call(worker, task, payload=b""):
        """Still a new Business for each message, without the cost of a new process."""
        with closing(Home(worker._folder)) as home:
            return getattr(work, task.function.split(":")[1])(Business(home), payload)

    monkeypatch.setattr(Worker, "call", call)
    shutil.copytree(joined, tmp_path, dirs_exist_ok=True)
    with closing(Network(tmp_path / "network")) as opened:
        yield opened


def train(network, post=None):
    return asyncio.run(train_over(network, post or Calls(network.home.parent)))


def test_each_run_publishes_a_version_that_members_predict_with(network, tmp_path):
    first, second = train(network), train(network)

    assert (first.version, second.version, second.members) == (1, 2, 4)
    assert {member.model_version for member in network.members.all()} == {2}
    with closing(Home(tmp_path / SHOPS[0])) as home:
        scored, ledger = Scorer(home).score(TABLE.head()), home.ledger.summary()
    assert scored.version == 2
    assert scored.table["probability"].between(0, 1).all()
    assert (ledger["runs"], ledger["answers"]) == (2, first.step + second.step)


def test_no_trip_is_made_that_the_rounds_do_not_need(network, tmp_path):
    post = Calls(tmp_path)
    rounds = train(network, post).step
    assert {len(replies) for replies in post.replies} == {len(["greet", "keys", "model"]) + rounds}


def test_a_changed_file_is_read_before_a_run(network, tmp_path):
    network.configure({"epsilon": None})  # for an exact count
    for shop in SHOPS:
        with closing(Home(tmp_path / shop)) as home:
            Business(home).set_limits(NO_NOISE)
    with closing(Home(tmp_path / SHOPS[0])) as home:
        path = tmp_path / "own.csv"
        TABLE.head(60).to_csv(path, index=False)
        Business(home).use(Source.at(str(path)), TABLE.head(60))
    synthetic_customers(1, 90).to_csv(path, index=False)
    assert network.versions.model(train(network).version).rows == 3 * 60 + 90


def test_a_members_own_rules_hold(network, tmp_path):
    with closing(Home(tmp_path / SHOPS[1])) as home:
        business = Business(home)
        business.set_limits(business.limits().model_copy(update={"min_members": 5}))
    run = train(network)
    assert (run.members, run.left_out) == (3, {SHOPS[1]: "a sum needs at least 5 members"})


def test_a_privacy_budget_is_remembered_between_runs(network, tmp_path):
    network.configure({"epsilon": 3.0})
    assert train(network).version == 1
    with closing(Home(tmp_path / SHOPS[0])) as home:
        assert Business(home).as_stored().budget().spent > 1.5
    again = train(network)
    assert again.version is None
    assert "budget" in again.error


def test_a_lost_reply_is_asked_for_again_and_is_the_same(network, tmp_path):
    def lose(number, trip):
        if (number, trip) == (0, 4):
            raise NodeFailed("lost")

    post = Calls(tmp_path, lose)
    assert train(network, post).members == 4
    lost, again = (Letter.from_bytes(reply).messages[0] for reply in post.replies[0][3:5])
    assert lost == again
    assert MemberMessage.FromString(lost).reply.masked


def test_a_node_that_goes_away_is_left_out_and_catches_up_later(network, tmp_path):
    def go_away(number, trip):
        if number == 2 and trip > 3:
            raise NodeFailed("offline")

    run = train(network, Calls(tmp_path, go_away))
    assert (run.version, run.members, [*run.left_out]) == (1, 3, [SHOPS[2]])

    asyncio.run(attend(network, Calls(tmp_path), lambda _: asyncio.sleep(0)))
    with closing(Home(tmp_path / SHOPS[2])) as home:
        assert Scorer(home).model()[0] == 1


def test_an_interrupted_run_is_taken_up_where_it_stopped(network, tmp_path):
    async def interrupted():
        def stop(number, trip):
            if trip == 5:
                task.cancel()

        task = asyncio.ensure_future(train_over(network, Calls(tmp_path, stop)))
        await asyncio.wait([task])

    asyncio.run(interrupted())
    assert network.runs.unfinished().step > 0
    run = train(network)
    assert (run.id, run.version, run.members) == (1, 1, 4)
    with closing(Home(tmp_path / SHOPS[0])) as home:
        assert home.ledger.summary()["answers"] == run.step


def test_revoked_members_and_other_nodes_get_no_more_than_a_greeting(network, tmp_path):
    network.revoke(SHOPS[3])
    post = Calls(tmp_path)
    post.homes.append(tmp_path / "never joined")
    assert train(network, post).members == 3
    assert len(post.replies[3]) == 1


def test_too_few_nodes_end_the_run_with_the_reason(network, tmp_path):
    post = Calls(tmp_path)
    del post.homes[2:]
    assert "Only 2 of 4 members are online" in train(network, post).error


def test_it_does_not_run_beside_serve(network):
    with only_one(network.home, "serve"), pytest.raises(SmallpoolError, match="already running"):
        train(network)


def test_a_proof_is_good_for_one_challenge_one_name_and_one_network(network, tmp_path):
    authority, home = network.authority.certificate, tmp_path / SHOPS[0]
    challenge = Challenge(protocol=PROTOCOL, authority=authority, nonce=bytes(32))
    proof = Proof.from_bytes(node.greet(home, challenge.to_bytes()))

    assert challenge.check(proof).is_member(SHOPS[0])
    with pytest.raises(SmallpoolError):
        challenge.model_copy(update={"nonce": b"1" * 32}).check(proof)
    with pytest.raises(SmallpoolError):
        challenge.check(proof.model_copy(update={"name": SHOPS[1]}))
    others = {"network": {"authority": Authority.create().certificate}, "Upgrade": {"protocol": 0}}
    for message, change in others.items():
        with pytest.raises(Refusal, match=message):
            node.greet(home, challenge.model_copy(update=change).to_bytes())
