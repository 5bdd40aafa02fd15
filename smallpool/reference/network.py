"""A whole network from posterior draws, with the product's features, priors and calibration."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from smallpool.progress import Report, silent
from smallpool.reference.left_out import WORST_PARETO_K, leave_out
from smallpool.reference.options import Sampling
from smallpool.reference.sampler import Diagnostics, Problem, diagnose, sample
from smallpool.simulation.job import Job
from smallpool.simulation.sampled import SampledModel, outputs, score_draws
from smallpool.simulation.training import Trained
from smallpool.simulation.transports import memory
from smallpool_client.files.atomic import replacing
from smallpool_client.local.adapt import Adapted, Fits, assess, finish
from smallpool_client.local.fits import OwnFit
from smallpool_client.local.model import LocalModel
from smallpool_server.training.calibration import calibrate
from smallpool_server.training.evidence import MeanPrior
from smallpool_server.training.run import Run
from smallpool_shared.arrays import Floats
from smallpool_shared.families.normal import Normal
from smallpool_shared.families.outputs import outputs_of
from smallpool_shared.folds import held_out
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.conformal import histogram
from smallpool_shared.inference.linalg import cholesky, plus_diagonal
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.population import Population
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.fixed_point import to_words

_MOST_DOUBTFUL = 0.02  # of the rows; beyond that the user is told


@dataclass(frozen=True)
class Posterior:
    """`trace` is ArviZ's InferenceData, with mu, sigma, beta and, for a number, log_noise."""

    trace: Any
    diagnostics: Diagnostics

    def save(self, path: Path | str) -> None:
        """As NetCDF. It holds no rows."""
        with replacing(path) as stream:
            stream.write(self.trace.to_datatree().to_netcdf(engine="h5netcdf"))

    def summary(self) -> str:
        found = self.diagnostics
        return (
            f"MCMC on the linear model: {found.draws:,} draws, R-hat at most "
            f"{found.worst_r_hat:.3f}, effective sample size at least {found.least_bulk_ess:,.0f} "
            f"(bulk) and {found.least_tail_ess:,.0f} (tail), {found.divergences:,} divergences."
        )

    def draws(self, name: str) -> Floats:
        by_chain = self.trace.posterior[name].to_numpy()
        return np.reshape(by_chain, (-1, *by_chain.shape[2:]))


def fit_reference(
    job: Job, sampling: Sampling, progress: Report = silent
) -> tuple[Trained, Posterior]:
    """The job runs as usual first: that settles the features, and the trust in a prior."""
    outcome = memory.run(job)
    model = outcome.model
    businesses = {name: rows.labelled() for name, rows in job.businesses.items()}
    to_fit = [rows.take(~held_out(rows, job.settings)) for rows in businesses.values()]
    trace = sample(_problem(job, model, to_fit), sampling, job.settings.seed, progress)
    progress("Checking the chains", 0, None)
    trace = _labelled(trace, model, list(businesses))
    posterior = Posterior(trace, diagnose(trace))
    model = model.model_copy(update={"population": _population(posterior), "converged": True})
    beta = posterior.draws("beta")
    dispersion = np.ones(beta.shape[:2])
    if model.family.has_dispersion:
        dispersion = np.exp(posterior.draws("log_noise"))
    adapted, doubtful = {}, 0
    for j, (name, rows) in enumerate(businesses.items()):
        progress("Scoring each row without it", j, len(businesses))
        by_ep = outcome.members[name].adapted(outcome.model).fits
        adapted[name], count = _adapt(model, rows, by_ep, beta[:, j], dispersion[:, j])
        doubtful += count
    rows_fitted = sum(map(len, to_fit))
    warnings = _warnings(posterior.diagnostics, doubtful, rows_fitted)
    model = model.model_copy(
        update={
            "members": len(businesses),
            "rows": rows_fitted,
            "warnings": (*model.warnings, *warnings),
        }
    )
    model = _calibrated(model, list(adapted.values()))
    models: dict[str, LocalModel] = {
        name: SampledModel(**dict(finish(model, own)), draws=beta[:, j])
        for j, (name, own) in enumerate(adapted.items())
    }
    return Trained(model, models, {name: own.fits for name, own in adapted.items()}, {}), posterior


def _problem(job: Job, model: PooledModel, to_fit: list[Rows]) -> Problem:
    encoder, use = model.encoder, model.prior_use
    prior = MeanPrior.vague(len(encoder))
    if use and use.mean is not None and use.variance is not None:
        prior = MeanPrior(use.mean, use.variance)
    return Problem(
        task=job.schema.target.task,
        blocks=len(model.population.mean),
        businesses=len(to_fit),
        prior=prior,
        x=np.concatenate([encoder.encode(rows.values) for rows in to_fit]),
        y=np.concatenate([_sampled_outcome(model, rows) for rows in to_fit]),
        business=np.repeat(np.arange(len(to_fit)), list(map(len, to_fit))),
    )


def _sampled_outcome(model: PooledModel, rows: Rows) -> Floats:
    family = model.family
    return family.standardised(rows.y) if isinstance(family, Normal) else rows.y


def _labelled(trace: Any, model: PooledModel, businesses: list[str]) -> Any:
    target = model.layout.target
    return trace.assign_coords(
        groups="posterior",
        business=businesses,
        block=list(outputs_of(target).choices) or [target.name],
        feature=_feature_names(model.layout, model.encoder),
    )


def _feature_names(schema: Schema, encoder: Encoder) -> list[str]:
    names = []
    for form, index, a, b, *_ in encoder.features():
        if index < 0:
            names.append(form.name.lower())
            continue
        column = schema.columns[index]
        if form is Form.EQUALS and column.categories:
            names.append(f"{column.name} = {column.categories[int(a)]}")
        elif form is Form.WAVE:
            names.append(f"{column.name} {'cosine' if b else 'sine'} of {a:g} days")
        else:
            names.append(column.name + (" is blank" if form is Form.BLANK else ""))
    return names


def _covariances(draws: Floats) -> Floats:
    """(K, p, p) from draws (S, K, p)."""
    blocks = (np.atleast_2d(np.cov(block, rowvar=False)) for block in draws.swapaxes(0, 1))
    return np.array([plus_diagonal(block, 1e-9) for block in blocks])


def _population(posterior: Posterior) -> Population:
    """The draws' moments, from which a newcomer adapts."""
    mu = posterior.draws("mu")
    return Population(
        mean=mu.mean(axis=0),
        precision=np.linalg.inv(_covariances(mu)),
        between_variance=np.full(mu.shape[2], (posterior.draws("sigma") ** 2).mean()),
    )


def _adapt(
    model: PooledModel, rows: Rows, by_ep: Fits, draws: Floats, dispersion: Floats
) -> tuple[Adapted, int]:
    """Also the number of conformal scores that PSIS could not vouch for."""
    encoder = model.encoder
    to_fit, alone = by_ep.rows, by_ep.alone
    x, y = encoder.encode(to_fit.values), _sampled_outcome(model, to_fit)
    scores, expected, doubtful = leave_out(
        model.layout.target, x, y, draws, dispersion, by_ep.together.unseen
    )
    roots = np.array([cholesky(block) for block in _covariances(draws)])
    moments = Coefficients(mean=draws.mean(axis=0), root=roots)
    predictor = alone.predictor.model_copy(update={"coefficients": moments})
    fit = OwnFit(predictor, float(dispersion.mean()), scores)
    adapted = assess(model, rows, Fits(to_fit, fit, alone, fit))
    if model.settings.calibration == "split":
        unseen = rows.take(held_out(rows, model.settings))
        y, doubtful = unseen.y, 0
        expected = outputs(model.family, score_draws(encoder.encode(unseen.values), draws)).mean(
            axis=1
        )
    if not model.family.has_dispersion:  # sets come from the draws, so their scores must too
        losses = model.family.loss_of(y, expected)
        adapted = adapted._replace(calibration=adapted.calibration._replace(scores=losses))
    return adapted, doubtful


def _calibrated(model: PooledModel, adapted: list[Adapted]) -> PooledModel:
    """The coordinator's own stage, given the total that the businesses would have sent."""
    if model.settings.calibration == "local":
        return model
    run = Run(calibrate(model))
    assert run.query is not None
    counts = sum(histogram(own.calibration, run.query.shapes()["counts"][0]) for own in adapted)
    run.receive(to_words(np.ravel(counts), run.query.bits, 1), len(adapted))
    return run.result.model_copy(update={"rounds": model.rounds})


def _warnings(found: Diagnostics, doubtful: int, rows: int) -> list[str]:
    warnings = []
    if not found.converged:
        warnings.append(
            "The chains have not mixed well: R-hat should be below 1.01, and the effective sample "
            "size above 400. Treat these predictions as rough, or use --inference ep."
        )
    if found.divergences:
        warnings.append(
            f"{found.divergences:,} of {found.draws:,} draws diverged, so the sampler may have "
            "missed part of the posterior. Compare with --inference ep."
        )
    if doubtful > _MOST_DOUBTFUL * rows:
        warnings.append(
            f"{doubtful:,} of {rows:,} rows are too influential to leave out by reweighting "
            f"(Pareto k above {WORST_PARETO_K}), so their conformal scores come from EP. "
            "For scores from the draws alone, use --calibration split."
        )
    return warnings
