"""The training program: every stage, in order."""

import math

from smallpool_server.training.calibration import calibrate
from smallpool_server.training.curves import measure_distributions
from smallpool_server.training.features import take_census
from smallpool_server.training.hierarchy import fit_hierarchy
from smallpool_server.training.learned_scales import LearnedScales
from smallpool_server.training.minimums import size_warnings
from smallpool_server.training.one_variance import NODES, OneVariance
from smallpool_server.training.prior_matching import check_prior
from smallpool_server.training.private.program import train_privately
from smallpool_server.training.run import Program
from smallpool_server.training.shapes import WITH_TREES, with_shapes
from smallpool_server.training.transfer import bind
from smallpool_server.training.trees.boosting import with_trees
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import family_for
from smallpool_shared.model.encoder import MAX_FEATURES
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import MAX_WORDS, MIN_MEMBERS, Settings


def train(
    schema: Schema,
    settings: Settings,
    members: int,
    prior: Prior | None = None,
    previous: PooledModel | None = None,
) -> Program[PooledModel]:
    if members < MIN_MEMBERS:
        raise SmallpoolError(
            f"A network needs at least {MIN_MEMBERS} businesses, and this one has {members}: with "
            "fewer, a total would give away each one's answer. Add businesses."
        )
    if prior:
        check_prior(prior, schema)
    if guarantee := settings.guarantee:
        return (yield from train_privately(schema, settings, guarantee, prior, previous))
    family = family_for(schema.target)
    is_linear = settings.model == "linear"
    matrices = family.blocks * (NODES if is_linear else 2)
    most_features = min(MAX_FEATURES, math.isqrt(2 * MAX_WORDS // matrices) - 2)
    most_features -= bool(prior and prior.base)
    census = yield from take_census(schema, settings, most_features)
    encoder = census.encoder
    if not is_linear:
        distributions = yield from measure_distributions(encoder)
        encoder = with_shapes(schema, encoder, distributions, most_features, WITH_TREES)
    transfer = bind(prior, schema, encoder)
    encoder, informative = transfer.encoder, transfer.informative
    scales = (
        OneVariance(len(encoder), informative) if is_linear else LearnedScales(encoder, informative)
    )
    hierarchy = yield from fit_hierarchy(family, encoder, scales)
    prior_use = transfer.report(hierarchy.trust, scales.prior, hierarchy.population)
    warnings = size_warnings(schema, census.members, census.rows, census.label_shares)
    model = PooledModel(
        layout=schema,
        settings=settings,
        encoder=encoder,
        population=hierarchy.population,
        label_shares=census.label_shares,
        converged=hierarchy.converged,
        members=census.members,
        rows=census.rows,
        inference_rounds=hierarchy.rounds,
        warnings=(*warnings, *(prior_use.warnings() if prior_use else ())),
        prior_use=prior_use,
    )
    if not is_linear:
        model = yield from with_trees(model, distributions)
    return (yield from calibrate(model))
