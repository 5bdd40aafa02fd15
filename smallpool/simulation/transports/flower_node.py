"""
A simulated business on a SuperNode, whose noise is seeded.

All that it knows is in one file that the simulation wrote. It has no code to open a member's home,
so pointing it at a live node reaches none of that node's rows.
"""

from pathlib import Path
from typing import ClassVar

from smallpool.flower.letters import Letter, prove
from smallpool.simulation.noise import SeededNoise
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.link.participant import respond
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.masks.masker import Masker
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.trust.certificates import Identity, key_from_bytes
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.records import Record
from smallpool_shared.wire.service_pb2 import CoordinatorMessage, MemberMessage, Presence

_FILE_NAME = "simulated business"


class SimulatedNode(Record):
    kind: ClassVar[str] = "simulated business"

    name: str
    key: bytes
    certificate: bytes
    authority: bytes
    network_schema: Schema
    rows: Rows
    limits: Limits
    noise: SeededNoise
    state: dict[str, bytes]
    mask_state: bytes = b""

    @classmethod
    def load(cls, folder: Path) -> "SimulatedNode":
        if not (folder / _FILE_NAME).is_file():
            raise SmallpoolError(f"{folder} holds no simulated business.")
        return cls.from_bytes((folder / _FILE_NAME).read_bytes())

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "new").write_bytes(self.to_bytes())
        (folder / "new").replace(folder / _FILE_NAME)

    def identity(self) -> Identity:
        return Identity(key_from_bytes(self.key), self.certificate, self.authority)

    def member(self) -> Member:
        return Member(self.network_schema, self.rows, self.limits, self.state, noise=self.noise)


def greet(folder: Path, data: bytes) -> bytes:
    node = SimulatedNode.load(folder)
    return prove(data, node.name, node.identity(), Presence(ready=True))


def read(folder: Path, data: bytes) -> bytes:
    node = SimulatedNode.load(folder)
    member, masker = node.member(), Masker(node.name, node.identity(), node.mask_state)
    messages = [parse(CoordinatorMessage, one) for one in Letter.from_bytes(data).messages]
    replies = [respond(m.request, member, masker)[0] for m in messages if m.HasField("request")]
    saved = {"state": node.state | member.changes(), "mask_state": masker.to_bytes()}
    node.model_copy(update=saved).save(folder)
    sent = tuple(MemberMessage(reply=reply).SerializeToString() for reply in replies)
    return Letter(messages=sent).to_bytes()
