"""Home folders, and the lock that keeps each to one running program."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from smallpool_shared.errors import SmallpoolError

_RUNNING = "running.lock"


def home_folder(given: Path | None, role: str) -> Path:
    return (given or user_data_path("smallpool", appauthor=False) / role).expanduser().absolute()


def make_home(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SmallpoolError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another --home."
        ) from None


def holds(folder: Path, name: str) -> bool:
    try:
        return (folder / name).is_file()
    except OSError as error:
        raise SmallpoolError(
            f"Cannot look in {folder}: {error.strerror}. Run this as the user who owns it."
        ) from None


def lock(folder: Path, name: str, timeout: float = -1) -> FileLock:
    """A lock that the operating system lets go of when its holder dies."""
    return FileLock(folder / name, timeout=timeout, mode=0o600)


@contextmanager
def only_one(folder: Path, command: str) -> Iterator[None]:
    # The wait covers the instant for which `is_running` holds the lock.
    held = lock(folder, _RUNNING, timeout=1)
    try:
        held.acquire()
    except Timeout:
        raise SmallpoolError(
            f"`{command}` is already running for {folder}. Stop it first, or use another --home."
        ) from None
    except OSError as error:
        raise SmallpoolError(f"Cannot write in {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        held.release()


def is_running(folder: Path) -> bool:
    try:
        # The wait keeps two who ask at once from taking each other for the program.
        with lock(folder, _RUNNING, timeout=0.06):
            return False
    except Timeout:
        return True
