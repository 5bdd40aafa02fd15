"""Replace a file whole or not at all."""

import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from smallpool_shared.errors import SmallpoolError

# How a SQLite database and its write-ahead log begin.
_DATABASE_STARTS = (b"SQLite format 3\0", b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")


@contextmanager
def replacing(path: Path | str) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the result into place only if all went well."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as stream:
                yield stream
            return
        _refuse_a_database(path)
        final = path.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        draft = final.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as stream:
                with suppress(FileNotFoundError):
                    shutil.copymode(final, draft)
                yield stream
                # Or a power cut could keep the new name and lose the bytes.
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SmallpoolError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Close it if it is open in another program, or choose another place."
        ) from None


def _refuse_a_database(path: Path) -> None:
    """No output is one, so this is a business's own data or the records in a home."""
    with suppress(OSError), path.open("rb") as stream:
        if stream.read(16).startswith(_DATABASE_STARTS):
            raise SmallpoolError(f"{path} is a database. Choose another name for the output.")


def refuse_to_overwrite(out: Path, source: Path | str) -> None:
    with suppress(OSError):
        if out.samefile(source):
            raise SmallpoolError(f"{out} is the input file. Choose another name for the output.")


def keep_a_copy(path: Path, unless: bytes) -> Path | None:
    """Saves a file that may hold a person's edits under the first free name, PATH.N.bak."""
    try:
        if not path.is_file() or (content := path.read_bytes()) in (b"", unless):
            return None
    except OSError as error:
        raise SmallpoolError(f"Cannot replace {path}: {error.strerror}.") from None
    names = (Path(f"{path}.{number}.bak") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    with replacing(copy) as stream:
        stream.write(content)
    return copy
