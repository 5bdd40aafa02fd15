"""
How a curious coordinator reads a row from totals.

A summary holds Lambda = sum_i tau_i x_i x_i'. If a combination a of the features is zero for every
row but one, Lambda a is a multiple of that row, and the intercept gives the multiple.
"""

import numpy as np

from smallpool_shared.inference.linalg import unpack
from smallpool_shared.model.encoder import Form
from smallpool_shared.queries.ep_update import EPUpdate


def summaries(seen, of="total", members=1):
    """(query, Lambda, eta) of each round. Exact for one member, or where the spread is zero."""
    for item in seen:
        if isinstance(query := item.query, EPUpdate):
            parts, width = getattr(item, of), len(query.encoder)
            precision = unpack(parts["P"][0, 0], width)
            undo = np.eye(width) - precision * query.nodes[0] * query.between_variance / members
            yield query, np.linalg.solve(undo, precision), np.linalg.solve(undo, parts["h"][0, 0])


def raw(encoder, form, column):
    """Combinations (features, p) that give a column's features before centring and scaling."""
    which = np.flatnonzero((encoder.form == form) & (encoder.column == column))
    unit = np.eye(len(encoder))
    return unit[which] * encoder.scale[which, None] + np.outer(encoder.centre[which], unit[0])


def categories(encoder, column):
    return list(raw(encoder, Form.EQUALS, column))


def complements(encoder, column):
    """The intercept less the three ordinary plans."""
    return [np.eye(len(encoder))[0] - raw(encoder, Form.EQUALS, column)[:3].sum(axis=0)]


def ranges(encoder, column):
    """For each bend, the rows between its two neighbours; and the rows beyond the last bends."""
    ramps, one = raw(encoder, Form.RAMP, column), np.eye(len(encoder))[0]
    is_ramp = (encoder.form == Form.RAMP) & (encoder.column == column)
    lows, highs = encoder.a[is_ramp], encoder.b[is_ramp]
    beyond = raw(encoder, Form.LINEAR, column)[0] - lows[0] * one - (highs - lows) @ ramps
    return [*-np.diff([one, *ramps, 0 * one], axis=0), beyond]


def numbers_in(encoder, vector):
    """The numbers of the row that `vector` is a multiple of."""
    is_linear = encoder.form == Form.LINEAR
    with np.errstate(all="ignore"):
        return (vector / vector[0] * encoder.scale + encoder.centre)[is_linear]


def readings(seen, cells, column, of="total", members=1):
    return [
        numbers_in(query.encoder, curvature @ cell)
        for query, curvature, _ in summaries(seen, of, members)
        for cell in cells(query.encoder, column)
    ]


def mean_of_events(query, curvature, shift):
    """At the business's own fit b, eta - Lambda b = sum (y - p) x, and for rare events p = tau."""
    covariance = np.linalg.inv(query.population.precision[0]) + np.diag(
        query.population.between_variance
    )
    prior = np.linalg.inv(covariance)
    fit = np.linalg.solve(prior + curvature, shift + prior @ query.population.mean[0])
    return numbers_in(query.encoder, shift - curvature @ fit + curvature[0])


def between_runs(before, after):
    """From the column totals that open each run."""
    change = after[0].total["features"][1] - before[0].total["features"][1]
    return [numbers_in(after[0].query.encoder, change)]
