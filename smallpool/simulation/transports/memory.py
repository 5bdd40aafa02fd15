"""Plain calls in one process, adding the same fixed-point integers as a real network."""

import uuid
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from smallpool.simulation.job import Job, Outcome
from smallpool_client.answering.member import Member
from smallpool_server.training.run import Program, Run
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.settings import MIN_MEMBERS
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
) -> tuple[T, dict[str, str]]:
    """The program's result, and the reason of each member that refused and was left out."""
    run, name = Run(program), uuid.uuid4().hex
    refusals: dict[str, str] = {}
    while run.query is not None:
        report(run.query)
        roster = tuple(member for member in members if member not in refusals)
        if len(roster) < MIN_MEMBERS:
            member, reason = next(iter(refusals.items()))
            raise SmallpoolError(
                f"Only {len(roster)} of {len(members)} businesses can take part, and a network "
                f"needs {MIN_MEMBERS}. '{member}' cannot, because {reason}."
            )
        ask = Ask(name, run.step, run.attempt, roster, run.query)
        total = np.zeros(run.query.size(), dtype=np.uint64)
        for member in roster:
            try:
                total += members[member].answer(ask)
            except Refusal as refusal:
                refusals[member] = str(refusal)
        if refusals.keys() & roster:
            run.abandon()
        else:
            run.receive(total, len(roster))
    return run.result, refusals
