"""A network of real `coordinator serve` and `client run` processes on 127.0.0.1."""

import json
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
from typer.testing import CliRunner

from smallpool.cli.main import app
from smallpool.synthetic import synthetic_customers
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.drafting.schema_file import write_schema
from smallpool_client.home.home import Home
from smallpool_server.operator.network import Network

COORDINATOR = "coordinator"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=120, pause=0.05):
    """The condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(pause)
    return value


def command(*words):
    """A command's output. It runs in this process, to save the imports, and raises its error."""
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def process_command(*words, **options):
    arguments = [sys.executable, "-m", "smallpool", *map(str, words)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=300, **options)


class LiveNetwork:
    """Synthetic shops 'shop 01' and so on. As a context manager it stops all that it started."""

    def __init__(self, folder, *init_options, shops=3, rows=60, schema=None):
        self.folder, self.processes = folder, {}
        self.address = f"127.0.0.1:{free_port()}"
        table = synthetic_customers(shops, rows)
        self.schema = schema or draft_schema(table, "churned", "shop")
        self.tables = {name: own.drop(columns="shop") for name, own in table.groupby("shop")}
        self.names = list(self.tables)
        for name, own in self.tables.items():
            own.to_csv(self.data(name), index=False)
        write_schema(self.schema, folder / "schema.toml")
        options = ("--schema", folder / "schema.toml", "--address", self.address, *init_options)
        self.coordinator("init", *options)
        self.network = Network(self.home(COORDINATOR))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)
        self.network.close()

    def home(self, name):
        return self.folder / name

    def data(self, name):
        return self.folder / f"{name}.csv"

    def coordinator(self, *words):
        return command("coordinator", *words, "--home", self.home(COORDINATOR))

    def client(self, name, *words):
        return command("client", *words, "--home", self.home(name))

    def status(self, name=COORDINATOR):
        if name == COORDINATOR:
            return json.loads(self.coordinator("status", "--json"))
        return json.loads(self.client(name, "status", "--json"))

    def fact(self, name, fact):
        with closing(Home(self.home(name))) as home:
            return getattr(home.facts, fact)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def online(self):
        return {member.name for member in self.network.members.all() if member.online}

    def join(self, name, *options):
        code = self.coordinator("invite", name).strip()
        consent = ["--no-epsilon"] * (self.network.config().settings.guarantee is None)
        consent *= "--epsilon" not in options
        return self.client(name, "join", code, "--data", self.data(name), *consent, *options)

    def start(self, name, *options):
        words = ("coordinator", "serve") if name == COORDINATOR else ("client", "run")
        arguments = [sys.executable, "-m", "smallpool", *words, "--home", self.home(name), *options]
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = psutil.Popen(
                list(map(str, arguments)), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def serve(self, *options):
        self.start(COORDINATOR, *options)
        until(self._is_listening)

    def launch(self, names=None, *join_options):
        """Serve, then join and start these shops, by default all."""
        names = names or self.names
        if COORDINATOR not in self.processes:
            self.serve()
        for name in names:
            self.join(name, *join_options)
            self.start(name)
        until(lambda: self.online() >= set(names))
        return self

    def kill(self, name):
        """SIGKILL, with its worker: as if the plug were pulled."""
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            for victim in (*process.children(), process):
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
        process.wait()

    def stop(self, name):
        """SIGTERM. Returns the exit code."""
        self.processes[name].terminate()
        code = self.processes[name].wait(60)
        del self.processes[name]
        return code

    def _is_listening(self):
        assert self.processes[COORDINATOR].poll() is None, self.log(COORDINATOR)
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.address.split(":")[1]))) == 0
