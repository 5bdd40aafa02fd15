"""What the operator chooses."""

import math
from typing import ClassVar, Self

from pydantic import Field, model_validator

from smallpool_shared.privacy.policy import private_by_default
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import MIN_MEMBERS, Settings
from smallpool_shared.wire.records import Record
from smallpool_shared.wire.service_pb2 import Terms


class Policy(Record):
    """When to train, and how long to wait. Zero turns an option off, or leaves it automatic."""

    quorum: int = Field(0, ge=0, le=10**6)
    wait: float = Field(30.0, gt=0)
    deadline: float = Field(180.0, gt=0)
    retrain: bool = True
    retrain_days: float = Field(30.0, ge=0)
    pause_hours: float = Field(1.0, ge=0)
    window_days: int = Field(0, ge=0, le=10**5)
    window_column: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 0 < self.quorum < MIN_MEMBERS:
            raise ValueError(f"quorum: must be at least {MIN_MEMBERS}, or 0 for half the members")
        return self

    def quorum_of(self, members: int) -> int:
        return self.quorum or max(MIN_MEMBERS, math.ceil(members / 2))


class Config(Record):
    kind: ClassVar[str] = "network configuration"
    upgrades = (lambda old: old | {"settings": private_by_default(old["settings"])},)

    address: str
    layout: Schema
    settings: Settings = Settings()
    policy: Policy = Policy()

    @model_validator(mode="after")
    def _check(self) -> Self:
        dates = [column.name for column in self.layout.columns if column.type == "date"]
        if self.policy.window_column not in ("", *dates):
            raise ValueError(f"the schema has no date column '{self.policy.window_column}'")
        return self

    def terms(self) -> Terms:
        return Terms(
            schema=self.layout.to_bytes(),
            settings=self.settings.to_bytes(),
            private=self.settings.epsilon is not None,
            window_days=self.policy.window_days,
            window_column=self.policy.window_column,
        )
