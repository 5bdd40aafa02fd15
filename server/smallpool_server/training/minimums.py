"""Warnings for a network that is smaller than the SmallML paper's section 6.2 advises."""

from smallpool_shared.families.registry import family_for
from smallpool_shared.schema.schema import Schema


def size_warnings(
    schema: Schema, members: int, rows: int, label_shares: tuple[float, ...], unit: str = "rows"
) -> list[str]:
    least_members, least_rows = family_for(schema.target).advised_size(label_shares)
    warnings = []
    if members < least_members:
        warnings.append(
            f"The network has {members} businesses. For this kind of outcome, {least_members} or "
            "more show better how businesses differ."
        )
    if rows < least_rows * members:
        warnings.append(
            f"Businesses have {rows // members} {unit} to fit on average. With fewer than "
            f"{least_rows}, expect wide margins of error."
        )
    return warnings
