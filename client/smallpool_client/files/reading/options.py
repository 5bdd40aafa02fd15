"""The choices that settle an ambiguous file, and the limits on its size."""

from typing import Literal

Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]

DEFAULT_ENCODING = "utf-8-sig"
MAX_ROWS = 5_000_000
MAX_FILE_COLUMNS = 1_000
MAX_BYTES = 4 * 2**30
