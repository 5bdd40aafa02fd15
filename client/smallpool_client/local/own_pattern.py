"""SmallMLP on top of the pooled model, for a pattern that only this business has."""

from smallpool_client.local.fits import OwnFit
from smallpool_client.local.predictor import OwnPattern, network_inputs
from smallpool_client.smallmlp.residual import fit_residual
from smallpool_shared.families.values import Scores
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows


def with_own_pattern(model: PooledModel, rows: Rows, fit: OwnFit) -> OwnFit:
    """`fit` itself, unless out-of-fold rows show a real gain. Raises MissingExtra without torch."""
    x = network_inputs(model.encoder, model.encoder.encode(rows.values))
    observed = model.layout.observations(rows)
    residual = fit_residual(x, observed, fit.unseen.mean, model.family, model.settings.seed)
    if residual is None:
        return fit
    outputs = residual.weight * residual.network.predict(x)
    pattern = OwnPattern(
        network=residual.network, weight=residual.weight, typical=outputs.mean(axis=(0, 1))
    )
    unseen = Scores(
        fit.unseen.mean + residual.weight * residual.out_of_fold,
        fit.unseen.variance + outputs.var(axis=0),
    )
    return OwnFit(fit.predictor.model_copy(update={"own_pattern": pattern}), fit.dispersion, unseen)
