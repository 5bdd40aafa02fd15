"""A prior in words, for the terminal."""

from smallpool_client.files.reading.origin import quote
from smallpool_shared.families.outputs import outputs_of
from smallpool_shared.model.prior import Prior, PriorColumn

_COLUMNS_SHOWN = 10
_FIGURES = {
    "auc": "AUC",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "log_loss": "log loss",
    "r2": "R squared",
    "rmse": "RMSE in standard deviations",
}


def describe(prior: Prior) -> list[str]:
    target, outputs = prior.target, outputs_of(prior.target)
    outcome = quote(target.name) + (f" being {quote(outputs.event)}" if outputs.event else "")
    base = f"a base model of {len(prior.base)} trees" if prior.base else "no base model"
    kind = "prior" if prior.purpose == "other" else f"{prior.purpose} prior"
    lines = [f"A {kind} for {outcome}, with {len(prior.columns)} columns and {base}."]
    if prior.held_out:
        lines.append(f"On held-out public rows: {_figures(prior.held_out)}.")
    for source in prior.sources:
        details = [f"{source.rows:,} rows"]
        details += [_figures(source.held_out)] if len(prior.sources) > 1 else []
        lines.append(f"  {source.name}: {', '.join(details)}. {source.credit}".rstrip())
    lines.append(f"Columns by importance, with their effects in {outputs.words.score}:")
    ranked = sorted(prior.columns, key=lambda column: -column.importance)
    lines += [f"  {c.name}: {_effect(c, prior.inflation)}" for c in ranked[:_COLUMNS_SHOWN]]
    if rest := ranked[_COLUMNS_SHOWN:]:
        lines.append(f"  Then {', '.join(column.name for column in rest)}.")
    if not prior.has_signal:
        lines.append(
            "Note: It predicts held-out rows no better than chance, so a network will not use "
            "it. Check the target, or add rows."
        )
    return lines


def _figures(figures: dict[str, float]) -> str:
    return ", ".join(f"{word} {figures[k]:.3f}" for k, word in _FIGURES.items() if k in figures)


def _effect(column: PriorColumn, inflation: float) -> str:
    """A number's slope, or the category that raises the outcome most."""
    k = column.mean.index(max(column.mean))
    what = f"for '{column.categories[k]}'" if column.categories else "per standard deviation"
    sd = (column.variance[k] * (1 + inflation)) ** 0.5
    return f"{column.mean[k]:+.2f} (give or take {sd:.2f}) {what}"
