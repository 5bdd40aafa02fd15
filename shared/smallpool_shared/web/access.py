"""The token and the port of a home's page. Both are kept in the home, for its owner only."""

import secrets
import tempfile
import time
from pathlib import Path

from filelock import FileLock, Timeout

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.folders import holds, is_running, lock

_TOKEN, _PORT = "page.token", "page.port"
_TOKEN_BYTES = 32
_STARTUP_SECONDS = 5.0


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
    give_up = time.monotonic() + _STARTUP_SECONDS
    # With no page there, another program may have the port, and must not be sent the token.
    while not _is_served(home):
        if not is_running(home):
            raise SmallpoolError(f"Nothing is running for {home}. Start `{command}` and ask again.")
        if time.monotonic() > give_up:
            raise SmallpoolError(
                f"`{command}` is serving no page. Start it again without the option that turns "
                "the page off."
            )
        time.sleep(0.1)
    return f"http://127.0.0.1:{remembered_port(home)}/?token={page_token(home)}"


def _is_served(home: Path) -> bool:
    try:
        with serving_lock(home, timeout=0.06):
            return False
    except Timeout:
        return True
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
