"""Copies of the files that were added on the page. They are scored, and never learned from."""

import re
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from smallpool_client.home.home import Home
from smallpool_shared.errors import SmallpoolError

_FOLDER, _BLOCK = "uploads", 2**20


def store(home: Home, name: str, content: BinaryIO) -> Path:
    """In a folder of its own, so that it replaces nothing and messages can use its name."""
    name = re.sub(r"[^\w .()+,&-]", "_", re.split(r"[/\\]", name)[-1])[-60:].strip(" .")
    folder = home.folder / _FOLDER / secrets.token_hex(8)
    path = folder / (name or "file")
    try:
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700)
        path.touch(mode=0o600)
        with path.open("wb") as copy:
            shutil.copyfileobj(content, copy, _BLOCK)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise SmallpoolError(f"Cannot keep a copy of the file: {error.strerror}.") from None
    return path


def erase(home: Home, but: tuple[str, ...] = ()) -> None:
    """Overwrites and removes the copies. One that the owner chose to learn from always stays."""
    kept = {Path(path).resolve() for path in (*but, home.facts.source_file) if path}
    for path in (home.folder / _FOLDER).glob("*/*"):
        if path.resolve() not in kept:
            with suppress(FileNotFoundError), path.open("r+b") as stream:
                size = path.stat().st_size
                stream.writelines(bytes(min(_BLOCK, size - k)) for k in range(0, size, _BLOCK))
            shutil.rmtree(path.parent, ignore_errors=True)


def forget(home: Home) -> None:
    """A customer cannot be cut out of a file in any format, so the copies go whole."""
    with home.facts.together():
        home.facts.page_draft = None
        home.facts.page_listed = None
    erase(home)
