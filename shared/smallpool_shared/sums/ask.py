"""A query with its place in a run."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from smallpool_shared.sums.query import Query


@dataclass(frozen=True)
class Ask:
    """
    `step` counts the totals that `run` has received. After a dropout the same step is asked
    again, of a smaller `roster`, with the next `attempt`. `mask_key` is the member's public key for
    this roster: under new keys, the others could be asked something else in the same place.
    """

    run: str
    step: int
    attempt: int
    roster: tuple[str, ...]
    query: Query
    mask_key: bytes = b""

    @cached_property
    def members(self) -> int:
        return len(set(self.roster))

    @cached_property
    def audience(self) -> str:
        """Names the one total that an answer can go into."""
        named = repr((self.attempt, sorted(self.roster))).encode()
        return hashlib.sha256(named + self.mask_key).hexdigest()
