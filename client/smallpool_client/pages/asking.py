"""The daemon's way to a view, which runs in a worker because it needs the numerical libraries."""

import json
from pathlib import Path
from typing import Any

from smallpool_client.daemon.tasks import Task
from smallpool_client.daemon.worker import Worker

_IDLE_SECONDS, _LONGEST_SECONDS = 300.0, 1800.0


class Views:
    def __init__(self, home: Path) -> None:
        self.worker = Worker(home, _IDLE_SECONDS)

    async def content(self, view: str, /, **fields: object) -> bytes:
        """`view` is "module:name" within `views`."""
        task = Task(f"smallpool_client.pages.views.{view}", _LONGEST_SECONDS)
        return await self.worker.call(task, json.dumps(fields).encode())

    async def ask(self, view: str, /, **fields: object) -> dict[str, Any]:
        values: dict[str, Any] = json.loads(await self.content(view, **fields))
        return values
