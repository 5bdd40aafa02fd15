"""Array types. As a field of a record, each also checks its value."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema


def _array_field(dtype: type[np.generic], *, finite: bool = False) -> GetPydanticSchema:
    def check(value: object) -> NDArray[Any]:
        if not isinstance(value, np.ndarray) or not np.can_cast(value.dtype, dtype):
            raise ValueError(f"expected an array of {dtype.__name__}")
        if finite and not np.isfinite(value).all():
            raise ValueError("expected finite numbers")
        return value.astype(dtype, copy=False)

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(check))


Floats = Annotated[NDArray[np.float64], _array_field(np.float64, finite=True)]
FloatsWithBlanks = Annotated[NDArray[np.float64], _array_field(np.float64)]
Integers = Annotated[NDArray[np.int64], _array_field(np.int64)]
Words = Annotated[NDArray[np.uint64], _array_field(np.uint64)]
