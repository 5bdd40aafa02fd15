"""A real SuperLink and SuperNodes on 127.0.0.1, for as long as a `with` block lasts."""

import os
import re
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import tomli_w

from smallpool_shared.errors import MissingExtra, SmallpoolError

APP = Path(__file__).with_name("app")
MAX_NODES = 30  # each takes three processes and about 0.5 GB

_HOST = "127.0.0.1"
_TETHER = Path(__file__).with_name("tether.py")
_STARTUP_SECONDS = 300.0
_POLL_SECONDS = 0.2
_SWITCHES = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.5",
    "NO_PROXY": _HOST,
    "no_proxy": _HOST,
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}


def check_can_run(nodes: int) -> None:
    if find_spec("flwr") is None:
        raise MissingExtra("The Flower transport", "flower")
    if nodes > MAX_NODES:
        raise SmallpoolError(
            f"The Flower transport starts a SuperNode for each business, and takes at most "
            f"{MAX_NODES}, not {nodes:,}. The grpc and memory transports give the same predictions."
        )


@contextmanager
def local_federation(folder: Path, homes: Sequence[Path]) -> Iterator["Federation"]:
    """A SuperNode for each member's home. Flower writes nowhere but in `folder`."""
    check_can_run(len(homes))
    federation = Federation(folder)
    try:
        federation.start(homes)
        yield federation
    finally:
        federation.stop()


class Federation:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._address = ""
        self._services: dict[str, subprocess.Popen[bytes]] = {}
        self._submissions: list[subprocess.Popen[bytes]] = []

    def start(self, homes: Sequence[Path]) -> None:
        link, *ports = _free_ports(1 + len(homes))
        self._address = f"{_HOST}:{link}"
        self._serve(
            "SuperLink",
            *("flower-superlink", "--insecure", "--host", _HOST, "--port", str(link)),
            # Left to itself, it would start its SuperExec out of reach of our process group.
            *("--isolation", "process", "--disable-runtime-dependency-installation"),
        )
        self._wait_until(lambda: _is_listening(link))
        self._serve(
            "SuperExec", "flower-superexec", "--insecure", "--runtime-api-address", self._address
        )
        nodes = [f"SuperNode {number + 1}" for number in range(len(homes))]
        for name, home, port in zip(nodes, homes, ports, strict=True):
            # A SuperNode installs no dependencies unless it is told to.
            self._serve(
                name,
                *("flower-supernode", "--insecure", "--superlink", self._address),
                *("--host", _HOST, "--port", str(port)),
                *("--node-config", self._write(name, "node.toml", {"smallpool-home": str(home)})),
            )
        self._wait_until(lambda: all("SuperNode ID" in self._log(name) for name in nodes))

    def run(
        self, config: dict[str, str], app: Path = APP, until: Callable[[], bool] = lambda: False
    ) -> str:
        """Submit `app` as a person would, and return its log once it ends or `until` holds."""
        name, connection = "flwr run", {"address": self._address, "insecure": True}
        self._write(name, "config.toml", {"superlink": {"default": "here", "here": connection}})
        overrides = self._write(name, "run.toml", {**config})
        submission = self._start(name, "flwr", "run", str(app), "--stream", "-c", overrides)
        self._submissions.append(submission)
        while submission.poll() is None and not until():
            self._check_services()
            time.sleep(_POLL_SECONDS)
        return self._log(name)

    def stop(self) -> None:
        processes = [*self._submissions, *self._services.values()]
        for process in processes:
            assert process.stdin is not None
            process.stdin.close()
        for process in processes:
            process.wait()

    def _serve(self, name: str, *command: str) -> None:
        self._services[name] = self._start(name, *command)

    def _start(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        # The user's own FLWR_ settings could name their database or a tracing service.
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("FLWR_")}
        path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        home = self._home(name)
        with (home / "log").open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-I", _TETHER, *command],
                env=inherited | _SWITCHES | {"PATH": path, "FLWR_HOME": str(home)},
                cwd=home,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        give_up = time.monotonic() + _STARTUP_SECONDS
        while not is_ready():
            self._check_services()
            if time.monotonic() > give_up:
                raise SmallpoolError(
                    f"Flower did not start in {_STARTUP_SECONDS:g} s. Try fewer businesses, or "
                    "another transport."
                )
            time.sleep(_POLL_SECONDS)

    def _check_services(self) -> None:
        for name, process in self._services.items():
            if process.poll() is not None:
                raise SmallpoolError(f"Flower's {name} stopped. {last_words(self._log(name))}")

    def _home(self, name: str) -> Path:
        home = self._folder / name.replace(" ", "-")
        home.mkdir(parents=True, exist_ok=True)
        return home

    def _write(self, name: str, file: str, table: dict[str, object]) -> str:
        path = self._home(name) / file
        path.write_text(tomli_w.dumps(table), encoding="utf-8")
        return str(path)

    def _log(self, name: str) -> str:
        text = (self._home(name) / "log").read_text(encoding="utf-8", errors="replace")
        return re.sub(r"\x1b\[[0-9;]*m", "", text)


def last_words(log: str) -> str:
    return "Its log ends: " + " ".join(log.split())[-500:]


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
