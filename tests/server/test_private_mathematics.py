"""The private solver's parts, against plain formulas."""

import numpy as np
import pytest

from smallpool_server.training.private import curvature
from smallpool_server.training.private.earlier import projected
from smallpool_server.training.private.gradients import Measurement, Stage
from smallpool_shared.clipping import clip_rows
from smallpool_shared.inference.linalg import pack
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.privacy.release import Release
from smallpool_shared.queries.noisy_fit import entry_weights

RNG = np.random.default_rng(0)
WIDTH = 6
MIXING = np.eye(WIDTH) + 0.5 + 0.4 * RNG.normal(size=(WIDTH, WIDTH))
COVARIANCE = MIXING @ MIXING.T


def test_the_preconditioner_whitens_what_can_be_measured_and_starves_the_rest():
    root = curvature.preconditioner(COVARIANCE, np.ones(WIDTH), 1e-12, 1e-12)
    even = np.eye(WIDTH) / WIDTH / curvature.RADIUS**2
    assert root @ COVARIANCE @ root == pytest.approx(even, abs=1e-6)
    shares = curvature.preconditioner(np.eye(2), np.array([1, 1e-6]), 1e-3, 0).diagonal() ** 2
    assert shares[1] < 0.001 * shares[0]


@pytest.mark.parametrize(("noise", "expected"), [(1e-6, COVARIANCE), (10.0, None)])
def test_correlations_are_believed_as_far_as_the_noise_allows(noise, expected):
    rng, guess = np.random.default_rng(1), np.diag(COVARIANCE.diagonal())
    root = curvature.preconditioner(guess, np.ones(WIDTH), 1e-9, 1e-9)
    z = clip_rows(rng.normal(size=(20_000, WIDTH)) @ MIXING.T @ root)
    products = pack(z.T @ z / len(z)) * entry_weights(WIDTH)
    products += noise * rng.normal(size=products.shape) * (expected is not None)
    found = curvature.corrected(guess, root, products, noise)
    target = guess if expected is None else expected
    assert np.linalg.norm(found - target) < 0.3 * np.linalg.norm(target)
    assert np.linalg.norm(guess - COVARIANCE) > 0.5 * np.linalg.norm(COVARIANCE)


def test_a_secant_update_matches_the_change_unless_noise_explains_it():
    step, root, guess = np.ones(WIDTH), np.diag(np.arange(1.0, WIDTH + 1)), 0.5 * np.eye(WIDTH)
    change = root @ COVARIANCE @ step
    updated = curvature.secant_update(guess, root, step, change, 0.0)
    assert updated @ step == pytest.approx(COVARIANCE @ step)
    assert curvature.secant_update(guess, root, step, change, 100.0) is guess


def test_gradients_under_different_preconditioners_give_generalised_least_squares():
    rng, hessian = np.random.default_rng(2), 50 * COVARIANCE
    point, roots, noises = rng.normal(size=(1, WIDTH)), (np.eye(WIDTH), MIXING), (1.0, 3.0)
    gradients = rng.normal(size=(2, 1, WIDTH))
    stages = [
        Stage.empty(root, 1).plus(point, gradient, noise)
        for root, gradient, noise in zip(roots, gradients, noises, strict=True)
    ]
    precision, shift = Measurement.of(stages, hessian[None]).evidence(scatter=2.0)

    stacked = np.vstack(roots) @ hessian
    errors = 2.0 * stacked @ np.vstack(roots).T + np.diag(np.repeat(noises, WIDTH) ** 2)
    gain = stacked.T @ np.linalg.inv(errors)
    assert precision[0] == pytest.approx(gain @ stacked, rel=1e-5)
    assert shift[0] == pytest.approx(gain @ (gradients.ravel() + stacked @ point[0]), rel=1e-5)


def test_evidence_carries_over_to_features_on_another_scale():
    def encoder(centre, scale):
        return Encoder.of(
            [Feature(Form.INTERCEPT, -1), Feature(Form.LINEAR, 0, 0, 0, centre, scale)]
        )

    old, new, table = encoder(0, 1), encoder(3, 2), np.linspace(-5, 5, 50)[:, None]
    eye, mean = np.eye(2), np.array([[1.0, 0.5]])
    release = Release(
        precision=eye[None], shift=mean, influence=eye[None], preconditioner=eye, covariance=eye,
        huber_delta=1,
    )  # fmt: skip
    precision, shift = projected(old, release, new, table)
    carried = np.linalg.solve(precision[0], shift[0])
    assert new.encode(table) @ carried == pytest.approx(old.encode(table) @ mean[0])


def test_a_product_multiplies_its_factors_and_a_blank_gives_zero():
    ramp, equals = Feature(Form.RAMP, 0, 0, 2, 0.5), Feature(Form.EQUALS, 1, 1, centre=0.25)
    plain = Encoder.of([Feature(Form.INTERCEPT, -1), Feature(Form.LINEAR, 0, -1, 1)])
    encoder = Encoder.from_bytes(plain.with_products([(ramp, equals)]).to_bytes())
    x = encoder.encode(np.array([[2.0, 1], [0.5, 0], [np.nan, 1]]))
    assert x.tolist() == [[1, 1, 0.375], [1, 0.5, 0.0625], [1, 0, 0]]
    assert encoder.pairs() == [(ramp, equals)]
    assert encoder.columns_read().tolist() == [[-1, -1], [0, 0], [0, 1]]
