"""What the name and the words of an outcome say about it."""

from collections.abc import Iterable
from typing import Literal

from smallpool_shared.families.words import WORDS
from smallpool_shared.schema.words import TRUTH, category_key, squash, words_of

Purpose = Literal["churn", "default", "fraud", "demand", "other"]

_NAME_STEMS: dict[Purpose, tuple[str, ...]] = {
    "churn": ("churn", "attrit", "exited", "left", "lapse", "cancel", "unsubscribed"),
    "default": ("default", "delinquen", "chargeoff", "chargedoff", "badloan"),
    "fraud": ("fraud", "chargeback"),
    "demand": ("demand", "sales", "sold", "units", "volume", "quantity", "qty", "orders"),
}
# For each purpose, the words for the event and the words for its absence.
_LABEL_WORDS: dict[Purpose, tuple[str, str]] = {
    "churn": (
        "churn churned left lost exited cancelled canceled lapsed inactive attrited "
        "attritedcustomer",
        "stayed stay retained active kept current renewed existing existingcustomer notchurned "
        "nochurn",
    ),
    "default": (
        "default defaulted chargedoff bad delinquent",
        "paid repaid fullypaid good nodefault nondefault",
    ),
    "fraud": ("fraud fraudulent", "legit legitimate genuine notfraud nofraud nonfraud"),
    "other": ("positive", "negative"),
}
_MEANINGS = {
    purpose: dict.fromkeys(event.split(), True) | dict.fromkeys(absence.split(), False)
    for purpose, (event, absence) in _LABEL_WORDS.items()
}


def is_event(label: str, purpose: Purpose) -> bool | None:
    """True for 1, yes or (for churn) churned; False for their opposites; None if unclear."""
    truth = TRUTH.get(label.casefold())
    return _MEANINGS.get(purpose, {}).get(squash(label)) if truth is None else truth


def yes_is_event(name: str, purpose: Purpose) -> bool | None:
    """What a yes means in a column of this name: True for 'churned', False for 'retained'."""
    words = words_of(name)
    meanings = {is_event(word, purpose) for word in words if word not in TRUTH} - {None}
    if len(meanings) != 1:
        return None
    is_negated = "yes" not in words and not {"no", "not", "non"}.isdisjoint(words)
    return meanings.pop() != is_negated


def guess_opposite(name: str, labels: Iterable[str]) -> tuple[Purpose, ...]:
    """The purposes whose event a yes denies, going by the name: churn, for 'retained'."""
    if TRUTH.keys().isdisjoint(map(category_key, labels)):
        return ()
    return tuple(purpose for purpose in _LABEL_WORDS if yes_is_event(name, purpose) is False)


def guess_purpose(name: str, task: str, labels: list[str]) -> Purpose:
    words = words_of(name)
    if {"no", "not", "non"} & set(words):
        return "other"
    possible = WORDS[task].advice
    for purpose, stems in _NAME_STEMS.items():
        named = any(word.startswith(stems) for word in (*words, squash(name).removeprefix("is")))
        if named and purpose in possible:
            return purpose
    for purpose in ("churn", "default", "fraud"):
        meanings = {_MEANINGS[purpose].get(squash(label)) for label in labels}
        if purpose in possible and meanings == {True, False}:
            # Good and bad are said of much besides loans.
            return "other" if "bad" in map(squash, labels) else purpose
    return "other"
