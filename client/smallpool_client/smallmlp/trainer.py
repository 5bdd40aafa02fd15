"""All members of an ensemble trained at once, as one tensor program. Only this module uses torch.

Random numbers come from the caller's NumPy generator, so torch's own are never drawn or reseeded.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from smallpool_client.smallmlp.folds import Folds
from smallpool_client.smallmlp.network import Activation, Inputs, Network
from smallpool_client.smallmlp.objective import Objective
from smallpool_client.smallmlp.recipe import Recipe
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import MissingExtra

try:
    import torch
    from torch import Tensor
    from torch.nn import functional
    from torch.optim.adam import adam
except ModuleNotFoundError:
    raise MissingExtra("SmallMLP", "client") from None

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "algsig": lambda z: z * torch.rsqrt(1 + z * z),
    "softsign": functional.softsign,
}
_SPARE_MASK = 4096


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads cost more than they save at these sizes, and change the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


class Trainer:
    """Adam on each member's own rows. Use it inside `one_thread()`.

    All parameters are views of one flat tensor, so an update is a handful of operations.
    """

    def __init__(
        self,
        x: Floats,
        inputs: Inputs,
        objective: Objective,
        folds: Folds,
        recipe: Recipe,
        rng: np.random.Generator,
    ) -> None:
        self._inputs, self._recipe, self._rng = inputs, recipe, rng
        read = inputs.read(x)
        self._held = _tensor(np.take_along_axis(read, folds.held[..., None], axis=1))
        self._fitted = _tensor(np.take_along_axis(read, folds.fitted[..., None], axis=1))
        self._objective = objective.take(folds.fitted)
        members, self._rows = folds.fitted.shape
        self._batch = min(recipe.batch_size, self._rows)

        sizes = (read.shape[-1], *recipe.widths, objective.offset.shape[1])
        start = _initial(members, sizes, recipe, rng)
        self._shapes = [array.shape for array in start]
        self._flat = _tensor(np.concatenate([array.ravel() for array in start]))
        self._layers = [layer.detach().requires_grad_() for layer in self._views(self._flat)]
        self._average = self._flat.clone()
        self._average_layers = self._views(self._average)
        self._first, self._second = torch.zeros_like(self._flat), torch.zeros_like(self._flat)
        self._steps = torch.zeros(())
        # Drawing a dropout mask costs more than the rest of a step: cut each from one long draw.
        draws = rng.random(members * self._batch * max(recipe.widths) + _SPARE_MASK, np.float32)
        self._masks = _tensor(draws >= recipe.dropout) / (1 - recipe.dropout)

    def epoch(self) -> None:
        """One pass over each member's rows."""
        if self._batch == self._rows:
            self._step(self._fitted, self._objective)
            return
        order = self._rng.permutation(self._rows)
        for rows in np.array_split(order, math.ceil(self._rows / self._batch)):
            x = self._fitted.index_select(1, torch.from_numpy(rows))
            self._step(x, self._objective.take((slice(None), rows)))

    def held_out(self) -> Floats:
        """Each member's outputs on the rows that it holds out: (members, h, K)."""
        return self._forward(self._held, self._average_layers, dropout=0).numpy().astype(float)

    def snapshot(self) -> Tensor:
        return self._average.clone()

    def network(self, snapshot: Tensor) -> Network:
        arrays = tuple(layer.numpy() for layer in self._views(snapshot))
        return Network(
            inputs=self._inputs,
            weights=arrays[::2],
            biases=arrays[1::2],
            activation=self._recipe.activation,
        )

    def _views(self, flat: Tensor) -> list[Tensor]:
        parts = torch.split(flat, [math.prod(shape) for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _forward(self, x: Tensor, layers: list[Tensor], dropout: float) -> Tensor:
        for weight, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
            x = _ACTIVATIONS[self._recipe.activation](torch.baddbmm(bias, x, weight))
            if dropout:
                start = int(self._rng.integers(_SPARE_MASK))
                x = x * self._masks[start : start + x.numel()].view(x.shape)
        return torch.baddbmm(layers[-1], x, layers[-2])

    def _step(self, x: Tensor, objective: Objective) -> None:
        recipe = self._recipe
        outputs = self._forward(x, self._layers, recipe.dropout)
        slope = _tensor(objective.errors(outputs.detach().numpy()) / -x.shape[1])
        # A scalar, because handing autograd the slope itself makes torch import SymPy.
        parts = torch.autograd.grad((outputs * slope).sum(), self._layers)
        gradient = torch.cat([part.ravel() for part in parts])
        # The function, because the class takes over a second to import torch's compiler.
        adam(
            [self._flat],
            [gradient],
            exp_avgs=[self._first],
            exp_avg_sqs=[self._second],
            max_exp_avg_sqs=[],
            state_steps=[self._steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=recipe.lr,
            weight_decay=recipe.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        self._average.lerp_(self._flat, max(1 - recipe.averaging, 2 / (float(self._steps) + 1)))


def _tensor(array: np.typing.ArrayLike) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32))


def _initial(
    members: int, sizes: tuple[int, ...], recipe: Recipe, rng: np.random.Generator
) -> list[Floats]:
    """Weights and biases in turn. Weights are uniform within 1 / sqrt(inputs), as torch's are."""
    arrays = []
    for before, after in pairwise(sizes):
        bound = 1 / math.sqrt(before)
        low, high = {
            "kaiming": (-bound, bound),
            "zeros": (0, 0),
            "positive": (0.1, 0.1),
            "uniform": (-1, 1),
        }[recipe.bias_init]
        arrays.append(rng.uniform(-bound, bound, (members, before, after)))
        arrays.append(rng.uniform(low, high, (members, 1, after)))
    return arrays
