"""Our bytes inside a Flower message."""

from flwr.app import Array, ArrayRecord, RecordDict

from smallpool_shared.wire.messages import ProtocolError

_KEY = "smallpool"


def wrap(data: bytes) -> RecordDict:
    # Flower cuts an Array into chunks, so a large query fits; a ConfigRecord would travel whole.
    array = Array(dtype="uint8", shape=(len(data),), stype=_KEY, data=data)
    return RecordDict({_KEY: ArrayRecord({_KEY: array})})


def unwrap(content: RecordDict) -> bytes:
    try:
        return content.array_records[_KEY][_KEY].data
    except KeyError:
        raise ProtocolError("the message is not smallpool's") from None
