"""Plain calls in one process, adding the same fixed-point integers as a real network."""

import uuid
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from smallpool.simulation.job import Job, Outcome
from smallpool_client.answering.member import Member
from smallpool_server.rounds.roster_run import RosterRun
from smallpool_server.training.run import Program, Run
from smallpool_shared.arrays import Words
from smallpool_shared.errors import Refusal
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.query import Query

T = TypeVar("T")


def run(job: Job) -> Outcome:
    members = job.members()
    model, refusals = carry(job.program(), members, job.report)
    return Outcome(model, members, refusals)


def carry(
    program: Program[T],
    members: dict[str, Member],
    report: Callable[[Query], None] = lambda query: None,
    on_total: Callable[[Ask, Words], None] = lambda ask, total: None,
) -> tuple[T, dict[str, str]]:
    """The program's result, and the reason of each member that refused and was left out."""
    rounds = RosterRun(Run(program), uuid.uuid4().hex, members)
    while ask := rounds.ask():
        report(ask.query)
        total, refusals = np.zeros(ask.query.size(), dtype=np.uint64), {}
        for name in ask.roster:
            try:
                total += members[name].answer(ask)
            except Refusal as refusal:
                refusals[name] = str(refusal)
        if refusals:
            rounds.leave_out(refusals)
        else:
            on_total(ask, total)
            rounds.receive(total)
    return rounds.run.result, rounds.departures
