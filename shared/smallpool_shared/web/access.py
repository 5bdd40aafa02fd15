"""The token and the port of a home's page. Both are kept in the home, for its owner only."""

import secrets
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.folders import holds, lock

_TOKEN, _PORT = "page.token", "page.port"
_TOKEN_BYTES = 32


def page_token(home: Path) -> str:
    """Made on first use, and again if the file is deleted or cut short."""
    token = _read(home, _TOKEN)
    if len(token) < _TOKEN_BYTES:
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        _write(home, _TOKEN, token)
    return token


def remembered_port(home: Path) -> int:
    """0 if there is none, which asks the operating system for a free one."""
    text = _read(home, _PORT)
    return int(text) if text.isdecimal() and int(text) < 2**16 else 0


def remember_port(home: Path, port: int) -> None:
    if port != remembered_port(home):
        _write(home, _PORT, str(port))


def serving_lock(home: Path, timeout: float = -1) -> FileLock:
    """Held while the page is served."""
    return lock(home, "page.lock", timeout)


def page_link(home: Path, command: str) -> str:
    """The link that signs a browser in. `command` is the one that serves the page."""
    try:
        with serving_lock(home, timeout=0.06):
            # Another program may have the port by now, and must not be sent the token.
            raise SmallpoolError(
                f"No page is being served for {home}. Start `{command}`, then ask again."
            )
    except Timeout:
        return f"http://127.0.0.1:{remembered_port(home)}/?token={page_token(home)}"
    except OSError as error:
        raise SmallpoolError(f"Cannot write in {home}: {error.strerror}.") from None


def _read(home: Path, name: str) -> str:
    try:
        return (home / name).read_text("ascii", "ignore").strip() if holds(home, name) else ""
    except OSError as error:
        raise SmallpoolError(
            f"Cannot read {home / name}: {error.strerror}. Run this as the user who owns it."
        ) from None


def _write(home: Path, name: str, text: str) -> None:
    try:
        with tempfile.NamedTemporaryFile("w", dir=home, delete=False) as file:  # owner only
            file.write(text + "\n")
        Path(file.name).replace(home / name)
    except OSError as error:
        raise SmallpoolError(f"Cannot write in {home}: {error.strerror}.") from None
