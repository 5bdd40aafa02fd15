"""Noisy steps that stay at a business, and the state that noisy queries share."""

from typing import ClassVar

import numpy as np
import pytest

from smallpool.simulation.noise import SeededNoise
from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_server.training.private.accountant import Accountant
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import NoisyQuery, NoisyStep
from smallpool_shared.wire.records import Record
from tests.support.members import rows_for, schema_for
from tests.support.private import YEARLY, Leaver, no_noise, opened, share_of

SCHEMA = schema_for()
ROWS = rows_for(SCHEMA, 30, 0)
ROSTER = tuple("abcdef")


class Level(Record):
    kind: ClassVar[str] = "level"

    values: Floats


class CountAtHome(NoisyStep):
    kind: ClassVar[str] = "count at home"

    length: int = 1

    def summed_shapes(self):
        return {"rows": (self.length,)}

    def shapes(self):
        return {"count": (1,), "noise": (1,)}

    def summed(self, schema, rows, weights, state):
        return {"rows": np.append(weights.sum(), np.zeros(self.length - 1))}

    def update(self, schema, noisy, noise, state):
        state.put(Level(values=noisy["rows"]))
        return {"count": noisy["rows"][:1], "noise": np.array([noise])}


class CountByLevel(NoisyQuery):
    kind: ClassVar[str] = "count by level"

    sent: Level | None = None

    def summed_shapes(self):
        return {"rows": (1,)}

    def prepare(self, schema, state):
        if self.sent:
            state.put(self.sent)

    def summed(self, schema, rows, weights, state):
        assert not hasattr(state, "put")
        return {"rows": weights.sum() * np.clip(state.need(Level).values[:1] / 100, -1, 1)}


def test_a_step_at_home_gets_all_the_noise_and_repeats_itself_for_free():
    member = Member(SCHEMA, ROWS)
    query, run = CountAtHome(share=share_of(YEARLY, 0.5), length=5000), opened(member, YEARLY)
    words = member.answer(Ask(run, 1, 0, ROSTER, query))
    assert words[1] / 2**24 == pytest.approx(YEARLY.rho**-0.5, rel=1e-4)
    level = member.private.run_state().need(Level).values
    assert level[1:].std() == pytest.approx(YEARLY.rho**-0.5, rel=0.06)
    restarted = Member(SCHEMA, ROWS.take([0]), stored=member.changes())
    assert restarted.answer(Ask(run, 1, 1, ROSTER[1:], query)).tolist() == words.tolist()
    assert restarted.account.spending().to_date() == pytest.approx(YEARLY.rho / 2)


def test_the_state_outlives_a_restart_and_ends_with_the_run():
    member, stored = Member(SCHEMA, ROWS, noise=no_noise), {}
    run, share = opened(member, YEARLY), share_of(YEARLY, 0.1, left=0.5)
    queries = [
        CountByLevel(share=share, sent=Level(values=np.array([50.0]))),
        CountByLevel(share=share),
        CountAtHome(share=share),
        CountByLevel(share=share),
    ]
    answers = []
    for step, query in enumerate(queries, 1):
        stored |= member.changes()
        member = Member(SCHEMA, ROWS, stored=stored, noise=no_noise)
        answers.append(member.answer(Ask(run, step, 0, ROSTER, query))[0] / 2**24)
    assert answers == pytest.approx([15, 15, 30, 9])
    with pytest.raises(Refusal, match="set no level"):
        member.answer(Ask(opened(member, YEARLY), 1, 0, ROSTER, queries[1]))


@pytest.mark.parametrize("last_steps", [(), (-1,), (0,), (1,), (1, 2, 30), (59,)])
def test_the_members_ledger_adds_up_against_the_accountant(last_steps):
    """Sixty queries of both kinds, the first ones a thousandth each, and members who drop out."""
    accountant = Accountant(YEARLY)

    def program():
        yield from accountant.open()
        for step in range(60):
            kind = CountByLevel if step % 2 else CountAtHome
            total = yield from accountant.ask(kind(share=accountant.share(0.001 * (1 + step))))
        return total

    members = {n: Member(SCHEMA, ROWS, noise=SeededNoise(seed=0, business=ord(n))) for n in "abc"}
    for k, step in enumerate(last_steps):
        members[str(k)] = Leaver(SCHEMA, ROWS)
        members[str(k)].last_step = step
    total, refusals = carry(program(), members)
    assert (total.members, len(refusals)) == (3, len(last_steps))
    spent = (1 - accountant.left) * YEARLY.rho
    assert members["a"].account.spending().to_date() == pytest.approx(spent)
    assert members["a"].account.budget().spent == pytest.approx(spent)
