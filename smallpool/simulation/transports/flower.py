"""A real SuperLink and a SuperNode for each business on 127.0.0.1."""

import re
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import tomli_w

from smallpool.flower.federation import APP, check_can_run, last_words, local_federation
from smallpool.simulation.job import Job, Outcome
from smallpool.simulation.transports.flower_node import SimulatedNode
from smallpool_server.operator.network import Network
from smallpool_server.training.run import Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import MIN_MEMBERS
from smallpool_shared.trust.certificates import MEMBER_LIFE, key_id, key_to_bytes
from smallpool_shared.trust.invites import Invite

# Every node shares this machine, so a slow one is not a lost one.
_POLICY = {"quorum": MIN_MEMBERS, "wait": 1.0, "deadline": 1800.0}


class _Activity(NamedTuple):
    purpose: str


def run(job: Job) -> Outcome:
    check_can_run(len(job.businesses))
    Run(job.program())  # a job that cannot start says so before Flower does
    # A business's name is any text, and a member's is not.
    names = {f"business {number}": name for number, name in enumerate(job.businesses, 1)}
    options = job.settings.model_dump() | _POLICY
    with tempfile.TemporaryDirectory(prefix="smallpool-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        created = Network.create(folder / "network", job.schema, "127.0.0.1:1", job.prior, options)
        with closing(created) as network:
            for number, (alias, name) in enumerate(names.items()):
                _enrol(network, alias, job, job.businesses[name], number).save(folder / alias)
            log = _train(job, network, folder / "flower", [folder / alias for alias in names])
            ended = next(iter(network.runs.latest(1)), None)
            if ended is None or ended.ended_at is None:
                raise SmallpoolError(f"The run on Flower did not finish. {last_words(log)}")
            if ended.version is None:
                alias = r"(?<=')business \d+(?=')"
                raise SmallpoolError(re.sub(alias, lambda m: names[m[0]], str(ended.error)))
            return Outcome(
                network.versions.model(ended.version),
                {
                    name: SimulatedNode.load(folder / alias).member()
                    for alias, name in names.items()
                },
                {names[alias]: reason for alias, reason in ended.left_out.items()},
            )


def _enrol(network: Network, name: str, job: Job, rows: Rows, number: int) -> SimulatedNode:
    identity = network.authority.new_identity("member", MEMBER_LIFE, name)
    ticket = Invite.from_code(network.invite(name)).ticket
    network.members.admit(key_id(ticket.key.public_key()), key_id(identity.key.public_key()))
    return SimulatedNode(
        name=name,
        key=key_to_bytes(identity.key),
        certificate=identity.certificate,
        authority=identity.authority,
        network_schema=job.schema,
        rows=rows,
        limits=job.limits(),
        noise=job.noise(number),
        state={},
    )


def _train(job: Job, network: Network, folder: Path, homes: list[Path]) -> str:
    reported = 0

    def is_over() -> bool:
        """Reports progress too. Members adapt in this process, so they need not get the model."""
        nonlocal reported
        current = next(iter(network.runs.latest(1)), None)
        if current is None or current.ended_at is not None:
            return current is not None
        if current.step > reported:
            reported = current.step
            job.report(_Activity(current.activity))
        return False

    job.report(_Activity("Starting Flower, whose rounds take seconds each"))
    with local_federation(folder, homes) as federation:
        return federation.run({"home": str(network.home)}, _app(folder / "app"), is_over)


def _app(folder: Path) -> Path:
    """The deployed Flower App, but for its ClientApp."""
    app = tomllib.loads((APP / "pyproject.toml").read_text(encoding="utf-8"))
    app["tool"]["flwr"]["app"]["components"]["clientapp"] = f"{__package__}.flower_app:app"
    folder.mkdir()
    (folder / "pyproject.toml").write_text(tomli_w.dumps(app), encoding="utf-8")
    return folder
