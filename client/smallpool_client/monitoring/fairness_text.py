"""The fairness report as plain text."""

from smallpool_client.monitoring.fairness import Fairness

# For each task, the lines of a group: its field, the words for it, and its format.
_COVERAGE = ("coverage", "within the margins of error", ".0%")
_AUC = ("auc", "AUC", ".2f")
_LINES = {
    "binary": (
        ("flagged", "flagged", ".0%"),
        ("outcome_rate", "had the event", ".0%"),
        ("false_alarms", "flagged, of those without it", ".0%"),
        ("missed", "not flagged, of those with it", ".0%"),
        _AUC,
        _COVERAGE,
    ),
    "multiclass": (("wrong", "given the wrong label", ".0%"), _AUC, _COVERAGE),
    "regression": (
        ("error", "typical error", ",.4g"),
        ("bias", "forecast less outcome", "+,.3g"),
        _COVERAGE,
    ),
}


def render_fairness(report: Fairness) -> str:
    lines = [f"Predictions by '{report.column}', with 95% intervals in brackets."]
    for group in report.groups:
        lines += ["", f"{group.name}: {group.rows:,} scored, {group.outcomes:,} with an outcome"]
        for field, words, form in _LINES[report.task]:
            if estimate := getattr(group, field):
                lines.append(f"  {words:31}{estimate.in_words(form)}")
            elif group.outcomes:
                lines.append(f"  {words:31}too few to say")
    return "\n".join([*lines, "", *report.notes])
