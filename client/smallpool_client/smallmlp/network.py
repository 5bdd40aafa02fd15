"""A trained ensemble as plain arrays. Predicting needs only NumPy."""

from collections.abc import Callable
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import ndtr

from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.wire.records import Record

Activation = Literal["relu", "tanh", "gelu", "silu", "algsig", "softsign"]

_ACTIVATIONS: dict[Activation, Callable[[Floats], Floats]] = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "gelu": lambda z: z * ndtr(z),
    "silu": lambda z: z * (1 + np.tanh(z / 2)) / 2,
    "algsig": lambda z: z / np.hypot(1, z),
    "softsign": lambda z: z / (1 + np.abs(z)),
}
_CHUNK = 512  # rows at a time, so that the hidden layers stay in the processor's cache


class Inputs(Record):
    """What the members read: clip((x - centre) / scale, -limit, limit)[:, columns] * gains."""

    centre: Floats  # (p,)
    scale: Floats  # (p,)
    limit: float = Field(gt=0)
    columns: Integers  # (members, q)
    gains: Floats  # (members, q)

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = (self.centre.ndim, self.columns.ndim, self.centre.shape, self.columns.shape)
        if shapes != (1, 2, self.scale.shape, self.gains.shape):
            raise ValueError("the input arrays do not fit together")
        if (self.scale <= 0).any() or not np.isin(self.columns, range(len(self.scale))).all():
            raise ValueError("an input scale or column is out of range")
        return self

    def read(self, x: Floats) -> Floats:
        """(n, p) -> (members, n, q)"""
        scaled = (x[:, self.columns] - self.centre[self.columns]) / self.scale[self.columns]
        return (np.clip(scaled, -self.limit, self.limit) * self.gains).transpose(1, 0, 2)


def standardise(x: Floats, limit: float, members: int = 1) -> Inputs:
    """Members that read every column. One that is constant, up to rounding, has no gain."""
    centre, sd = x.mean(axis=0), x.std(axis=0)
    varies = sd > 1e-12 * np.abs(centre)
    scale = np.where(varies, sd, 1.0)
    columns = np.tile(np.arange(x.shape[1]), (members, 1))
    gains = varies[columns]
    return Inputs(centre=centre, scale=scale, limit=limit, columns=columns, gains=gains)


class Network(Record):
    """Perceptrons of one shape, stacked. Every layer but the last is followed by `activation`."""

    kind: ClassVar[str] = "network"

    inputs: Inputs
    weights: tuple[Floats, ...] = Field(min_length=2)  # each (members, from, to)
    biases: tuple[Floats, ...]  # each (members, 1, to)
    activation: Activation

    @model_validator(mode="after")
    def _check(self) -> Self:
        members, width = self.inputs.columns.shape
        for weight, bias in zip(self.weights, self.biases, strict=True):
            if bias.shape[:-1] != (members, 1) or weight.shape != (members, width, bias.shape[-1]):
                raise ValueError("the layers do not fit together")
            width = bias.shape[-1]
        return self

    def predict(self, x: Floats) -> Floats:
        """Each member's outputs: (n, p) -> (members, n, K)."""
        outputs = [self._hidden(rows) @ self.weights[-1] + self.biases[-1] for rows in _chunks(x)]
        return np.concatenate(outputs, axis=1)

    def embed(self, x: Floats) -> Floats:
        """Each member's last hidden layer: (n, p) -> (members, n, width)."""
        return np.concatenate([self._hidden(rows) for rows in _chunks(x)], axis=1)

    def _hidden(self, x: Floats) -> Floats:
        layer = self.inputs.read(x)
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layer = _ACTIVATIONS[self.activation](layer @ weight + bias)
        return layer


def _chunks(x: Floats) -> list[Floats]:
    return np.array_split(x, len(x) // _CHUNK + 1)
