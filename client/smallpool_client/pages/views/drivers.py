"""What drives this business's predictions, and how that differs from the network."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from smallpool_client.answering.newcomer import adapt_newcomer
from smallpool_client.files.checking.summaries import amount
from smallpool_client.local import effects
from smallpool_client.local.model import LocalModel
from smallpool_client.pages.views import words
from smallpool_client.pages.views.desk import Desk, Fields, task
from smallpool_client.pages.views.ranking import outcome_of
from smallpool_shared.arrays import Floats
from smallpool_shared.families.outputs import Outputs
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.align import align
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Column
from smallpool_shared.web.drawing import COLOURS, svg, without_styles
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.service_pb2 import Model

_ROWS, _FEWEST_ROWS, _COLUMNS, _CURVES = 300, 10, 12, 6
_SLIGHT = 0.3  # of the strongest effect: the ratio of two smaller ones is mostly noise
_NOTABLE = 1.25  # a ratio of strengths


@task
def drivers(desk: Desk, fields: Fields) -> Fields:
    label = outcome_of(desk.model(), fields)
    key = (desk.facts.local_for, desk.facts.page_mapping, label)
    return desk.kept("drivers", key, lambda: _drivers(desk, label))


def _drivers(desk: Desk, label: str | None) -> Fields:
    (version, model), data = desk.scorer.model(), desk.business.data()
    if data is None or len(data.rows) < _FEWEST_ROWS:
        return {"fewest": _FEWEST_ROWS}
    schema, outputs, names = model.layout, words.outputs(model), desk.confirmed_names()
    rows = align(data.rows.take(effects.evenly(len(data.rows), _ROWS)), data.layout, schema)
    published = parse(Model, desk.facts.model or b"")
    models = [model]
    if published.version == version:  # else the newest was not usable
        models.append(adapt_newcomer(PooledModel.from_bytes(published.pooled)))
    output = words.place(outputs, label)
    sizes = effects.importance(schema, effects.amounts(model, rows))
    places = {column.name: k for k, column in enumerate(schema.columns)}
    drawn = [places[name] for name in sizes if name in places][:_CURVES]
    largest = max(sizes.values(), default=1)
    return {
        "measure": words.measure(schema, outputs, output),
        "labels": outputs.choices,
        "label": label,
        "phrases": outputs.phrases._asdict(),
        "importance": [
            {
                "name": names.get(name, name),
                "share": size / largest,
                "text": outputs.say_change(size),
            }
            for name, size in list(sizes.items())[:_COLUMNS]
        ],
        "lesser": max(len(sizes) - _COLUMNS, 0),
        "curves": list(filter(None, (_curve(models, rows, k, output, names) for k in drawn))),
        "averages": [outputs.say(one.forecast(rows).expected[:, output].mean()) for one in models],
        "differences": _differences(model, models[1], rows, names) if models[1:] else [],
    }


def _differences(
    model: LocalModel, network: LocalModel, rows: Rows, names: dict[str, str]
) -> list[Fields]:
    yardstick = effects.Yardstick(network.predictor, rows.values)
    own, found = yardstick.strengths(model.predictor), []
    for k in yardstick.strongest(_CURVES):
        if yardstick.network[k] < _SLIGHT * yardstick.network.max():
            break
        ratio, name = own[k] / yardstick.network[k], model.layout.columns[k].name
        verdict = "About the same"
        if not 1 / _NOTABLE < ratio < _NOTABLE:
            verdict = "Stronger here" if ratio > 1 else "Weaker here"
        verdict = "The other way round" if ratio < 0 else verdict
        found.append({"name": names.get(name, name), "ratio": f"{ratio:.1f}", "verdict": verdict})
    return found


def _curve(
    models: list[LocalModel], rows: Rows, index: int, output: int, names: dict[str, str]
) -> Fields | None:
    """Categories are a table, where their names can wrap. Numbers and dates are a plot."""
    column, outputs = models[0].layout.columns[index], words.outputs(models[0])
    grid = effects.grid_for(column, rows.values[:, index])
    if len(grid) < 2:
        return None
    lines = [effects.effect_curve(model, rows, index, grid)[:, output] for model in models]
    name = names.get(column.name, column.name)
    if column.type in ("category", "boolean"):
        labels, largest = column.categories or ("no", "yes"), np.abs(lines).max() or 1
        levels = [
            {
                "name": labels[int(code)],
                "bars": [{"text": outputs.say(y), "share": abs(y) / largest} for y in ys],
            }
            for code, *ys in zip(grid, *lines, strict=True)
        ]
        return {"name": name, "levels": levels}
    ends = [f"{outputs.say(lines[0][k])} at {amount(column, grid[k])}" for k in (0, -1)]
    caption = f"From {ends[0]} to {ends[1]} {column.unit}".rstrip() + "."
    draw = partial(_draw, column, grid, lines, outputs)
    plot = without_styles(svg(f"{name}: {caption}", "", "", draw))
    return {"name": name, "caption": caption, "plot": plot}


def _draw(column: Column, grid: Floats, lines: list[Floats], outputs: Outputs, axes: Axes) -> None:
    for line in lines[1:]:
        axes.plot(grid, line, color=COLOURS["amber"], linewidth=2, linestyle="--")
    axes.plot(grid, lines[0], color=COLOURS["accent"], linewidth=2.5)
    axes.xaxis.set_major_locator(MaxNLocator(3 if column.type == "date" else 5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(column, value)))
    axes.yaxis.set_major_formatter(FuncFormatter(outputs.tick))
    if outputs.full:
        axes.set_ylim(bottom=0)
