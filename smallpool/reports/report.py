"""report.html: one file that loads nothing and runs nothing. It shows no customer."""

import math
from collections.abc import Callable
from functools import singledispatch
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from smallpool.evaluation import words
from smallpool.evaluation.evaluation import Evaluation
from smallpool.evaluation.gains import Answer, Gain, gain, gains_by_business, headline, tally
from smallpool.evaluation.held_out import ALONE, POOLED, HeldOut, left_out
from smallpool.evaluation.metrics import measure
from smallpool.evaluation.paired import CONFIDENCE
from smallpool.evaluation.splits import forecast_dates
from smallpool.reports import effects, plots, sets
from smallpool.simulation.network import TrainedNetwork
from smallpool_client.local.adapt import Fits
from smallpool_shared.families.outputs import outputs_of
from smallpool_shared.families.region import LabelSet, Region
from smallpool_shared.threads import one_thread

if TYPE_CHECKING:
    from smallpool.reference.network import Posterior

_MOST_LISTED = 40  # businesses; beyond that the table folds away behind a plot
_MOST_COLUMNS = 12
_TONES = {
    Answer.YES: "good",
    Answer.PROBABLY: "good",
    Answer.UNCLEAR: "plain",
    Answer.PROBABLY_NOT: "warn",
    Answer.NO: "bad",
    Answer.TOO_FEW: "plain",
}


def render_report(
    network: TrainedNetwork,
    fits: dict[str, Fits],
    notes: list[str],
    posterior: "Posterior | None",
    evaluation: Evaluation | None,
    synthetic: bool,
) -> str:
    """Without an evaluation, the figures come from each business's leave-one-out scores."""
    with one_thread():
        held = evaluation.held if evaluation else left_out(network.businesses, fits)
        context = {
            "pooled": network.pooled,
            "target": held.target,
            "outputs": outputs_of(held.target, network.pooled.encoder.outcome_scale),
            "held": held,
            "rows": sum(len(own.rows) for own in fits.values()),
            "fills_in": not held.time and bool(forecast_dates(network.pooled.layout)),
            "synthetic": synthetic,
            "notes": evaluation.notes if evaluation else notes,
            "posterior": posterior,
            **_answer(held),
            "calibration_plot": plots.calibration(held),
            **_regions(held.region, held),
            **_effects(network, fits),
        }
    pages = Environment(
        loader=PackageLoader("smallpool.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"count": "{:,}".format, "signed": words.signed, "amount": words.amount}
    pages.globals |= {"words": words, "tones": _TONES, "confidence": f"{CONFIDENCE:.0%}"}
    sheets = (files("smallpool_shared.web") / "style.css", files(__package__) / "report.css")
    style = Markup("\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets))
    return pages.get_template("report.html").render(context, style=style)


def _answer(held: HeldOut) -> dict[str, Any]:
    overall, each = gain(held), gains_by_business(held)
    figures = {name: measure(held, name, brief=held.folds is None) for name in held.expected}
    if held.folds is None:
        # Leaving a row out moves a lone model's base rate away from that row's outcome. That is
        # fair on its error, but would make its ranking look worse than it is.
        figures[ALONE] |= {"auc": math.nan, "calibration_slope": math.nan}
    positions = dict(zip(held.names, held.positions, strict=True))
    ranked = sorted(each, key=lambda name: (math.isnan(each[name].share), -each[name].share))
    businesses = [(name, each[name], held.covered[positions[name]]) for name in ranked]
    is_many = len(each) > _MOST_LISTED
    return {
        "headline": headline(overall, each),
        "overall": overall,
        "over_pooled": gain(held, POOLED) if POOLED in held.expected else None,
        "tally": tally(each),
        "ahead": sum(own.share > 0 for own in each.values()),
        "judged": sum(own.answer is not Answer.TOO_FEW for own in each.values()),
        "figures": figures,
        "businesses": businesses,
        "place": _scale(list(each.values())),
        "is_many": is_many,
        "gains_plot": plots.gains(each.values()) if is_many else None,
    }


def _scale(each: list[Gain]) -> Callable[[float], float]:
    """From a gain to its place across a table cell, in percent. One wild range sets no scale."""
    known = np.array([(own.low, own.high) for own in each if not math.isnan(own.low)] or [(0, 0)])
    low = max(min(float(np.quantile(known[:, 0], 0.05)), -0.01), -1.0)
    high = max(float(known[:, 1].max()), 0.01)
    return lambda share: round(100 * (min(max(share, low), high) - low) / (high - low), 1)


@singledispatch
def _regions(region: Region, held: HeldOut) -> dict[str, Any]:
    return {"regions": "intervals.html", "regions_plot": plots.intervals(held)}


@_regions.register
def _(region: LabelSet, held: HeldOut) -> dict[str, Any]:
    kinds = sets.set_kinds(held, region)
    return {
        "regions": "sets.html",
        "regions_plot": plots.set_regions(held, kinds),
        "kinds": kinds,
        "by_width": sets.counts_by_width(held, kinds),
        "by_class": sets.coverage_by_class(held, region),
    }


def _effects(network: TrainedNetwork, fits: dict[str, Fits]) -> dict[str, Any]:
    importance = effects.importance(network.businesses, fits)
    shrinkage = effects.shrinkage(network.newcomer, fits, len(plots.COLUMN_COLOURS))
    return {
        "importance": list(importance.items())[:_MOST_COLUMNS],
        "other_columns": max(len(importance) - _MOST_COLUMNS, 0),
        "shrinkage": shrinkage,
        "shrinkage_plot": plots.shrinkage(shrinkage) if shrinkage else None,
        "column_colours": plots.COLUMN_COLOURS,
    }
