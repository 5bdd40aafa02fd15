"""The daemon's handle on a worker process, which starts on demand and ends when idle."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path

from smallpool_client.daemon.tasks import HEADER, Outcome, Task
from smallpool_shared.errors import SmallpoolError

IDLE_SECONDS = 30.0


class WorkerFailed(SmallpoolError):
    """The worker met a fault or ran out of time. The next call gets a working one."""


class WorkerDied(WorkerFailed):
    """The process ended in the middle of a task."""


class Worker:
    """Runs one task at a time. For work that must not queue behind training, make another."""

    def __init__(self, folder: Path, idle_seconds: float = IDLE_SECONDS) -> None:
        self._folder = folder
        self._idle_seconds = idle_seconds
        self._process: Process | None = None
        self._idle: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def call(self, task: Task, payload: bytes = b"") -> bytes:
        """Raises the task's own SmallpoolError, or WorkerFailed."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                async with asyncio.timeout(task.seconds):
                    outcome, result = await self._exchange(task, payload)
            except BaseException as error:
                await self.close()
                if isinstance(error, TimeoutError):
                    raise WorkerFailed(f"The work took more than {task.seconds:g} s.") from None
                if isinstance(error, OSError | EOFError):
                    raise WorkerDied("The worker stopped, perhaps for lack of memory.") from None
                raise
            self._idle = asyncio.create_task(self._close_when_idle())
        if outcome == Outcome.BAD_INPUT:
            raise SmallpoolError(result.decode())
        if outcome == Outcome.FAULT:
            raise WorkerFailed("smallpool met a fault of its own; see the log of `client run`.")
        return result

    async def close(self) -> None:
        """Killing is safe at any moment: the worker stores only in transactions."""
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _exchange(self, task: Task, payload: bytes) -> tuple[int, bytes]:
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "smallpool_client.daemon.work", self._folder),
                stdin=PIPE,
                stdout=PIPE,
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
                limit=2**20,
            )
        calls, results = self._process.stdin, self._process.stdout
        assert calls is not None and results is not None
        name = task.function.encode()
        calls.write(HEADER.pack(len(name), len(payload)) + name + payload)
        await calls.drain()
        outcome, size = HEADER.unpack(await results.readexactly(HEADER.size))
        return outcome, await results.readexactly(size)

    async def _close_when_idle(self) -> None:
        await asyncio.sleep(self._idle_seconds)
        async with self._turn:
            await self.close()
