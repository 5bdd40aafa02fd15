"""Warnings for a network that is smaller than the SmallML paper's section 6.2 advises."""

from smallpool_server.training.features import Census
from smallpool_shared.families.registry import family_for
from smallpool_shared.schema.schema import Schema


def size_warnings(schema: Schema, census: Census) -> list[str]:
    members = census.members
    least_members, least_rows = family_for(schema.target).advised_size(census.label_shares)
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
