"""What a private run takes over from the last one, and leaves for the next."""

import numpy as np

from smallpool_server.training.evidence import Evidence
from smallpool_server.training.private.census import blocks_of
from smallpool_server.training.private.descent import Descent
from smallpool_server.training.private.interactions import MOST_PRODUCTS, strongest
from smallpool_shared.arrays import FloatsWithBlanks
from smallpool_shared.model.encoder import Encoder, Form, Pair
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.privacy.release import Release
from smallpool_shared.schema.schema import Schema

# A yearly budget measures the same customers again, in a world that drifts. So old evidence fades,
# and it counts only where noise, and not the number of rows, is what limits a new run.
_FADING = 0.6
_SAME_ROWS = 6.0  # times the rows' scatter


def is_usable(previous: PooledModel, schema: Schema, guarantee: Guarantee) -> bool:
    """Never a model with less noise or none, which would pass on what it exposed."""
    if previous.release is None or (before := previous.settings.guarantee) is None:
        return False
    # A schema only gains, but columns that moved would no longer be those that the features read.
    old, new = previous.layout, schema
    is_extended = old.target == new.target and all(
        (a.name, a.categories) == (b.name, b.categories[: len(a.categories)])
        for a, b in zip(old.columns, new.columns, strict=False)
    )
    is_alike = is_extended and len(old.columns) <= len(new.columns)
    is_within = before.is_yearly == guarantee.is_yearly and before.implies(guarantee)
    return is_alike and is_within


def best_pairs(previous: PooledModel, release: Release) -> list[Pair]:
    encoder = previous.encoder
    if not (which := np.flatnonzero(encoder.form == Form.PRODUCT)).size:
        return []
    effects = ((previous.population.mean**2).sum(axis=0) * release.covariance.diagonal())[which]
    products = encoder.with_features(encoder.features()[k] for k in which)
    return [products.pairs()[k] for k in strongest(products, effects, MOST_PRODUCTS // 2)]


def projected(old: Encoder, release: Release, new: Encoder, table: FloatsWithBlanks) -> Evidence:
    """
    Evidence on the old coefficients as evidence on the new. If x_new = x_old B, by least squares on
    the synthetic table within each column, then mu_old = B mu_new, P = B' P_old B and h = B' h_old.
    """
    before, after = old.encode(table), new.encode(table)
    mapping = np.zeros((len(old), len(new)))
    old_blocks, new_blocks = blocks_of(old), blocks_of(new)
    for block in np.unique(new_blocks):
        sources = np.flatnonzero((old_blocks == block) | (old.form == Form.INTERCEPT))
        targets = np.flatnonzero(new_blocks == block)
        solved = np.linalg.lstsq(before[:, sources], after[:, targets], rcond=0.05)[0]
        mapping[np.ix_(sources, targets)] = solved
    return Evidence(mapping.T @ release.precision @ mapping, release.shift @ mapping)


def for_next_run(descent: Descent, guarantee: Guarantee) -> Evidence:
    """Under a lifetime budget the next run has other customers, so all of the evidence adds up."""
    fading, repeats = (_FADING, _SAME_ROWS) if guarantee.is_yearly else (1.0, 1.0)
    evidence = descent.measurement().evidence(repeats * descent.residuals.scatter)
    if earlier := descent.basis.earlier:
        evidence = Evidence(*map(np.add, evidence, earlier))
    return Evidence(fading * evidence.precision, fading * evidence.shift)
