"""A cap on the memory held by answers that are still arriving."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Allowance:
    """A stream that must wait is not read, so flow control holds its bytes at the sender."""

    def __init__(self, total: int) -> None:
        self._free = total
        self._released = asyncio.Event()

    @asynccontextmanager
    async def of(self, size: int) -> AsyncIterator[None]:
        while size > self._free:
            self._released.clear()
            await self._released.wait()
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._released.set()
