"""How an ensemble is shaped and trained."""

from dataclasses import dataclass
from typing import Literal

from smallpool_client.smallmlp.network import Activation

BiasInit = Literal["kaiming", "zeros", "positive", "uniform"]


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
    start_at_zero: bool = False  # the last layer starts at zero, so training starts at the offset
