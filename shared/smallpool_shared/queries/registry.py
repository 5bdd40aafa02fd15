"""The queries that exist. A member answers no other."""

from smallpool_shared.errors import Refusal
from smallpool_shared.queries.ep_update import EPUpdate
from smallpool_shared.queries.grow import Grow
from smallpool_shared.queries.histograms import Histograms
from smallpool_shared.queries.moments import Moments
from smallpool_shared.queries.noisy_counts import NoisyCounts
from smallpool_shared.queries.noisy_fit import NoisyCurvature, NoisyGradient
from smallpool_shared.queries.noisy_level import LevelStep
from smallpool_shared.queries.noisy_outcomes import NoisyOutcomes
from smallpool_shared.queries.noisy_scores import NoisyScores
from smallpool_shared.queries.outcomes import OutcomeTotals
from smallpool_shared.queries.roll_call import RollCall
from smallpool_shared.queries.scores import ScoreCounts
from smallpool_shared.queries.weigh import Weigh
from smallpool_shared.sums.noisy_query import OpenRun
from smallpool_shared.sums.query import Query
from smallpool_shared.wire.records import parse_record

QUERIES: tuple[type[Query], ...] = (
    EPUpdate,
    Grow,
    Histograms,
    LevelStep,
    Moments,
    NoisyCounts,
    NoisyCurvature,
    NoisyGradient,
    NoisyScores,
    NoisyOutcomes,
    OpenRun,
    OutcomeTotals,
    RollCall,
    ScoreCounts,
    Weigh,
)


def parse_query(data: bytes) -> Query:
    message = parse_record(data, "query")
    for query in QUERIES:
        if query.kind == message.kind:
            return query.from_message(message)
    raise Refusal("the query is of an unknown kind; upgrade smallpool at this business")
