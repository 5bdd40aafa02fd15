"""All that a query can reach at a business."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.families.values import Calibration, Observations
from smallpool_shared.model.base_trees import BaseTrees
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.state import State
from smallpool_shared.wire.records import Record

R = TypeVar("R", bound=Record)
T = TypeVar("T")

THIS_RUN = "run/"


class Workspace(ABC):
    """Lasts for one run. What is remembered survives a restart; what is cached is made again."""

    def __init__(self, schema: Schema, state: State) -> None:
        self.schema = schema
        self._state = state
        self._cache: dict[str, Any] = {}

    @abstractmethod
    def rows(self) -> Rows:
        """The labelled rows to fit, as the disclosure rules let them be shared."""

    @abstractmethod
    def design(self, encoder: Encoder) -> Floats:
        """Those rows as features (n, p)."""

    @abstractmethod
    def calibration(self, model: PooledModel) -> Calibration:
        """Held-out scores of the business's own model, once it has adapted `model`."""

    def observations(self) -> Observations:
        return self.schema.observations(self.rows())

    def completed(self, encoder: Encoder) -> Encoder:
        """A base model is sent once in a run. This keeps it, and puts it back in later encoders."""
        if encoder.base:
            self.remember(encoder.base)
        elif Form.SCORE in encoder.form:
            return encoder.with_base(self.need(BaseTrees))
        return encoder

    def remember(self, note: Record) -> None:
        """Keeps one note of each `kind`."""
        self._state.put(note, THIS_RUN)

    def recall(self, cls: type[R]) -> R | None:
        return self._state.get(cls, THIS_RUN)

    def need(self, cls: type[R]) -> R:
        note = self.recall(cls)
        if note is None:
            raise Refusal(f"the query came out of order: this run has set no {cls.kind}")
        return note

    def cached(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._cache:
            self._cache[name] = make()
        value: T = self._cache[name]
        return value
