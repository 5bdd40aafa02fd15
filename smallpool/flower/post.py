"""Messages to and from SuperNodes, through a Flower Grid."""

import asyncio
from collections.abc import Iterable

from flwr.app import Message, MessageType
from flwr.serverapp import Grid

from smallpool.flower.content import unwrap, wrap
from smallpool.flower.letters import Action
from smallpool.flower.relay import NodeFailed
from smallpool_shared.wire.messages import peer_text

# Grid.send_and_receive would look only every 3 s, and hold every answer until the last.
_POLL_SECONDS = 0.25


class GridPost:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._awaited: dict[str, asyncio.Future[Message]] = {}

    def nodes(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    async def exchange(self, node: int, action: Action, data: bytes) -> bytes:
        """`collect` must be running."""
        message = Message(wrap(data), node, f"{MessageType.QUERY}.{action}")
        sent = next(iter(self._grid.push_messages([message])), None)
        if not sent:
            raise NodeFailed("The SuperLink did not take the message.")
        self._awaited[sent] = asyncio.get_running_loop().create_future()
        try:
            reply = await self._awaited[sent]
        finally:
            del self._awaited[sent]
        if reply.has_error():
            raise NodeFailed(peer_text(reply.error.reason or "The node failed."))
        return unwrap(reply.content)

    async def collect(self) -> None:
        """Hand out replies as they arrive, until cancelled."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for reply in self._grid.pull_messages(list(self._awaited)) if self._awaited else ():
                awaited = self._awaited.get(reply.metadata.reply_to_message_id)
                if awaited is not None and not awaited.done():
                    awaited.set_result(reply)
