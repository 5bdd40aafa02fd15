import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
import torch
from torch.nn import functional

from smallpool_client.smallmlp.folds import make_folds
from smallpool_client.smallmlp.network import Activation, Network, standardise
from smallpool_client.smallmlp.objective import Objective
from smallpool_client.smallmlp.recipe import Recipe
from smallpool_client.smallmlp.trainer import Trainer, one_thread
from smallpool_shared.errors import SmallpoolError
from tests.support.own_pattern import FAMILIES

PLAIN_LOSSES = {
    "regression": lambda s, t: functional.mse_loss(s[:, 0], t, reduction="none") / 2,
    "binary": lambda s, t: functional.binary_cross_entropy_with_logits(
        s[:, 0], t, reduction="none"
    ),
    "multiclass": lambda s, t: functional.cross_entropy(s, t.long(), reduction="none"),
}


def start(task="binary", activation="tanh"):
    rng = np.random.default_rng(0)
    outputs = 3 if task == "multiclass" else 1
    x, y = rng.normal(3, 2, (42, 4)), rng.integers(max(outputs, 2), size=42)
    offset, weight = rng.normal(size=(42, outputs)), rng.uniform(0.5, 2, 42)
    objective = Objective(FAMILIES[task], y.astype(float), offset, weight)
    folds = make_folds(y, 3, 0.25, rng)
    recipe = Recipe((7, 5), activation, 0.01, 0.02, dropout=0, batch_size=99, averaging=0)
    return x, objective, folds, Trainer(x, standardise(x, 9, 3), objective, folds, recipe, rng)


@pytest.mark.parametrize("task", PLAIN_LOSSES)
def test_stacked_members_equal_each_trained_alone_by_torchs_adam(task):
    x, objective, folds, trainer = start(task)
    before = trainer.network(trainer.snapshot())
    with one_thread():
        for _ in range(15):
            trainer.epoch()
    after = trainer.network(trainer.snapshot())

    for member, rows in enumerate(folds.fitted):
        weights = [torch.tensor(w[member], requires_grad=True) for w in before.weights]
        biases = [torch.tensor(b[member], requires_grad=True) for b in before.biases]
        adam = torch.optim.Adam(weights + biases, lr=0.01, weight_decay=0.02)
        scaled = (x - x.mean(axis=0)) / x.std(axis=0)
        parts = (scaled, objective.offset, objective.y, objective.weight)
        inputs, offset, target, weight = (torch.tensor(part[rows]) for part in parts)
        for _ in range(15):
            hidden = torch.tanh(
                torch.tanh(inputs @ weights[0] + biases[0]) @ weights[1] + biases[1]
            )
            losses = PLAIN_LOSSES[task](offset + hidden @ weights[2] + biases[2], target)
            adam.zero_grad()
            (weight * losses).mean().backward()
            adam.step()
        for plain, stacked in zip(weights + biases, after.weights + after.biases, strict=True):
            np.testing.assert_allclose(stacked[member], plain.detach(), atol=1e-4)


@pytest.mark.parametrize("task", PLAIN_LOSSES)
def test_losses_equal_torchs(task):
    objective = start(task)[1]
    plain = PLAIN_LOSSES[task](torch.tensor(2 * objective.offset), torch.tensor(objective.y))
    np.testing.assert_allclose(objective.losses(objective.offset), objective.weight * plain.numpy())


@pytest.mark.parametrize("activation", get_args(Activation))
def test_a_stored_network_predicts_what_torch_does(activation):
    x, _, folds, trainer = start("multiclass", activation)
    network = Network.from_bytes(trainer.network(trainer.snapshot()).to_bytes())
    predicted = np.take_along_axis(network.predict(x), folds.held[..., None], axis=1)
    np.testing.assert_allclose(predicted, trainer.held_out(), atol=1e-6)
    assert network.predict(x[:0]).shape == (3, 0, 3)
    np.testing.assert_allclose(network.predict(np.tile(x, (30, 1)))[:, -42:], network.predict(x))


def test_a_damaged_network_is_refused():
    *_, trainer = start()
    network = trainer.network(trainer.snapshot())
    far = network.inputs.model_copy(update={"columns": network.inputs.columns + 1})
    for damage in ({"weights": network.weights[::-1]}, {"biases": ()}, {"inputs": far}):
        with pytest.raises(SmallpoolError, match="damaged"):
            Network.from_bytes(network.model_copy(update=damage).to_bytes())


@pytest.mark.parametrize("rows", [20, 43, 101])
def test_folds_hold_out_every_row_and_share_a_rare_class(rows):
    strata = (np.arange(rows) < 5).astype(int)
    folds = make_folds(strata, 5, 0.2, np.random.default_rng(0))
    assert set(folds.held.ravel()) == set(range(rows))
    for fitted, held in zip(folds.fitted, folds.held, strict=True):
        assert sorted([*fitted, *held]) == list(range(rows))
        assert strata[fitted].sum() >= 3


def test_training_does_not_import_torchs_compiler():
    code = (
        "import sys; from tests.client.smallmlp.test_trainer import start;"
        "start('binary')[-1].epoch(); sys.exit('torch._dynamo' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
