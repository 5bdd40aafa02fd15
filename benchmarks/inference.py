"""The linear hierarchy without noise, by expectation propagation, beside three samplers."""

import contextlib
import io
import logging
import signal
import time

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

from benchmarks.measure import cpu_seconds, show, synthetic
from smallpool.reference.options import Sampling
from smallpool.reference.sampler import Problem, sample
from smallpool.simulation.job import Job
from smallpool.simulation.network import split_by_business
from smallpool.simulation.transports import memory
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_server.training.evidence import MeanPrior
from smallpool_shared.families.logistic import Logistic
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.settings import Settings

BUSINESSES, ROWS = 15, 100
_SMALLML_SECONDS = 600  # it would take over an hour


class _OutOfTime(BaseException):
    pass


def main(slow_peers: bool) -> None:
    table = synthetic(BUSINESSES, 2 * ROWS, numbers=30, categories=18)
    is_old = (table.groupby("business").cumcount() < ROWS).to_numpy()
    schema = draft_schema(table[is_old], "y", "business")
    rows = to_rows(table, schema)
    businesses = split_by_business(rows.take(is_old), table["business"][is_old])
    settings = Settings(model="linear", calibration="local", epsilon=None)
    job = Job(schema, settings, None, businesses)
    model, posteriors = infer(job)
    ours = cpu_seconds(lambda: infer(job), repeats=9)

    x, owner = model.encoder.encode(rows.values), np.repeat(np.arange(BUSINESSES), ROWS)
    prior = MeanPrior.vague(x.shape[1])
    problem = Problem("binary", 1, BUSINESSES, prior, x[is_old], rows.y[is_old], owner)
    seconds, draws = with_nutpie(problem)
    peers = {"nutpie": seconds}
    if slow_peers:
        peers["PyMC's default sampler"] = with_pymc(problem)
        name, start = "smallml 0.1.4", time.process_time()
        try:
            peers[name] = cpu_seconds(lambda: with_smallml(problem))
        except _OutOfTime:
            peers[f"{name}, stopped unfinished"] = time.process_time() - start
    show(
        f"Inference: {BUSINESSES} businesses, {ROWS} rows each, {x.shape[1]} features",
        ["Method", "CPU seconds", "Times ours"],
        [
            [f"smallpool, {model.inference_rounds} rounds", ours, 1],
            *([name, f"{cost:.0f}", round(cost / ours)] for name, cost in peers.items()),
        ],
    )
    gaps = np.abs(
        [
            Logistic().expected(own.scores(new))[:, 1] - expit(new @ beta.T).mean(axis=1)
            for own, new, beta in zip(posteriors, np.split(x[~is_old], 15), draws, strict=True)
        ]
    )
    print(f"Against nutpie on new rows: mean gap {gaps.mean():.4f}, largest {gaps.max():.4f}.\n")


def infer(job: Job) -> tuple[PooledModel, list[Coefficients]]:
    """From rows to each business's posterior, with its disclosure rules and its check alone."""
    outcome = memory.run(job)
    fits = [member.adapted(outcome.model).fits for member in outcome.members.values()]
    return outcome.model, [fit.together.predictor.coefficients for fit in fits]


def with_nutpie(problem: Problem) -> tuple[float, np.ndarray]:
    """CPU seconds of one pass, after compiling and without any retry, and draws (J, S, p)."""
    marks = []
    trace = sample(problem, Sampling(), 0, lambda *_: marks.append(time.process_time()))
    marks.append(time.process_time())
    beta = trace.posterior["beta"].to_numpy()
    return marks[2] - marks[1], beta.reshape(-1, BUSINESSES, beta.shape[-1]).swapaxes(0, 1)


def with_pymc(problem: Problem) -> float:
    """From the first draw, which leaves compiling out."""
    x, marks = problem.x.reshape(BUSINESSES, ROWS, -1), []
    with pm.Model():
        mu = pm.Normal("mu", 0, np.sqrt(problem.prior.variance))
        beta = mu + pm.HalfNormal("sigma", 2) * pm.Normal("z", shape=(BUSINESSES, x.shape[2]))
        scores = (x * beta[:, None]).sum(axis=2)
        pm.Bernoulli("y", logit_p=scores, observed=problem.y.reshape(BUSINESSES, ROWS))
        pm.sample(
            2000,
            tune=1000,
            chains=4,
            cores=1,
            target_accept=0.9,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda **_: marks.append(time.process_time()),
        )
    return marks[-1] - marks[0]


def with_smallml(problem: Problem) -> None:
    """Its whole fit with its defaults, which hold a quarter of the rows out."""
    from smallml import Pipeline

    table = pd.DataFrame(problem.x[:, 1:]).add_prefix("x").assign(y=problem.y.astype(int))
    tables = {f"b{k}": own.reset_index(drop=True) for k, own in table.groupby(problem.business)}
    logging.getLogger("pymc").setLevel(logging.ERROR)

    def stop(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(_SMALLML_SECONDS)
    with contextlib.redirect_stdout(io.StringIO()):
        Pipeline().fit(tables, target_col="y", validate_convergence=False)
    signal.alarm(0)
