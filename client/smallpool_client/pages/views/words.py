"""Figures as a person would say them."""

import math

from smallpool_shared.schema.schema import Schema, Target

_CHANCE_OF = {"churn": "leaving", "default": "default", "fraud": "fraud"}
_TONES = {"High risk": "bad", "Low risk": "good", "Confident": "plain"}


def measure(schema: Schema, label: str | None = None) -> str:
    """What the main figure is, such as "Chance of leaving"."""
    target = schema.target
    if not target.labels:
        return f"Forecast of {target.name}"
    if target.task == "binary" and schema.purpose in _CHANCE_OF:
        return f"Chance of {_CHANCE_OF[schema.purpose]}"
    return f"Chance that {target.name} is {label or target.labels[1]}"


def outcome(target: Target, label: str) -> str:
    return {"0": "no", "1": "yes"}[label] if set(target.labels) == {"0", "1"} else label


def percent(chance: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    return "<1%" if chance < 0.005 else ">99%" if chance >= 0.995 else f"{chance:.0%}"


def decimals(scale: float) -> int:
    """Enough to show a hundredth of `scale`."""
    return max(0, 2 - math.floor(math.log10(scale)))


def figure(target: Target, value: float, scale: float = 1.0) -> str:
    """A chance, or an amount of a target whose standard deviation is `scale`."""
    if target.labels:
        return percent(value)
    if math.isinf(value):
        return "no limit"
    return f"{value:z,.{decimals(scale)}f} {target.unit}".rstrip()


def money(amount: float) -> str:
    return "no value" if math.isnan(amount) else f"{amount:+z,.2f}"


def advice(action: str) -> dict[str, str]:
    """An action's first words are its verdict."""
    verdict, colon, rest = action.partition(": ")
    if not colon:
        return {"verdict": "Routine", "tone": "plain", "step": action}
    return {
        "verdict": verdict,
        "tone": _TONES.get(verdict, "warn"),
        "step": rest[:1].upper() + rest[1:],
    }
