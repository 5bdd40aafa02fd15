"""The choices that a network makes about training."""

from typing import ClassVar, Literal

from pydantic import Field

from smallpool_shared.privacy.policy import Privacy

MIN_MEMBERS = 3
MAX_ROUNDS = 150
MAX_WORDS = 4_000_000  # in one answer

ModelKind = Literal["auto", "linear"]
Strategy = Literal["auto", "split", "cross", "local", "conservative"]


class Settings(Privacy):
    """`seed` picks folds and candidate splits. Keys, masks and live noise never come from it."""

    kind: ClassVar[str] = "settings"

    model: ModelKind = "auto"
    alpha: float = Field(0.1, gt=0, lt=1)
    calibration: Strategy = "auto"
    per_class: bool = True
    seed: int = Field(0, ge=0, lt=2**32)
