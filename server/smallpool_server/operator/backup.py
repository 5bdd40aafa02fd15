"""A whole network in one file: its authority, members, settings and models."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from smallpool_server.operator.network import Network
from smallpool_server.store.database import FILE_NAME
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import create_private
from smallpool_shared.host.folders import make_home, only_one


def back_up(network: Network, path: Path) -> None:
    """Safe while `serve` runs. An earlier backup at `path` is replaced only by a whole one."""
    if path.resolve().parent == network.home.resolve() and path.name.startswith(FILE_NAME):
        raise SmallpoolError(f"{path} is the network's own database. Choose another file.")
    network.database.check()
    with _scratch(path.parent, f"write {path}") as folder:
        network.database.copy_to(folder / FILE_NAME)
        with closing(Network(folder)) as copy:
            # Members will have moved on by the time this copy is used.
            if run := copy.runs.unfinished():
                copy.runs.end(run.id, error="The run was under way when the backup was made.")
        (folder / FILE_NAME).replace(path)


def restore(home: Path, path: Path) -> Path | None:
    """Returns the folder in which the home's former database was put aside, if it had one."""
    make_home(home)
    with (
        only_one(home, "smallpool coordinator serve"),
        _scratch(home, f"restore {path}") as folder,
    ):
        create_private(folder / FILE_NAME)
        shutil.copyfile(path, folder / FILE_NAME)
        try:
            with closing(Network(folder)) as restored:
                restored.database.check()
                _keep_what_lasts(home, restored)
        except SmallpoolError:
            raise SmallpoolError(
                f"{path} is not a whole backup that this smallpool can read. Nothing was changed."
            ) from None
        aside = None
        if former := list(home.glob(f"{FILE_NAME}*")):
            aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-"), dir=home))
            for file in former:
                file.replace(aside / file.name)
        (folder / FILE_NAME).replace(home / FILE_NAME)
        return aside


def _keep_what_lasts(home: Path, restored: Network) -> None:
    """Revocations and spending since the backup stand, if the present database can tell of them."""
    try:
        with closing(Network(home)) as present:
            gone = {member.key_id for member in present.members.all() if member.state != "active"}
            spending = present.spending.read()
            is_same_network = present.authority.certificate == restored.authority.certificate
    except SmallpoolError:
        return
    if is_same_network and spending.to_date() > restored.spending.read().to_date():
        restored.spending.write(spending)
    for name, key in restored.members.active_keys().items():
        if key in gone:
            restored.revoke(name)


@contextmanager
def _scratch(parent: Path, action: str) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(dir=parent, prefix=".smallpool-") as folder:
            yield Path(folder)
    except OSError as error:
        raise SmallpoolError(f"Cannot {action}: {error.strerror}.") from None
