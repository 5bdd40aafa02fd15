"""Figures as a person would say them."""

import math
from typing import Any

import pandas as pd

from smallpool_client.local.model import LocalModel
from smallpool_shared.families.outputs import Outputs, outputs_of
from smallpool_shared.schema.schema import Schema

_CHANCE_OF = {"churn": "leaving", "default": "default", "fraud": "fraud"}
_TONES = {"High risk": "bad", "Low risk": "good", "Confident": "plain"}


def outputs(model: LocalModel) -> Outputs:
    return outputs_of(model.layout.target, model.family.scale)


def measure(schema: Schema, outputs: Outputs, output: int) -> str:
    """What the main figure is, such as "Chance of leaving"."""
    noun, name = outputs.phrases.prediction.capitalize(), schema.target.name
    if outputs.event is not None and schema.purpose in _CHANCE_OF:
        return f"{noun} of {_CHANCE_OF[schema.purpose]}"
    label = outputs.label(output)
    return f"{noun} that {name} is {label}" if label else f"{noun} of {name}"


def place(outputs: Outputs, chosen: str | None) -> int:
    return outputs.choices.index(chosen) if chosen else outputs.watched[0]


def outcome(outputs: Outputs, label: str) -> str:
    return {"0": "no", "1": "yes"}[label] if set(outputs.family.labels) == {"0", "1"} else label


def interval(outputs: Outputs, row: "pd.Series[Any]") -> str:
    """From a row of predictions. Empty if it has no interval."""
    ends = (row[end] for end in ("conformal_low", "conformal_high") if end in row)
    return " to ".join(map(outputs.say_outcome, ends))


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
