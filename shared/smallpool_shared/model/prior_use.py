"""What a network made of its transfer prior."""

from smallpool_shared.arrays import Floats
from smallpool_shared.wire.records import Record
from smallpool_shared.wording import listed

LEAST_OVERLAP = 0.3
_CLEARLY_REVERSED = -0.3
_NAMES_SHOWN = 12


class PriorUse(Record):
    """
    `matched` maps the network's columns to the prior's, and `unmatched` lists the prior's others.
    `trust`, from 0 to 1, is the share of the prior's effects that the network took on, through its
    coefficients or its base model. `score_weight` is the coefficient of the base model's score.
    `mean` and `variance` (p,) are the prior on the population mean that came of it.
    """

    sources: tuple[str, ...]
    matched: dict[str, str]
    unmatched: tuple[str, ...]
    has_signal: bool
    is_reversed: bool
    trust: float = 0.0
    score_weight: float | None = None
    mean: Floats | None = None
    variance: Floats | None = None

    @property
    def overlap(self) -> float:
        """The share of the prior's columns that the network has."""
        return len(self.matched) / max(len(self.matched) + len(self.unmatched), 1)

    def summary(self) -> str:
        names = [
            own if own.casefold() == theirs.casefold() else f"{own} as {theirs}"
            for own, theirs in sorted(self.matched.items())
        ]
        total = len(names) + len(self.unmatched)
        text = f"The prior matched {len(names)} of its {total} columns"
        text += f" ({listed(names, _NAMES_SHOWN)})." if names else "."
        if self.is_reversed:
            text += " Its event is the opposite of the network's, so its effects were turned round."
        return f"{text} The network's trust in it is {self.trust:.0%}."

    def warnings(self) -> list[str]:
        if not self.has_signal:
            return [
                "The prior was not used: it predicts its own public rows no better than chance. "
                "Check the target and the tables that it was built from."
            ]
        warnings = []
        if self.overlap < LEAST_OVERLAP:
            warnings.append(
                f"The network has {self.overlap:.0%} of the prior's columns, and below "
                f"{LEAST_OVERLAP:.0%} a prior adds little. If it has "
                f"{listed(self.unmatched, _NAMES_SHOWN)} under other names, add these as "
                "aliases in the schema."
            )
        if (self.score_weight or 0.0) < _CLEARLY_REVERSED:
            warnings.append(
                "The prior's base model points the opposite way to the network's rows, so its "
                "score counts in reverse. Check that both mean the same event."
            )
        return warnings
