"""Binds a transfer prior to a network's schema and features. It asks the members nothing."""

from typing import NamedTuple

import numpy as np

from smallpool_server.training.evidence import MeanPrior
from smallpool_server.training.prior_matching import (
    Link,
    are_opposite,
    check_prior,
    link_column,
    match_columns,
)
from smallpool_server.training.prior_trees import bound_trees
from smallpool_server.training.trust import InformativePrior
from smallpool_shared.arrays import Floats
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.model.population import Population
from smallpool_shared.model.prior import Prior, PriorColumn
from smallpool_shared.model.prior_use import PriorUse
from smallpool_shared.schema.schema import Schema

_LEAST_VARIANCE = 0.03**2


class Transfer(NamedTuple):
    encoder: Encoder
    informative: InformativePrior | None
    use: PriorUse | None

    def report(self, trust: float, blend: MeanPrior, population: Population) -> PriorUse | None:
        """`trust` is that in the coefficients, which carry what the score does not."""
        if self.use is None or self.informative is None:
            return self.use
        weights = population.mean[0, self.encoder.form == Form.SCORE]
        learned = {
            "trust": float(np.clip(trust + weights.sum(), 0, 1)),
            "score_weight": float(weights[0]) if weights.size else None,
            "mean": blend.mean,
            "variance": blend.variance,
        }
        return self.use.model_copy(update=learned)


def bind(prior: Prior | None, schema: Schema, encoder: Encoder) -> Transfer:
    """A base model becomes one more feature, the last."""
    if prior is None:
        return Transfer(encoder, None, None)
    check_prior(prior, schema)
    plain = {f.column: f for f in encoder.features() if f.form in (Form.LINEAR, Form.EQUALS)}
    matched = match_columns(prior, schema, plain)
    purpose = schema.purpose if prior.purpose == "other" else prior.purpose
    use = PriorUse(
        sources=tuple(source.name for source in prior.sources),
        matched={schema.columns[own].name: prior.columns[k].name for k, own in matched.items()},
        unmatched=tuple(column.name for k, column in enumerate(prior.columns) if k not in matched),
        has_signal=prior.has_signal,
        is_reversed=are_opposite(prior.target, schema.target, purpose),
    )
    if not matched or not prior.has_signal:
        return Transfer(encoder, None, use)
    links = {k: link_column(prior.columns[k], schema, plain[own]) for k, own in matched.items()}
    sign = -1.0 if use.is_reversed else 1.0
    if prior.base:
        encoder = encoder.with_features([*encoder.features(), Feature(Form.SCORE, -1)])
        encoder = encoder.with_base(bound_trees(prior.base, prior.columns, links, sign))
    return Transfer(encoder, _informative(prior, schema, encoder, links, sign), use)


def _informative(
    prior: Prior, schema: Schema, encoder: Encoder, links: dict[int, Link], sign: float
) -> InformativePrior:
    mean, variance = np.zeros((2, len(encoder)))
    covers = np.zeros(len(encoder), dtype=bool)
    by_column = {link.column: (prior.columns[k], link) for k, link in links.items()}
    for index, feature in enumerate(encoder.features()):
        if feature.column not in by_column:
            continue
        theirs, link = by_column[feature.column]
        if feature.form is Form.LINEAR:
            weights = np.array([feature.scale / link.scale])
        elif feature.form is Form.EQUALS:
            weights = _contrast(theirs, link, schema, int(feature.a))
        else:
            # The base model has the curves and the blanks of its columns already.
            covers[index] = prior.base is not None
            continue
        covers[index] = weights.any()
        mean[index], variance[index] = weights @ theirs.mean, weights**2 @ theirs.variance
    return InformativePrior(
        sign * mean, np.maximum(variance, _LEAST_VARIANCE) * (1 + prior.inflation), covers
    )


def _contrast(theirs: PriorColumn, link: Link, schema: Schema, code: int) -> Floats:
    """A category's feature takes its own effect. A yes/no has one feature: yes less no."""
    own = np.array([link.codes.get(k, -1) for k in range(len(theirs.categories))])
    is_boolean = schema.columns[link.column].type == "boolean"
    weights: Floats = 1.0 * (own == code) - is_boolean * (own == 0)
    return weights
