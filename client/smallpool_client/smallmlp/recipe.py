"""How an ensemble is shaped and trained."""

import math
from dataclasses import dataclass
from typing import Literal

from smallpool_client.smallmlp.network import Activation

BiasInit = Literal["kaiming", "zeros", "positive", "uniform"]
WidthMode = Literal["formula", "classic"]


@dataclass(frozen=True)
class Recipe:
    widths: tuple[int, ...]
    activation: Activation
    lr: float
    weight_decay: float  # adds weight_decay * |parameters|^2 / 2 to the mean loss
    dropout: float
    batch_size: int
    averaging: float  # the share of the running average of the parameters that each step keeps
    bias_init: BiasInit = "kaiming"


def formula_widths(
    rows: int, columns: int, classes: int, alpha: float, beta: float
) -> tuple[int, int]:
    """w1 = max(2K, min(floor(alpha sqrt(n K sqrt(d))), 4n)) and w2 = max(K, floor(beta w1))."""
    first = max(2 * classes, min(int(alpha * math.sqrt(rows * classes * columns**0.5)), 4 * rows))
    return first, max(classes, int(beta * first))


def classic_widths(rows: int) -> tuple[int, int]:
    width = min(max(2 * rows, 16), 128)
    return width, width


def adaptive_dropout(rows: int, columns: int) -> float:
    return min(max(3 * columns / rows, 0.1), 0.5)
