"""Other people's text in a message for a person."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """On one line, and without the control characters that could steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def listed(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
