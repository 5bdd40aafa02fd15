"""Bytes that an older class wrote are read by a newer one."""

from typing import ClassVar

import pytest

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire import record_pb2
from smallpool_shared.wire.records import Record


def to_metres(fields):
    return {"metres": fields["feet"] * 0.3048}


def to_centimetres(fields):
    return {"centimetres": fields["metres"] * 100}


class InFeet(Record):
    kind: ClassVar[str] = "length"
    feet: float


class InMetres(Record):
    kind: ClassVar[str] = "length"
    upgrades = (to_metres,)
    metres: float


class InCentimetres(Record):
    kind: ClassVar[str] = "length"
    upgrades = (to_metres, to_centimetres)
    centimetres: float


def holder(part):
    class Holder(Record):
        kind: ClassVar[str] = "holder"
        one: part
        many: tuple[part, ...]
        named: dict[str, part]
        maybe: part | None

    return Holder


def held(value):
    return holder(type(value))(one=value, many=(value, value), named={"a": value}, maybe=value)


LATEST = InCentimetres(centimetres=10 * 0.3048 * 100)
every_format = pytest.mark.parametrize(
    "stored", [InFeet(feet=10), InMetres(metres=10 * 0.3048), LATEST]
)


@every_format
def test_a_record_takes_just_the_steps_that_it_lacks(stored):
    upgraded = InCentimetres.from_bytes(stored.to_bytes())
    assert upgraded == LATEST
    assert record_pb2.Record.FromString(upgraded.to_bytes()).version == 3


@every_format
def test_a_part_is_upgraded_wherever_it_is_held(stored):
    latest = holder(InCentimetres)
    upgraded = latest.from_bytes(held(stored).to_bytes())
    assert dict(upgraded) == dict(held(LATEST))
    assert latest.from_bytes(upgraded.to_bytes()) == upgraded


def test_the_whole_is_upgraded_before_its_parts():
    class Old(Record):
        length: InFeet

    class New(Record):
        upgrades = (lambda fields: {"size": fields["length"], "seen": fields["length"]["feet"]},)
        size: InCentimetres
        seen: float

    assert New.from_bytes(Old(length=InFeet(feet=10)).to_bytes()) == New(size=LATEST, seen=10)


def test_new_values_are_never_upgraded():
    assert InCentimetres.model_validate({"centimetres": 5}).centimetres == 5
    assert InCentimetres.model_validate_json(LATEST.model_dump_json()) == LATEST


@pytest.mark.parametrize("older", [InFeet, InMetres])
def test_a_newer_format_is_refused(older):
    with pytest.raises(SmallpoolError, match=r"has format 3.*Upgrade"):
        older.from_bytes(LATEST.to_bytes())
    with pytest.raises(SmallpoolError, match=r"newer format.*Upgrade"):
        holder(older).from_bytes(held(LATEST).to_bytes())


def test_the_envelope_says_which_format_a_record_has():
    message = record_pb2.Record.FromString(InMetres(metres=10 * 0.3048).to_bytes())
    message.body.fields.pop("#format", None)
    assert InCentimetres.from_message(message) == LATEST


@pytest.mark.parametrize("feet", [None, "ten"])
def test_what_an_upgrade_cannot_read_is_damaged(feet):
    message = record_pb2.Record(kind="length", version=1)
    if feet:
        message.body.fields["feet"].text = feet
    with pytest.raises(SmallpoolError, match="damaged"):
        InCentimetres.from_message(message)
