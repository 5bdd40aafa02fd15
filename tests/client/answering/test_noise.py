"""The noise that is really drawn, against what the ledgers say that it cost."""

import math

import numpy as np
import pytest

from smallpool_client.answering import noisy, private
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.link.participant import respond
from smallpool_server.rounds.roster_run import RosterRun
from smallpool_server.training.program import train
from smallpool_server.training.run import Run
from smallpool_shared.errors import Refusal
from smallpool_shared.masks.masker import Masker
from smallpool_shared.masks.rounds import KeyRound, SumRound
from smallpool_shared.privacy import accounting
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.queries.noisy_counts import OUTCOME, Bins, NoisyCounts
from smallpool_shared.settings import Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import NoisyStep
from smallpool_shared.wire.rounds_pb2 import Place, Request
from tests.support.masked import AUTHORITY, identity_of
from tests.support.members import rows_for, schema_for
from tests.support.private import YEARLY, Leaver, for_life, opened, share_of

BUDGET = for_life(1)


@pytest.mark.parametrize("epsilon", [0.01, 1.0, 3.0, 1000.0])
def test_the_cost_of_an_epsilon_converts_back_to_it(epsilon):
    rho = accounting.rho_of(epsilon)
    assert 0.999 * epsilon < accounting.epsilon_of(rho) <= epsilon
    # At least as tight as Bun and Steinke's closed form.
    assert epsilon <= rho + 2 * math.sqrt(rho * math.log(1 / accounting.DELTA))


def test_opendp_charges_for_the_noise_what_the_budget_does():
    query = NoisyCounts(share=share_of(for_life(3), part=0.2, left=0.5))
    charged = accounting._gaussian(query.noise_scale()).map(query.sensitivity())
    assert charged == pytest.approx(0.1 * accounting.rho_of(3.0))


@pytest.mark.parametrize(
    ("trusts", "members", "share"), [(True, 3, 1 / 2), (True, 11, 1 / 10), (False, 11, 1)]
)
def test_the_other_members_alone_add_enough_noise(trusts, members, share):
    schema = schema_for()
    query = NoisyCounts(
        share=share_of(BUDGET), bins=(Bins(column=OUTCOME, edges=np.arange(5000.0)),)
    )
    member = Member(schema, rows_for(schema, 0, 0), Limits(trusts_members=trusts))
    ask = Ask(opened(member, BUDGET), 1, 0, tuple(map(str, range(members))), query)
    words = member.answer(ask).view(np.int64)
    assert words[:-1].var() / query.noise_scale() ** 2 == pytest.approx(share, rel=0.1)
    assert words[-1] / 2**query.bits == pytest.approx(share)


@pytest.mark.parametrize(("task", "epsilon"), [("binary", "auto"), ("regression", 2.0)])
@pytest.mark.parametrize("last_steps", [(), (1, 1, 4, 5, 17, 28)])
def test_the_noise_of_a_whole_run_costs_what_both_ledgers_say(
    task, epsilon, last_steps, monkeypatch
):
    """
    The cost is the sum of (weight sensitivity)^2 / (2 variance), over abandoned attempts too. A
    total's variance is that of all members but one, who knows its own noise.
    """
    schema, settings = schema_for(task), Settings(epsilon=epsilon)
    costs, asks, weights = [], [], []

    class Watched(Member):
        def answer(self, ask):
            asks.append(ask)
            return super().answer(ask)

    def exact_sum(query, schema, rows, bought, state):
        weights.append(bought.max())
        return noisy.exact_sum(query, schema, rows, bought, state)

    def noise(values, scale, draw):
        query = asks[-1].query
        shares = 1 if isinstance(query, NoisyStep) else asks[-1].members - 1
        costs.append((weights[-1] * query.sensitivity()) ** 2 / (2 * shares * scale**2))
        return noisy.secure_noise(values, scale, draw)

    monkeypatch.setattr(private, "exact_sum", exact_sum)
    members = {str(k): Member(schema, rows_for(schema, 300, k)) for k in range(2)}
    members["watched"] = watched = Watched(schema, rows_for(schema, 300, 2), noise=noise)
    for k, step in enumerate(last_steps):
        members[f"leaver {k}"] = leaver = Leaver(schema, rows_for(schema, 50, [k, 1]))
        leaver.last_step = step
    rounds = RosterRun(Run(train(schema, settings, len(members))), "run", members)
    while ask := rounds.ask():
        answers, refusals = [], {}
        for name in ask.roster:
            try:
                answers.append(members[name].answer(ask))
            except Refusal as refusal:
                refusals[name] = str(refusal)
        rounds.leave_out(refusals) if refusals else rounds.receive(np.sum(answers, axis=0))

    assert len(rounds.departures) == len(last_steps)
    assert len({type(ask.query) for ask in asks}) == 6
    spent, whole = watched.account.spending().to_date(), RunBudget.for_training(settings.guarantee)
    assert 0.9999 * spent < sum(costs) <= spent * (1 + 1e-12)
    assert 0.99 * whole.rho < spent <= whole.rho * (1 + 1e-12)
    assert watched.account.budget().spent == pytest.approx(spent)
    assert spent <= rounds.run.spent * (1 + 1e-12) < 1.01 * spent


def test_an_answer_is_never_repeated_under_new_masks():
    """
    Otherwise a coordinator asks one member, forms the same roster again and asks the others for
    next to no noise. The total is then that member's answer, with only its share of the noise.
    """
    schema, names, place = schema_for(), ("a", "b", "c"), Place(run="run", step=1)
    members = {name: Member(schema, rows_for(schema, 30, 0)) for name in names}
    maskers = {name: Masker(name, identity_of(name)) for name in names}
    query = NoisyCounts(share=share_of(YEARLY, 0.1))

    def carried(current):
        for name in names:
            request = Request.FromString(current.request(name))
            current.receive(name, respond(request, members[name], maskers[name])[0])
        return current

    def total(formed):
        keys = carried(KeyRound(formed, names, AUTHORITY.certificate)).introductions()
        return carried(SumRound(place, names, query.to_bytes(), query.size(), keys)).total()[0]

    for member in members.values():
        opened(member, YEARLY, "run")
    first, resent, under_new_masks = map(total, (Place(run="run"), Place(run="run"), place))
    assert first == resent != under_new_masks
    assert members["a"].account.spending().to_date() == pytest.approx((1 - 0.9**2) * YEARLY.rho)
