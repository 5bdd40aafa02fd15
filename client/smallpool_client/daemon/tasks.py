"""What the daemon can ask of its worker.

To add a task, write `def name(business: Business, payload: bytes) -> bytes` anywhere, and name it
in a Task. The daemon never imports that module; the worker does, when it is first needed.
"""

import struct
from enum import IntEnum
from typing import NamedTuple


class Task(NamedTuple):
    function: str  # "module:name"
    seconds: float  # the worker is killed if it takes longer


ANSWER = Task("smallpool_client.daemon.work:answer", 600)
REFRESH = Task("smallpool_client.daemon.work:refresh", 1800)
CATCH_UP = Task("smallpool_client.daemon.work:catch_up", 3600)

# On the worker's pipes, a call is the lengths of the function's name and of the payload, then
# both. A result is its Outcome and length, then its bytes.
HEADER = struct.Struct(">QQ")


class Outcome(IntEnum):
    DONE = 0
    BAD_INPUT = 1
    FAULT = 2
