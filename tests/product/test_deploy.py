"""The files in deploy/, as far as they can be checked without Docker, systemd or macOS."""

import json
import os
import plistlib
import re
import shlex
import socket
import subprocess
import sysconfig
import time
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import typer.main

from smallpool.cli.main import app

DEPLOY = Path(__file__).parents[2] / "deploy"


def started_commands():
    for line in re.findall(r"^CMD (.*)", (DEPLOY / "docker/Dockerfile").read_text(), re.M):
        yield json.loads(line)
    for unit in DEPLOY.glob("systemd/*.service"):
        yield shlex.split(re.search(r"bin/smallpool ([^'\n]*)", unit.read_text())[1])
    for agent in DEPLOY.glob("launchd/*.plist"):
        yield shlex.split(plistlib.loads(agent.read_bytes())["ProgramArguments"][-1])[2:-1]


@pytest.mark.parametrize("words", list(started_commands()), ids=" ".join)
def test_images_units_and_agents_start_commands_that_exist(words):
    command = typer.main.get_command(app).commands[words[0]].commands[words[1]]
    assert command.make_context(words[1], words[2:]).args == []


class Service:
    """A compose service's commands, with its volumes as folders and its hosts as 127.0.0.1."""

    def __init__(self, name, spec, folder, port):
        self.spec, self.port, self.log = spec, port, folder / f"{name}.log"
        volumes = (volume.split(":") for volume in spec["volumes"])
        self.mounts = {target: folder / source for source, target, *_ in volumes}
        self.mounts["/tmp"] = folder / f"{name}-tmp"
        for path in self.mounts.values():
            path.mkdir(exist_ok=True)

    def start(self, script):
        script = re.sub(r"/(state|data|tmp)\b", lambda m: str(self.mounts[m[0]]), script)
        script = re.sub(r"[\w.]+:7443", f"127.0.0.1:{self.port}", script).replace("$$", "$")
        path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [*self.spec["entrypoint"], script],
                env=os.environ | self.spec.get("environment", {}) | {"PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def up(self, stack):
        self.process = stack.enter_context(self.start(*self.spec["command"]))
        stack.callback(self.process.terminate)

    def reach(self, condition):
        if condition == "service_completed_successfully":
            assert self.process.wait() == 0, self.log.read_text()
            return
        while self.start(self.spec["healthcheck"]["test"][1]).wait():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(2)


@pytest.mark.skipif(os.name != "posix", reason="the containers' commands need a POSIX shell")
def test_the_compose_file_sets_itself_up_trains_and_predicts(tmp_path):
    yaml = pytest.importorskip("yaml")
    specs = yaml.safe_load((DEPLOY / "docker/compose.yaml").read_text())["services"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    services = {name: Service(name, spec, tmp_path, port) for name, spec in specs.items()}
    needs = {name: spec.get("depends_on", {}) for name, spec in specs.items()}

    with ExitStack() as stack:
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                services[other].reach(need["condition"])
            services[name].up(stack)
        services["predict"].reach("service_completed_successfully")
        services["train"].up(stack)  # as a second `up` does
        services["train"].reach("service_completed_successfully")

    said = services["train"].log.read_text()
    rows = re.search(r"Published model version 1: 3 businesses, about (\d+) rows", said)[1]
    assert abs(int(rows) - 600) < 150 and "Trained with noise" in said  # 7 sd of the noise
    assert said.count("Published model version") == 1
    assert "Scored 20 rows with model version 1" in services["predict"].log.read_text()
    stopped = [service for service in services.values() if "healthcheck" in service.spec]
    assert [service.process.returncode for service in stopped] == [0] * 4
