"""
How people read what a family expects: an event's chance, the chances of several classes, or a
forecast. Reports, monitoring and pages are written for these three, so they serve every family.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.families.labels import Labels
from smallpool_shared.families.registry import Outcome, family_for
from smallpool_shared.families.values import OutcomeScale
from smallpool_shared.families.words import CHANCES, FORECASTS, ROOTS, WORDS, Phrases, Words


class Named(Outcome, Protocol):
    @property
    def unit(self) -> str: ...


@dataclass(frozen=True)
class Outputs(ABC):
    """An output is a column of `Family.expected`."""

    family: Family
    words: Words
    unit: str

    phrases: ClassVar[Phrases]
    measures: ClassVar[tuple[str, ...]]  # what monitoring can tell from later outcomes
    multiple: ClassVar[int] = 1  # a value is written times this, and then the symbol
    symbol: ClassVar[str] = ""
    full: ClassVar[float | None] = None  # the value that fills a bar, if there is a greatest

    @property
    def watched(self) -> list[int]:
        """The outputs worth showing and testing. The first is shown unless another is chosen."""
        return [0]

    @property
    def choices(self) -> tuple[str, ...]:
        """The names of the outputs, where a person has to choose one."""
        return ()

    @property
    def event(self) -> str | None:
        return None

    def label(self, output: int) -> str | None:
        return dict(enumerate(self.family.labels)).get(output)

    @abstractmethod
    def actual(self, y: Floats) -> Floats:
        """(n, outputs): what each output is the mean of."""

    @property
    def error_name(self) -> str:
        return ROOTS.get(self.words.loss, self.words.loss)

    def error(self, loss: float) -> float:
        """A mean loss, or a ratio of two, as it is reported."""
        return math.sqrt(loss) if self.words.loss in ROOTS else loss

    def say_error(self, loss: float) -> str:
        return self.say(self.error(loss)) if self.words.loss in ROOTS else f"{loss:,.3f}"

    @property
    @abstractmethod
    def step(self) -> float:
        """The size of a large change in an output."""

    @property
    @abstractmethod
    def places(self) -> int:
        """The decimals that a change deserves, as written."""

    def say_change(self, change: float) -> str:
        return f"{self.multiple * change:z,.{self.places}f} {self.unit}".rstrip()

    @abstractmethod
    def say(self, value: float) -> str: ...

    def tick(self, value: float, position: int = 0) -> str:
        """For an axis."""
        for size, unit, suffix in ((1e9, 1e9, "bn"), (1e6, 1e6, "m"), (1e4, 1e3, "k")):
            if abs(value) >= size:
                return f"{value / unit:g}{suffix}"
        return f"{self.multiple * round(value, 12):zg}{self.symbol}"

    def say_outcome(self, y: float) -> str:
        """Such as the end of an interval. An outcome that is always whole has no decimals."""
        is_whole = math.isfinite(y) and self.family.impossible(np.array([0.5]))[0]
        return f"{y:z,.0f} {self.unit}".rstrip() if is_whole else self.say(y)


class Chances(Outputs):
    phrases = CHANCES
    multiple, symbol, full = 100, "%", 1.0

    def actual(self, y: Floats) -> Floats:
        return np.equal.outer(y, range(len(self.family.labels))).astype(float)

    @property
    def step(self) -> float:
        return 1.0

    @property
    def places(self) -> int:
        return 1

    def say(self, value: float) -> str:
        """Never 0% or 100%, which no model can promise."""
        return "<1%" if value < 0.005 else ">99%" if value >= 0.995 else f"{value:.0%}"


class EventChance(Chances):
    measures = ("flagged", "outcome_rate", "false_alarms", "missed", "auc", "coverage")

    @property
    def watched(self) -> list[int]:
        return [1]

    @property
    def event(self) -> str:
        return self.family.labels[1]


class ClassChances(Chances):
    measures = ("wrong", "auc", "coverage")

    @property
    def watched(self) -> list[int]:
        return list(range(len(self.choices)))

    @property
    def choices(self) -> tuple[str, ...]:
        return self.family.labels


class Mean(Outputs):
    phrases = FORECASTS
    measures = ("error", "bias", "coverage")

    def actual(self, y: Floats) -> Floats:
        return y[:, None]

    @property
    def step(self) -> float:
        """What the first unit of score adds to the network's typical forecast."""
        zero = np.zeros((1, self.family.blocks))
        return abs(float(self.family.sensitivity(zero, zero + 1, np.zeros(1, np.int64))[0, 0]))

    @property
    def places(self) -> int:
        return max(0, 2 - math.floor(math.log10(self.step)))

    def say(self, value: float) -> str:
        return "no limit" if math.isinf(value) else self.say_change(value)


def outputs_of(target: Named, scale: OutcomeScale | None = None) -> Outputs:
    """Writing a forecast takes the `scale` of its model."""
    family, words = family_for(target, scale), WORDS[target.task]
    if isinstance(family, Labels):
        return (EventChance if family.blocks == 1 else ClassChances)(family, words, "")
    return Mean(family, words, target.unit)
