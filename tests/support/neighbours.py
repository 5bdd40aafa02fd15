"""
Measures what one customer changes at a real member.

Privacy compares two tables at the same outputs. So a member without the customer draws noise, and
the member with them is handed the very same noisy values. Their exact sums may then differ by the
sensitivity, and nothing else that they send may differ at all.
"""

import math

import numpy as np

from smallpool.simulation.noise import SeededNoise
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_shared.errors import SmallpoolError

_ALL_THE_NOISE = Limits(trusts_members=False)


class Neighbours:
    """Members for `tables`, the first of which is without the customer."""

    def __init__(self, schema, tables, stored=None):
        self.stored = list(stored or [{}] * len(tables))
        self.members = [
            Member(schema, rows, _ALL_THE_NOISE, state, noise=self._noise)
            for rows, state in zip(tables, self.stored, strict=True)
        ]

    def _noise(self, values, scale, draw):
        if not self._sums:
            self._scale, self._noisy = scale, SeededNoise(seed=0, business=0)(values, scale, draw)
        assert scale == self._scale
        self._sums.append(values)
        return self._noisy

    def saved(self):
        self.stored = [old | m.changes() for old, m in zip(self.stored, self.members, strict=True)]
        return self.stored

    def change(self, ask):
        """The largest, as a share of the change that the ledger was charged for."""
        self._sums, replies, spending = [], set(), self.members[0].account.spending
        before = spending().to_date()
        for member in self.members:
            try:
                replies.add(member.answer(ask).tobytes())
            except SmallpoolError as refusal:
                replies.add(str(refusal))
        assert len(replies) == 1, "a reply depends on the rows, other than through the noise"
        largest = max((np.linalg.norm(s - self._sums[0]) for s in self._sums), default=0)
        paid_for = largest and self._scale * math.sqrt(2 * (spending().to_date() - before))
        return largest and (largest / paid_for if paid_for else math.inf)
