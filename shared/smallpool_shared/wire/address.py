"""HOST:PORT."""

import ipaddress
import re
from typing import NamedTuple, Self

from smallpool_shared.errors import SmallpoolError

_FORM = re.compile(r"([A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


class Address(NamedTuple):
    host: str  # an IPv6 host keeps its brackets
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _FORM.fullmatch(text.strip())
        if not match or not 0 < int(match[2]) < 2**16:
            raise SmallpoolError(
                f"{text[:100]!r} is not an address. Write HOST:PORT, such as pool.example.org:7443."
            )
        return cls(match[1], int(match[2]))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
