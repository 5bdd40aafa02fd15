import numpy as np
import pytest

from smallpool_client.answering import noisy


@pytest.fixture
def repeatable(monkeypatch):
    """Noise of the same size from a seeded generator, for checks on accuracy."""
    rng = np.random.default_rng(0)

    def with_noise(values, scale):
        return values + np.rint(rng.normal(0, scale, values.shape)).astype(np.int64)

    monkeypatch.setattr(noisy, "with_noise", with_noise)
