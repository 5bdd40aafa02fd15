"""The family that serves each task. Families load on first use, so that `--help` stays quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from smallpool_shared.families.base import Family
    from smallpool_shared.families.values import OutcomeScale

# A draft takes the first family that `suits` a column of numbers.
FAMILIES = {
    "binary": "smallpool_shared.families.logistic:Logistic",
    "multiclass": "smallpool_shared.families.softmax:Softmax",
    "regression": "smallpool_shared.families.normal:Normal",
    "count": "smallpool_shared.families.count:Count",
    "amount": "smallpool_shared.families.amount:Amount",
}


class Outcome(Protocol):
    """A schema's target."""

    @property
    def task(self) -> str: ...
    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def family_type(task: str) -> "type[Family]":
    if task not in FAMILIES:
        raise ValueError(f"the task is one of {', '.join(FAMILIES)}, not '{task}'")
    found: type[Family] = resolve_name(FAMILIES[task])
    return found


def family_for(target: Outcome, scale: "OutcomeScale | None" = None) -> "Family":
    """Whatever reads or gives scores needs the `scale` of the model that they belong to."""
    family = family_type(target.task)(target.labels, target.low, target.high)
    return family if scale is None else family.scaled(scale)
