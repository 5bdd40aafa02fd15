"""One business's home folder."""

import time
from pathlib import Path

from smallpool_client.home.database import FILE_NAME, FORMAT
from smallpool_client.home.facts import HomeFacts
from smallpool_client.home.ledger import Ledger
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database
from smallpool_shared.host.folders import holds, make_home
from smallpool_shared.host.service import log
from smallpool_shared.trust.certificates import (
    Identity,
    Untrusted,
    check_certificate,
    key_from_bytes,
    key_id,
)
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import digest, parse
from smallpool_shared.wire.service_pb2 import CoordinatorMessage, Model, Presence, Terms

_QUERY_AGAIN_SECONDS = 3600


class Home:
    """Usable from any thread or process."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        if create:
            make_home(folder)
        elif not holds(folder, FILE_NAME):
            raise _not_joined(folder)
        self.folder = folder
        self.database = Database(folder / FILE_NAME, FORMAT)
        self.facts = HomeFacts(self.database)
        self.ledger = Ledger(self.database)
        if not create and not self.facts.has_joined:
            raise _not_joined(folder)

    def close(self) -> None:
        self.database.close()

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def address(self) -> Address:
        return Address.parse(self.facts.address)

    def identity(self) -> Identity:
        facts = self.facts
        return Identity(key_from_bytes(facts.key), facts.certificate, facts.authority)

    def terms(self) -> Terms:
        return parse(Terms, self.facts.terms)

    def is_private(self) -> bool:
        """
        Whether nothing that depends on the rows may leave, except noisy answers. That holds unless
        the network trains without noise and the owner has consented to it.
        """
        return self.terms().private or not self.facts.consents

    def presence(self) -> Presence:
        model = self.facts.model_digest or b""
        if self.is_private():  # even how long adapting takes depends on the rows
            return Presence(model_digest=model, ready=True)
        ready = self.facts.ready_for == model
        return Presence(model_digest=model, ready=ready, new_rows=bool(self.facts.new_rows))

    def problems(self) -> list[str]:
        """For the owner only: they may quote a cell."""
        leads = {
            "Still using the last good data.": self.facts.data_problem,
            "The newest model cannot be used.": self.facts.model_problem,
        }
        return [f"{lead} {text}" for lead, text in leads.items() if text]

    def accept(self, message: CoordinatorMessage) -> None:
        """Store terms, a model or a renewed certificate."""
        match message.WhichOneof("body"):
            case "terms" if message.terms != self.terms():
                self.facts.terms = message.terms.SerializeToString()
                log("the network's terms changed")
            case "model":
                self.store_model(message.model)
                log("model received", version=message.model.version)
            case "certificate":
                self._store_certificate(message.certificate)
                log("certificate renewed")

    def store_model(self, model: Model) -> None:
        content = model.SerializeToString()
        with self.facts.together():
            self.facts.model = content
            self.facts.model_digest = digest(content)
            self.facts.model_version = model.version

    def source_stamp(self) -> str:
        """Changes when the data is worth reading again. A database is queried hourly."""
        if (path := self.facts.source_file) is None:
            return f"hour {time.time() // _QUERY_AGAIN_SECONDS}"
        try:
            status = Path(path).stat()
        except OSError:
            return "missing"
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def reading_stamp(self) -> bytes:
        """Changes when the rows to learn from may have: with the source, the terms or the day."""
        day = time.strftime("%F") if self.terms().window_days else ""
        return digest(self.source_stamp().encode(), self.facts.terms, day.encode())

    def may_have_new_data(self) -> bool:
        """Only a query can tell whether a database has changed."""
        return self.facts.source_file is None or self.reading_stamp() != self.facts.data_read

    def work_stamp(self) -> bytes:
        """Equal to the fact `synced` when the worker has nothing to do."""
        return digest(self.reading_stamp(), self.facts.model_digest or b"")

    def _store_certificate(self, certificate: bytes) -> None:
        identity = self.identity()
        holder = check_certificate(certificate, identity.authority)
        is_ours = key_id(holder.key) == key_id(identity.key.public_key())
        if not (is_ours and holder.is_member(self.name)):
            raise Untrusted("a renewed certificate is for another member")
        self.facts.certificate = certificate


def _not_joined(folder: Path) -> SmallpoolError:
    return SmallpoolError(
        f"{folder} has not joined a network. Run `smallpool client join` first, or give the "
        "right --home."
    )
