"""Text in a message for a person."""

from collections.abc import Sequence

# Only units that are known to be plural: not "Celsius" or "ms".
_PLURALS = {
    "days",
    "weeks",
    "months",
    "years",
    "orders",
    "payments",
    "refunds",
    "attempts",
    "units",
}


def printable(text: str) -> str:
    """On one line, and without the control characters that could steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def listed(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def unit_after(value: float, unit: str) -> str:
    """As in "1 month" and "2 months"."""
    return unit[:-1] if abs(value) == 1 and unit in _PLURALS else unit
