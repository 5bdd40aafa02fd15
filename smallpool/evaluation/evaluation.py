"""The result of cross-validation, as tables and as text."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from smallpool.evaluation.gains import Gain, gain, gains_by_business, headline, tally
from smallpool.evaluation.held_out import ALONE, NETWORK, POOLED, HeldOut
from smallpool.evaluation.metrics import EVERY_ROW, Which, measure
from smallpool.evaluation.paired import CONFIDENCE
from smallpool.evaluation.words import MODELS, figure, metric, p_value, signed
from smallpool_shared.wording import printable

EVERYONE = "(all)"
_MOST_LISTED = 40


@dataclass(frozen=True)
class Evaluation:
    """What `SmallMLModel.evaluate` returns. docs/analyst.md describes the columns."""

    held: HeldOut
    notes: tuple[str, ...]

    @cached_property
    def overall(self) -> pd.DataFrame:
        """One row for each of network, alone and pooled."""
        return pd.DataFrame(self._records(EVERY_ROW)).set_index("model")

    @cached_property
    def by_business(self) -> pd.DataFrame:
        """The same for each business that has a known outcome."""
        records = [
            {"business": name, **record}
            for name, rows in zip(self.held.names, self.held.positions, strict=True)
            if len(rows)
            for record in self._records(rows)
        ]
        return pd.DataFrame(records).set_index(["business", "model"])

    @cached_property
    def gains(self) -> dict[str, Gain]:
        """Each business's gain over going alone."""
        return gains_by_business(self.held)

    @property
    def worth_joining(self) -> dict[str, str]:
        """Each business's answer to "is joining worth it for me?"."""
        return {name: own.answer.value for name, own in self.gains.items()}

    def table(self) -> pd.DataFrame:
        """Both tables in one, as in evaluation.csv."""
        overall = self.overall.reset_index().assign(business=EVERYONE)
        by_business = self.by_business.reset_index()
        return pd.concat([overall[by_business.columns], by_business], ignore_index=True)

    def __str__(self) -> str:
        held = self.held
        kind = (
            f"folds, each later by '{held.time}' than its training rows" if held.time else "folds"
        )
        counts = ", ".join(f"{answer.lower()} {n:,}" for answer, n in tally(self.gains).items())
        figures = {model: measure(held, model) for model in held.expected}
        metrics = [
            [metric(key).name, *(figure(key, own.get(key, math.nan)) for own in figures.values())]
            for key in figures[NETWORK]
        ]
        lines = [
            headline(gain(held), self.gains),
            f"Tested '{held.target.name}' on {len(held.y):,} held-out rows of "
            f"{len(held.names):,} businesses, in {held.folds} {kind}. "
            f"Coverage aims at {100 - 100 * held.alpha:g}%.",
            "",
            *_aligned([["", *(MODELS[model] for model in figures)], *metrics]),
            "",
            *(self._against(rival) for rival in (ALONE, POOLED)),
            "",
            f"Is joining worth it for me? Businesses by answer: {counts}.",
            *self._businesses(),
            *(f"Note: {note}" for note in self.notes),
        ]
        return "\n".join(map(printable, lines))

    def _records(self, which: Which) -> list[dict[str, object]]:
        records = []
        for model in self.held.expected:
            record: dict[str, object] = {"model": model, "rows": len(self.held.y[which])}
            record |= measure(self.held, model, which)
            if model != NETWORK:
                share, low, high, p, answer = gain(self.held, model, which)
                record |= {"gain": share, "gain_low": low, "gain_high": high, "p_value": p}
                record["network_is_better"] = answer.value
            records.append(record)
        return records

    def _against(self, rival: str) -> str:
        own = gain(self.held, rival)
        return (
            f"Gain over '{MODELS[rival]}': {signed(own.share)} ({CONFIDENCE:.0%} range "
            f"{signed(own.low)} to {signed(own.high)}; paired test, {p_value(own.p_value)})."
        )

    def _businesses(self) -> list[str]:
        rows = dict(zip(self.held.names, map(len, self.held.positions), strict=True))
        listed = list(self.gains.items())
        if len(listed) > _MOST_LISTED:
            listed.sort(key=lambda item: (math.isnan(item[1].share), item[1].share))
        lines = [
            [
                name,
                f"{rows[name]:,}",
                signed(own.share),
                f"{signed(own.low)} to {signed(own.high)}",
                own.answer.value,
            ]
            for name, own in listed[:_MOST_LISTED]
        ]
        table = _aligned(
            [["Business", "Rows", "Gain", f"{CONFIDENCE:.0%} range", "Answer"], *lines]
        )
        if len(listed) > _MOST_LISTED:
            table.append(f"These {_MOST_LISTED} gain least. The full table has every business.")
        return [*table, ""]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in rows
    ]
