"""What every transport is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from smallpool.simulation.noise import SeededNoise
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_server.training.program import train
from smallpool_server.training.run import Program
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings


class Activity(Protocol):
    """A query, or all that is known of one that another process asks."""

    @property
    def purpose(self) -> str: ...


@dataclass(frozen=True)
class Job:
    """`report` is called as each round starts."""

    schema: Schema
    settings: Settings
    prior: Prior | None
    businesses: dict[str, Rows]
    report: Callable[[Activity], None] = lambda query: None

    def members(self) -> dict[str, Member]:
        return {
            name: Member(self.schema, rows, self.limits(), noise=self.noise(number))
            for number, (name, rows) in enumerate(self.businesses.items())
        }

    def noise(self, business: int) -> SeededNoise:
        return SeededNoise(seed=self.settings.seed, business=business)

    def limits(self) -> Limits:
        """Whoever runs a simulation holds every row, and so consents for every business."""
        return Limits(epsilon=self.settings.epsilon, yearly_epsilon=self.settings.yearly_epsilon)

    def program(self) -> Program[PooledModel]:
        return train(self.schema, self.settings, len(self.businesses), self.prior)


@dataclass(frozen=True)
class Outcome:
    """`members` holds every business, also those in `refusals`, which maps a name to its reason."""

    model: PooledModel
    members: dict[str, Member]
    refusals: dict[str, str]
