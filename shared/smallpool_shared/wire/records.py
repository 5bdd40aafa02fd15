"""Validated, immutable, data-only objects, and their bytes."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from google.protobuf.message import DecodeError
from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.wire import record_pb2 as pb

_DTYPES = {pb.Array.FLOAT64: "<f8", pb.Array.INT64: "<i8", pb.Array.UINT64: "<u8"}
_ARRAY_TYPES = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}


Fields = dict[str, Any]
Upgrade = Callable[[Fields], Fields]

_FORMAT = "#format"  # of a record inside another; absent in format 1
_STORED = object()


def renamed(**new_names: str) -> Upgrade:
    """An upgrade that gives each of these fields its new name."""
    return lambda fields: {new_names.get(name, name): value for name, value in fields.items()}


class Record(BaseModel):
    """
    A value that can be sent or stored. Those that stand alone set `kind`.

    To change a stored record, append to its `upgrades` a function from the last format's fields to
    the new one's. They run when it is read, alone or inside another, and before its parts' own.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    kind: ClassVar[str] = "record"
    upgrades: ClassVar[tuple[Upgrade, ...]] = ()

    @classmethod
    def format(cls) -> int:
        return len(cls.upgrades) + 1

    def stored_fields(self) -> Fields:
        """As plain values, with the format of every part."""
        fields = {name: _plain(getattr(self, name)) for name in type(self).model_fields}
        return fields | ({_FORMAT: self.format()} if self.upgrades else {})

    def to_bytes(self) -> bytes:
        message = pb.Record(kind=self.kind, version=self.format())
        for name, value in self.stored_fields().items():
            _write(value, message.body.fields[name])
        return message.SerializeToString(deterministic=True)

    @model_validator(mode="wrap")
    @classmethod
    def _upgrade(cls, value: Any, build: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if info.context is _STORED and type(value) is dict:
            value = dict(value)
            stored = value.pop(_FORMAT, 1)
            if type(stored) is not int or not 1 <= stored <= cls.format():
                raise ValueError("a part has a newer format than this smallpool reads. Upgrade it")
            for upgrade in cls.upgrades[stored - 1 :]:
                value = upgrade(value)
        return build(value)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_message(parse_record(data, cls.kind))

    @classmethod
    def from_message(cls, message: pb.Record) -> Self:
        if message.kind != cls.kind:
            raise SmallpoolError(f"This is not a smallpool {cls.kind}.")
        if not 1 <= message.version <= cls.format():
            raise SmallpoolError(
                f"This {cls.kind} has format {message.version}, but this smallpool reads format "
                f"{cls.format()}. Upgrade whichever side is older."
            )
        try:
            fields = _read_fields(message.body) | {_FORMAT: message.version}
            return cls.model_validate(fields, context=_STORED)
        except ValidationError as error:
            raise SmallpoolError(f"This {cls.kind} is damaged: {first_problem(error)}") from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise SmallpoolError(f"This {cls.kind} is damaged: a value is malformed.") from None


def parse_record(data: bytes, expected: str) -> pb.Record:
    try:
        return pb.Record.FromString(data)
    except DecodeError:
        raise SmallpoolError(f"This is not a smallpool {expected}, or it is damaged.") from None


def first_problem(error: ValidationError) -> str:
    """One line for a person, in place of pydantic's report."""
    problem = error.errors(include_url=False, include_input=False)[0]
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message


def _plain(value: object) -> object:
    match value:
        case Record():
            return value.stored_fields()
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {name: _plain(item) for name, item in value.items()}
        case _:
            return value


def _write(value: object, into: pb.Value) -> None:
    match value:
        case None:
            into.SetInParent()
        case bool():
            into.flag = value
        case int():
            into.integer = value
        case float():
            into.number = value
        case str():
            into.text = value
        case bytes():
            into.blob = value
        case np.ndarray():
            into.array.type = _ARRAY_TYPES[value.dtype]
            into.array.shape.extend(value.shape)
            into.array.data = value.tobytes()
        case list() | tuple():
            into.list.SetInParent()
            for item in value:
                _write(item, into.list.values.add())
        case dict():
            into.fields.SetInParent()
            for name, item in value.items():
                _write(item, into.fields.fields[name])
        case _:
            raise TypeError(f"A record cannot hold {type(value).__name__}")


def _read_fields(message: pb.Fields) -> dict[str, object]:
    return {name: _read(value) for name, value in message.fields.items()}


def _read(value: pb.Value) -> object:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array":
            array = np.frombuffer(value.array.data, _DTYPES[value.array.type])
            # An empty array could otherwise claim axes of any length.
            if math.prod(max(length, 1) for length in value.array.shape) > array.size + 2**16:
                raise ValueError("shape does not fit the data")
            return array.reshape(tuple(value.array.shape))
        case "list":
            return [_read(item) for item in value.list.values]
        case "fields":
            return _read_fields(value.fields)
        case scalar:
            return getattr(value, scalar)
