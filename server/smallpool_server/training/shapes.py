"""The features that the auto model adds to the linear ones, with or without noise."""

from typing import NamedTuple

from smallpool_server.training.calendar import with_calendar
from smallpool_server.training.curves import Distribution, with_curves
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.schema.schema import Schema


class Detail(NamedTuple):
    """The last yearly harmonic, and whether curves bend more often in their tails."""

    harmonics: int
    follows_tails: bool


WITH_TREES = Detail(harmonics=10, follows_tails=False)
# Single weeks of the year and thresholds near the ends of a range are otherwise the trees' job.
WITHOUT_TREES = Detail(harmonics=26, follows_tails=True)


def with_shapes(
    schema: Schema,
    encoder: Encoder,
    distributions: dict[int, Distribution],
    most_features: int,
    detail: Detail,
) -> Encoder:
    encoder = with_calendar(schema, encoder, distributions, most_features, detail.harmonics)
    return with_curves(schema, encoder, distributions, most_features, detail.follows_tails)
