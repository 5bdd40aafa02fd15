"""Which columns name a customer, and so must never be learned from."""

import re
from collections import Counter

from smallpool_shared.schema.words import names_rows, names_time, squash, words_of

_PERSON = "customer|cust|client|member|user|subscriber|patient|borrower|guest|person|employee"
_RECORD = "account|acct|policy|order|invoice|loan|claim|transaction|ticket|card|record|case|serial"
_SUFFIX = "id|no|nr|num|number|code|key|ref|reference"
_PERSON_ID = re.compile(rf"({_PERSON})({_SUFFIX})|id({_PERSON})")
_OTHER_ID = re.compile(rf"({_PERSON}|{_RECORD})({_SUFFIX})?|id|no|nr|ref|reference")
_CONTACT = re.compile(
    rf"({_PERSON}|contact|home|work)?(email(address)?|(tele|cell|mobile)?phone({_SUFFIX})?"
    rf"|(mobile|tel)({_SUFFIX})?|(first|last|full|sur|given|family)?name|(street)?address|ssn|iban)"
)
_PERSONAL_NAME = re.compile(rf"({_PERSON}|first|last|full|sur|given|family)name")
_POSTCODE = re.compile(r"zip|(zip|post|postal|area)code|plz")
_EMAIL = re.compile(r"[^@ ]+@[^@ ]+\.\w+")
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_PADDED = re.compile(r"0\d{2,}")


def is_code(name: str, counts: Counter[str]) -> bool:
    """Digits that label and do not measure, such as a plan's id or a postcode."""
    named = _ends_in_id(name) or _POSTCODE.fullmatch(squash(name))
    return _whole(counts) and bool(named or any(map(_PADDED.fullmatch, counts)))


def is_identifier(name: str, counts: Counter[str], is_text: bool) -> bool:
    """
    A name alone is not enough, since `phone` may hold yes or no, and neither are distinct numbers,
    since `week` may run 1, 2, 3. `counts` leaves out blanks.
    """
    key, rows = squash(name), counts.total()
    if _PERSON_ID.fullmatch(key) or (is_text and _PERSONAL_NAME.fullmatch(key)):
        return True
    if is_text and counts and all(map(_EMAIL.fullmatch, counts)):
        return True
    if len(counts) <= 2:
        return False
    if _CONTACT.fullmatch(key) and not is_text:
        return all(len(text) >= 7 for text in counts) and _whole(counts)
    named = (
        _ends_in_id(name) or names_rows(name) or _OTHER_ID.fullmatch(key) or _CONTACT.fullmatch(key)
    )
    if named and _whole(counts) and len(counts) > rows * (0.9 if key == "index" else 0.5):
        return True
    varied = len(counts) == rows >= 10 or len(counts) >= max(0.8 * rows, 20)
    return varied and (is_text or is_code(name, counts))


def by_reliability(identifiers: list[str]) -> tuple[str, ...]:
    """The first identifier keys a row, so a customer's id goes before a name or a row number."""

    def rank(name: str) -> tuple[bool, bool, bool, bool]:
        key = squash(name)
        is_id = _ends_in_id(name) or _OTHER_ID.fullmatch(key)
        return names_rows(name), not _PERSON_ID.fullmatch(key), not is_id, "mail" not in key

    return tuple(sorted(identifiers, key=rank))


def _ends_in_id(name: str) -> bool:
    words = words_of(name)
    if names_time(" ".join(word for word in words if word != "id")):
        return False  # a week's id counts weeks
    return bool(words) and (words[-1] in ("id", "uid", "uuid", "guid") or words[0] == "id")


def _whole(counts: Counter[str]) -> bool:
    return not any(map(_FRACTION.fullmatch, counts))
