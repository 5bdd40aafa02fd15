"""Runs a job on a transport, and lets each business adapt the result."""

from importlib import import_module
from typing import NamedTuple

from smallpool.progress import Report
from smallpool.simulation.job import Job, Outcome
from smallpool.simulation.transports import TRANSPORTS
from smallpool_client.local.adapt import Fits, finish
from smallpool_client.local.model import LocalModel
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.pooled import PooledModel


class Trained(NamedTuple):
    pooled: PooledModel
    businesses: dict[str, LocalModel]
    fits: dict[str, Fits]
    refusals: dict[str, str]


def train_network(job: Job, transport: str, progress: Report) -> Trained:
    outcome = run_job(job, transport)
    models, fits = {}, {}
    for done, (name, member) in enumerate(outcome.members.items()):
        progress("Each business adapts the model", done, len(outcome.members))
        adapted = member.adapted(outcome.model)
        models[name], fits[name] = finish(outcome.model, adapted), adapted.fits
    return Trained(outcome.model, models, fits, outcome.refusals)


def run_job(job: Job, transport: str) -> Outcome:
    if transport not in TRANSPORTS:
        raise SmallpoolError(f"The transport is one of {', '.join(TRANSPORTS)}, not '{transport}'.")
    outcome: Outcome = import_module(f"smallpool.simulation.transports.{transport}").run(job)
    if not outcome.model.converged:
        raise SmallpoolError(
            "Training did not settle, so there is no model. Check for a column that gives away "
            "the outcome or holds a few wild values."
        )
    return outcome
