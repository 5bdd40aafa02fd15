"""The losses that members minimise, as functions of their scores (offset plus output)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from smallpool_shared.schema.schema import Task
from smallpool_shared.wire.records import Floats, Integers


def encode(y: Floats | Integers, task: Task, outputs: int) -> Floats:
    """Targets (n, K): a column of values or of 0 and 1, or one indicator column per class."""
    return np.eye(outputs)[y.astype(int)] if task == "multiclass" else y.astype(float)[:, None]


def mean(scores: Floats, task: Task) -> Floats:
    """The expected target. The slope of `loss` in the scores is this minus the target."""
    if task == "regression":
        return scores
    expected: Floats = expit(scores) if task == "binary" else softmax(scores, axis=-1)
    return expected


def loss(scores: Floats, target: Floats, task: Task) -> Floats:
    """Half the squared error, or the log loss, of each row: (..., K) -> (...)."""
    if task == "regression":
        return (scores - target)[..., 0] ** 2 / 2
    total = (
        np.logaddexp(0, scores[..., 0])
        if task == "binary"
        else np.logaddexp.reduce(scores, axis=-1)
    )
    losses: Floats = total - (scores * target).sum(axis=-1)
    return losses


@dataclass(frozen=True)
class Objective:
    """The mean over rows of weight * loss(offset + output, target)."""

    task: Task
    target: Floats  # (n, K)
    offset: Floats  # (n, K)
    weight: Floats  # (n,)

    def errors(self) -> Floats:
        """What the offset alone leaves unexplained: (n, K)."""
        return self.target - mean(self.offset, self.task)
