"""Warnings for a network that is smaller than the SmallML paper's section 6.2 advises."""

from smallpool_server.training.features import Census
from smallpool_shared.schema.schema import Schema

_RARE = 0.1


def size_warnings(schema: Schema, census: Census) -> list[str]:
    members = census.members
    is_number = not schema.target.labels
    is_rare = not is_number and census.label_counts.min() < _RARE * census.rows
    least_members = 15 if is_number or is_rare else 10
    least_rows = 150 if is_number else 100
    warnings = []
    if members < least_members:
        warnings.append(
            f"The network has {members} businesses. For this kind of outcome, {least_members} or "
            "more show better how businesses differ."
        )
    if census.rows < least_rows * members:
        warnings.append(
            f"Businesses have {census.rows // members} rows to fit on average. With fewer than "
            f"{least_rows}, expect wide margins of error."
        )
    return warnings
