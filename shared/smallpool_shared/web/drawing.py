"""Matplotlib figures as inline SVG that takes the page's font and colours."""

import io
import re
from collections.abc import Callable

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Each stands in for a variable of the stylesheet, so that plots follow dark mode.
_NAMES = ("ink", "muted", "line", "card", "accent", "good", "bad", "blue", "amber", "purple")
COLOURS = {name: f"#0102{k:02x}" for k, name in enumerate(_NAMES)}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.edgecolor": COLOURS["line"],
    "axes.labelcolor": COLOURS["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": COLOURS["line"],
    "xtick.color": COLOURS["line"],
    "xtick.labelcolor": COLOURS["muted"],
    "ytick.labelcolor": COLOURS["muted"],
    "ytick.major.size": 0,
}


def svg(description: str, x_label: str, y_label: str, draw: Callable[[Axes], None]) -> Markup:
    """Users' names belong in the page's own legends, where they wrap and any script has a font."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's own style must not restyle the report
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": description})  # type: ignore[arg-type]
        figure = Figure(figsize=(4.4, 3.2))
        axes = figure.add_axes((0.155, 0.15, 0.8, 0.82))  # fixed: a layout engine draws twice
        axes.locator_params(nbins=5)
        axes.grid(axis="y")
        draw(axes)
        figure.text(0.555, 0.015, x_label, color=COLOURS["muted"], ha="center")
        figure.text(0.0, 0.56, y_label, color=COLOURS["muted"], va="center", rotation=90)
        stream = io.StringIO()
        figure.savefig(stream, format="svg", transparent=True)
    text = stream.getvalue()
    box = re.findall(r'viewBox="[^"]*"', text)[0]
    body = re.sub(r'<g id="[^"]*"', "<g", text.partition("</metadata>")[2])
    body = re.sub(r"<style.*?</style>", "", body)  # its rule would apply to the whole page
    for name, colour in COLOURS.items():
        body = body.replace(colour, f"var(--{name})")
    return Markup(f'<svg {box} role="img" aria-label="{{}}">').format(description) + Markup(body)


def without_styles(drawing: Markup) -> Markup:
    """For a served page, which allows no inline style: each rule becomes an SVG attribute."""

    def attributes(style: re.Match[str]) -> str:
        rules = (rule.partition(":") for rule in style[1].split(";"))
        return " ".join(f'{name.strip()}="{value.strip()}"' for name, _, value in rules if value)

    return Markup(re.sub(r'style="([^"]*)"', attributes, str(drawing)))
