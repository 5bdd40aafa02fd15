"""Budgets, a clock and openings, for tests that ask noisy queries one by one."""

import uuid
from dataclasses import dataclass

from smallpool_client.answering.member import Member
from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.policy import YEARLY_EPSILON, Guarantee
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.queries.design import Design, DesignQuery
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import BudgetShare, OpenRun


def yearly(epsilon):
    return RunBudget.for_training(Guarantee(epsilon=epsilon, is_yearly=True))


def for_life(epsilon):
    return RunBudget.for_training(Guarantee(epsilon=epsilon, is_yearly=False))


YEARLY = yearly(YEARLY_EPSILON)


def share_of(budget, part=1.0, left=1.0):
    return BudgetShare(run_rho=budget.rho, left=left, part=part)


def no_noise(values, scale, draw):
    return values


@dataclass
class Clock:
    now: float = 0.0

    def __call__(self):
        return self.now


def opened(member, budget, run=None):
    """The name of a new run, whose next step is 1."""
    run = run or uuid.uuid4().hex
    member.answer(Ask(run, 0, 0, ("a", "b", "c"), OpenRun(budget=budget)))
    return run


def with_design(query, member):
    """The query, bringing along the design that the member holds."""
    if not isinstance(query, DesignQuery):
        return query
    return query.model_copy(update={"design": member.private.run_state().need(Design)})


class Leaver(Member):
    last_step = 0

    def answer(self, ask):
        if ask.step > self.last_step:
            raise Refusal("it went offline")
        return super().answer(ask)
