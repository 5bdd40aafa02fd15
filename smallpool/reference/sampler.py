"""
The SmallML paper's non-centred hierarchy (its 4.3 and A.2.2), sampled by NUTS. For business j:

    mu ~ N(prior mean, prior variance),    sigma ~ HalfNormal(2),    z_j ~ N(0, I)
    beta_j = mu + sigma z_j,               f = x beta_j

Shapes: S draws, J businesses, K blocks, p features, n rows in all.
"""

import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from smallpool.progress import Report, silent
from smallpool.reference.options import Sampling
from smallpool_server.training.evidence import MeanPrior
from smallpool_server.training.one_variance import SIGMA_SCALE
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.errors import MissingExtra, SmallpoolError
from smallpool_shared.families.normal import LOG_DISPERSION_MEAN, LOG_DISPERSION_SD
from smallpool_shared.schema.schema import Task

try:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ's daily notice
        import arviz
        import nutpie
        import pymc as pm
        from pytensor import sparse
except ImportError as error:
    raise MissingExtra("Inference by MCMC", "mcmc", error) from None

MOST_COEFFICIENTS = 20_000  # every draw of each is kept: 1.3 GB at the paper's settings
_RETRY_ACCEPTANCE = 0.95
_KEPT = ("mu", "sigma", "beta", "log_noise")


class Problem(NamedTuple):
    task: Task
    blocks: int
    businesses: int
    prior: MeanPrior
    x: Floats  # (n, p)
    y: Floats  # (n,)
    business: Integers  # (n,)


class Diagnostics(NamedTuple):
    """Over mu, sigma, beta and the noise levels."""

    draws: int
    mean_r_hat: float
    worst_r_hat: float
    least_bulk_ess: float
    least_tail_ess: float
    divergences: int

    @property
    def converged(self) -> bool:
        """The paper's rule."""
        return self.worst_r_hat < 1.01 and min(self.least_bulk_ess, self.least_tail_ess) > 400


def sample(problem: Problem, sampling: Sampling, seed: int, progress: Report = silent) -> Any:
    """ArviZ's InferenceData. After a divergence it samples again in smaller steps (Table 4.7)."""
    width = problem.x.shape[1]
    if (count := problem.businesses * problem.blocks * width) > MOST_COEFFICIENTS:
        raise SmallpoolError(
            f"This network has {count:,} coefficients, and MCMC is limited to "
            f"{MOST_COEFFICIENTS:,}. Use --inference ep, or fewer businesses or columns."
        )
    progress("Compiling the sampler", 0, None)
    compiled = _compiled(problem.task, problem.businesses, problem.blocks, width)
    data = _data(problem)
    compiled = compiled.with_data(**{name: data[name] for name in compiled.shared_data})
    for acceptance in sorted({sampling.acceptance, max(sampling.acceptance, _RETRY_ACCEPTANCE)}):
        progress(f"Sampling {sampling.chains} chains at acceptance {acceptance}", 0, None)
        running = nutpie.sample(
            compiled,
            chains=sampling.chains,
            tune=sampling.warmup,
            draws=sampling.draws,
            target_accept=acceptance,
            seed=seed,
            save_warmup=False,
            progress_bar=False,
            blocking=False,
        )
        try:  # left to block, nutpie answers Ctrl-C with half a trace
            trace = running.wait()
        except BaseException:
            running.cancel()
            raise
        if not trace.sample_stats["diverging"].any():
            break
    kept = [name for name in _KEPT if name in trace.posterior]
    return arviz.InferenceData(posterior=trace.posterior[kept], sample_stats=trace.sample_stats)


def diagnose(trace: Any) -> Diagnostics:
    def every(statistic: Any) -> Floats:
        return np.concatenate([values.to_numpy().ravel() for values in statistic.values()])

    r_hat = every(arviz.rhat(trace))
    return Diagnostics(
        draws=trace.posterior["sigma"].size,
        mean_r_hat=float(r_hat.mean()),
        worst_r_hat=float(r_hat.max()),
        least_bulk_ess=float(every(arviz.ess(trace, method="bulk")).min()),
        least_tail_ess=float(every(arviz.ess(trace, method="tail")).min()),
        divergences=int(trace.sample_stats["diverging"].sum()),
    )


def leave_one_out_weights(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """From log p(y_i | draw) (n, S): PSIS weights (n, S) that take row i out, and Pareto k (n,)."""
    with np.errstate(all="ignore"):
        log_weights, pareto_k = arviz.psislw(-log_likelihood)
    return np.exp(log_weights), pareto_k


def _data(problem: Problem) -> dict[str, Floats | Integers]:
    """The design as a CSR matrix with K n rows, block by block. Classes are 0 or 1 in each."""
    (rows, width), blocks = problem.x.shape, np.arange(problem.blocks)
    first_column = np.add.outer(blocks, problem.business * problem.blocks) * width
    y = np.equal.outer(blocks, problem.y) if problem.blocks > 1 else problem.y
    return {
        "x": np.tile(problem.x.ravel(), problem.blocks),
        "places": np.add.outer(first_column, np.arange(width)).ravel(),
        "starts": np.arange(problem.blocks * rows + 1) * width,
        "y": y.ravel().astype(float),
        "owner": problem.business,
        "prior_mean": problem.prior.mean,
        "prior_sd": np.sqrt(problem.prior.variance),
    }


def _logistic(y: Any, f: Any, owner: Any, blocks: int) -> Any:
    return (y * f - pm.math.log1pexp(f)).sum()


def _softmax(y: Any, f: Any, owner: Any, blocks: int) -> Any:
    return (y * f).sum() - pm.math.logsumexp(f.reshape((blocks, -1)), 0).sum()


def _normal(y: Any, f: Any, owner: Any, blocks: int) -> Any:
    log_noise = pm.Normal("log_noise", LOG_DISPERSION_MEAN, LOG_DISPERSION_SD, dims="business")
    return -((y - f) ** 2 * pm.math.exp(-log_noise)[owner] + log_noise[owner]).sum() / 2


# Written apart from the families, which they are there to check.
_LOG_LIKELIHOODS = {"binary": _logistic, "multiclass": _softmax, "regression": _normal}


@lru_cache(maxsize=2)
def _compiled(task: Task, businesses: int, blocks: int, width: int) -> Any:
    """Compiling takes seconds, so the rows are left open for the next fold to fill in."""
    sizes = {"business": businesses, "block": blocks, "feature": width}
    with pm.Model(coords={name: range(size) for name, size in sizes.items()}) as model:
        x, y = (pm.Data(name, np.zeros(2)) for name in ("x", "y"))
        places, starts, owner = (
            pm.Data(name, np.zeros(2, dtype=np.int32)) for name in ("places", "starts", "owner")
        )
        mean, sd = (pm.Data(k, np.ones(width), shape=(width,)) for k in ("prior_mean", "prior_sd"))
        if blocks == 1:
            unit = pm.Normal("unit", shape=(blocks, width))
        else:  # adding the same to every class changes nothing, so that direction is left out
            unit = pm.ZeroSumNormal("unit", shape=(width, blocks)).T
        mu = pm.Deterministic("mu", mean + sd * unit, dims=("block", "feature"))
        sigma = pm.HalfNormal("sigma", SIGMA_SCALE)
        z = pm.Normal("z", shape=(businesses, blocks, width))
        beta = pm.Deterministic("beta", mu + sigma * z, dims=tuple(sizes))
        # Numba is fastest on one sparse product with a vector, so each business and block gets
        # columns of its own.
        shape = pm.math.stack([starts.size - 1, businesses * blocks * width]).astype("int32")
        design = sparse.CSR(x, places, starts, shape)
        f = sparse.structured_dot(design, beta.reshape((-1, 1)))[:, 0]  # type: ignore[no-untyped-call]
        pm.Potential("outcome", _LOG_LIKELIHOODS[task](y, f, owner, blocks))
    kept = [name for name in _KEPT if name in model.named_vars]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")  # Numba has its own
        return nutpie.compile_pymc_model(model, var_names=kept)
