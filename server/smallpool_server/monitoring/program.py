"""The monitoring program: one sum, read as coverage and as a paired comparison of versions."""

import math
from collections.abc import Sequence

from smallpool_server.training.run import Program
from smallpool_shared.inference.shares import covers_too_few
from smallpool_shared.queries.outcomes import OutcomeTotals
from smallpool_shared.wire.records import Record


class Comparison(Record):
    """The mean, over the same `outcomes`, of a version's loss less that of the `older` one."""

    older: int
    outcomes: int
    difference: float
    standard_error: float

    @property
    def is_worse(self) -> bool:
        return self.difference > 2 * self.standard_error > 0


class Finding(Record):
    """
    `covered` of the `outcomes` that members counted while the version was in use. The counts of
    those covered and of those missed each carry noise of standard deviation `noise`.
    """

    model_version: int
    outcomes: int = 0
    covered: int = 0
    noise: float = 0.0
    comparison: Comparison | None = None

    def covers_too_few(self, alpha: float, z: float) -> bool:
        """The noise counts as a smaller sample that would be as uncertain, at the target."""
        scatter = self.outcomes * alpha * (1 - alpha)
        noise = self.noise**2 * (alpha**2 + (1 - alpha) ** 2)
        kept = scatter / (scatter + noise) if noise else 1.0
        return covers_too_few(kept * self.covered, kept * self.outcomes, alpha, z)


def check_outcomes(versions: Sequence[int]) -> Program[list[Finding]]:
    total = yield OutcomeTotals(versions=tuple(versions))
    findings = []
    for version, (outcomes, covered), pairs in zip(
        versions, total["coverage"], total["comparison"], strict=True
    ):
        # A member that was away skipped a version. The predecessor is the one that most had.
        older = int(pairs[:, 0].argmax())
        findings.append(
            Finding(
                model_version=version,
                outcomes=round(outcomes),
                covered=round(covered),
                comparison=_compared(versions[older], *pairs[older]),
            )
        )
    return findings


def _compared(older: int, count: float, total: float, squares: float) -> Comparison | None:
    """mean = sum d / n, and its squared standard error is (sum d^2 - n mean^2) / (n (n - 1))."""
    if count < 2:
        return None
    mean = total / count
    error = math.sqrt(max(squares - count * mean**2, 0) / (count * (count - 1)))
    return Comparison(older=older, outcomes=round(count), difference=mean, standard_error=error)
