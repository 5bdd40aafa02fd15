"""Who shares a mask with whom."""

import math
from collections.abc import Sequence

from smallpool_shared.wire.messages import digest


class Graph:
    """
    A Harary graph: members stand in a ring, and each neighbours the ceil(log2 n) on either side.
    It stays connected when fewer than 2 ceil(log2 n) members are taken out, so it takes that many
    colluding members to learn more than the total of the rest. Up to 9 members it is complete.

    The order of the ring is a hash of every member's fresh key. The coordinator has no input.
    """

    def __init__(self, public_keys: Sequence[bytes]) -> None:
        self.seed = digest(b"smallpool graph", *public_keys)
        self._ring = sorted(
            range(len(public_keys)), key=lambda member: digest(self.seed, public_keys[member])
        )
        self._position = {member: position for position, member in enumerate(self._ring)}

    def neighbours(self, member: int) -> list[int]:
        count, position = len(self._ring), self._position[member]
        radius = math.ceil(math.log2(count))
        near = {self._ring[(position + offset) % count] for offset in range(-radius, radius + 1)}
        return sorted(near - {member})
