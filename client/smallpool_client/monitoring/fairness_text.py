"""The fairness report as plain text."""

from smallpool_client.monitoring.fairness import Fairness

# The words for each measure, and its format.
_LINES = {
    "flagged": ("flagged", ".0%"),
    "outcome_rate": ("had the event", ".0%"),
    "false_alarms": ("flagged, of those without it", ".0%"),
    "missed": ("not flagged, of those with it", ".0%"),
    "wrong": ("given the wrong label", ".0%"),
    "auc": ("AUC", ".2f"),
    "error": ("typical error", ",.4g"),
    "bias": ("forecast less outcome", "+,.3g"),
    "coverage": ("within the margins of error", ".0%"),
}


def render_fairness(report: Fairness) -> str:
    lines = [f"Predictions by '{report.column}', with 95% intervals in brackets."]
    for group in report.groups:
        lines += ["", f"{group.name}: {group.rows:,} scored, {group.outcomes:,} with an outcome"]
        for field in report.measures:
            words, form = _LINES[field]
            if estimate := getattr(group, field):
                lines.append(f"  {words:31}{estimate.in_words(form)}")
            elif group.outcomes:
                lines.append(f"  {words:31}too few to say")
    return "\n".join([*lines, "", *report.notes])
