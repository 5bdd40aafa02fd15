"""The report's plots. `shrinkage` and `set_regions` follow the SmallML paper's 4.3 and 4.4."""

from collections.abc import Callable, Iterable

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from smallpool.evaluation.gains import Gain
from smallpool.evaluation.held_out import NETWORK, HeldOut
from smallpool.reports.effects import Shrinkage
from smallpool.reports.sets import SetKinds
from smallpool_shared.arrays import Floats
from smallpool_shared.web.drawing import COLOURS, svg

COLUMN_COLOURS = ("accent", "amber", "purple")
_GROUPS, _FEWEST_IN_GROUP = 10, 20
_INTERVALS_SHOWN = 50


def gains(each: Iterable[Gain]) -> Markup:
    shares = np.sort([own.share for own in each if not np.isnan(own.share)])

    def draw(axes: Axes) -> None:
        edges = np.linspace(0, 1, len(shares) + 1)
        axes.stairs(np.maximum(shares, 0), edges, fill=True, color=COLOURS["good"])
        axes.stairs(np.clip(shares, -1, 0), edges, fill=True, color=COLOURS["bad"])
        _ticks(axes, lambda share, _: f"{100 * round(share, 9):zg}%")

    return svg("Each business's gain", "Businesses, from least gain to most", "Gain", draw)


def calibration(held: HeldOut) -> Markup:
    """Groups of rows with like predictions, and a 90% range for what happened in each."""
    outputs = held.outputs
    predicted = held.expected[NETWORK][:, outputs.watched]
    happened = outputs.actual(held.y)[:, outputs.watched]
    count = int(np.clip(predicted.size // _FEWEST_IN_GROUP, 1, _GROUPS))
    groups = np.array_split(np.argsort(predicted.ravel()), count)
    x, y, sd = np.array(
        [
            [predicted.flat[g].mean(), happened.flat[g].mean(), happened.flat[g].std()]
            for g in groups
        ]
    ).T
    margin = 1.645 * sd / np.sqrt(list(map(len, groups)))

    def draw(axes: Axes) -> None:
        _diagonal(axes, x, y)
        axes.vlines(x, y - margin, y + margin, color=COLOURS["accent"], alpha=0.35, linewidth=3)
        axes.plot(x, y, "o", color=COLOURS["accent"], markersize=5)
        _ticks(axes, outputs.tick)

    return svg("Predictions against what happened", *outputs.phrases.axes, draw)


def shrinkage(found: Shrinkage) -> Markup:
    def draw(axes: Axes) -> None:
        _diagonal(axes, found.alone, found.together)
        for k, colour in zip(range(len(found.columns)), COLUMN_COLOURS, strict=False):
            axes.axhline(found.network[k], color=COLOURS[colour], linewidth=1)
            dots = (found.alone[:, k], found.together[:, k])
            axes.plot(*dots, "o", color=COLOURS[colour], markersize=5, alpha=0.75, mew=0)

    names = ("Strength of the effect, alone", "Strength in the network")
    return svg("Effects alone and in the network", *names, draw)


def set_regions(held: HeldOut, kinds: SetKinds) -> Markup:
    watched = held.outputs.watched
    chance = held.expected[NETWORK][:, watched].max(axis=1)
    start, x_label = 0.0, held.outputs.phrases.axes[0]
    if len(watched) > 1:
        start, x_label = 1 / len(watched), "Chance of the likeliest outcome"
    edges = np.linspace(start, max(np.quantile(chance, 0.995), start + 0.01), 31)
    chance = np.clip(chance, start, edges[-1])
    counts = [np.histogram(chance[kinds.kind == k], edges)[0] for k in range(len(kinds.names))]

    def draw(axes: Axes) -> None:
        tops = np.cumsum(counts, axis=0)
        for top, own, colour in zip(tops, counts, kinds.colours, strict=True):
            axes.stairs(
                top, edges, baseline=top - own, fill=True, color=COLOURS[colour], alpha=0.85
            )
        axes.set_ylim(0, 1.05 * tops.max())
        axes.xaxis.set_major_formatter(FuncFormatter(held.outputs.tick))

    return svg("Rows by predicted chance and kind of set", x_label, "Rows", draw)


def intervals(held: HeldOut) -> Markup:
    forecast = held.expected[NETWORK][:, 0]
    count = min(_INTERVALS_SHOWN, len(forecast))
    shown = np.argsort(forecast)[((np.arange(count) + 0.5) * len(forecast) / count).astype(int)]
    place = (np.arange(count) + 0.5) / count

    def draw(axes: Axes) -> None:
        ends = held.region.array[shown].T
        axes.vlines(place, *ends, color=COLOURS["accent"], alpha=0.3, linewidth=3)
        for which, colour in ((held.covered[shown], "accent"), (~held.covered[shown], "bad")):
            axes.plot(
                place[which], held.y[shown][which], "o", color=COLOURS[colour], markersize=3.5
            )
        _ticks(axes, held.outputs.tick)
        axes.set_xticks([])

    return svg("Intervals and what happened", "Rows, from low forecast to high", "Outcome", draw)


def _diagonal(axes: Axes, x: Floats, y: Floats) -> None:
    ends = [min(x.min(), y.min()), max(x.max(), y.max())]
    axes.plot(ends, ends, "--", color=COLOURS["muted"], linewidth=1)


def _ticks(axes: Axes, write: Callable[[float, int], str]) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(write))
