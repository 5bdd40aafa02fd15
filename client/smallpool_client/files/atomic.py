"""Replace a file whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from smallpool_shared.errors import SmallpoolError


@contextmanager
def replacing(path: Path | str) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the result into place only if all went well."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("wb") as stream:
                yield stream
            return
        final = path.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        draft = final.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as stream:
                with suppress(FileNotFoundError):
                    shutil.copymode(final, draft)
                yield stream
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
