"""What checks have found so far, and what follows from it."""

from typing import Any, ClassVar, Self

from smallpool_server.monitoring.program import Finding
from smallpool_server.operator.network import Network
from smallpool_server.store.versions import KEPT
from smallpool_shared.host.service import timestamp
from smallpool_shared.wire.records import Record

_Z = 2.0


class Findings(Record):
    """Newest version first. `problem` is why the last check found nothing, if it failed."""

    kind: ClassVar[str] = "findings"

    checked_at: float = 0.0
    problem: str | None = None
    by_version: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, network: Network) -> Self:
        stored = network.facts.get("findings")
        return cls() if stored is None else cls.from_bytes(stored)

    def about(self, version: int | None) -> Finding | None:
        return next((found for found in self.by_version if found.model_version == version), None)

    def merged(self, new: list[Finding]) -> tuple[Finding, ...]:
        """Totals only grow, so a smaller one means that members were away: keep the fuller."""
        merged = {found.model_version: found for found in self.by_version}
        for found in new:
            old = merged.get(found.model_version, found)
            compared = filter(None, (found.comparison, old.comparison))
            comparison = max(compared, key=lambda pair: pair.outcomes, default=None)
            is_fuller = found.outcomes >= old.outcomes - 2 * _Z * old.noise
            fuller = found if is_fuller else old
            merged[found.model_version] = fuller.model_copy(update={"comparison": comparison})
        return tuple(merged[version] for version in sorted(merged, reverse=True)[:KEPT])


def coverage_is_low(network: Network) -> bool:
    """
    Whether to retrain. A new version starts with no outcomes, so the same ones never ask twice,
    and an operator's rollback is not undone.
    """
    current = network.versions.current
    return current == network.versions.all()[0].number and _is_low(network, Findings.of(network))


def warnings(network: Network) -> list[str]:
    """About the published version."""
    findings, messages = Findings.of(network), []
    found = findings.about(network.versions.current)
    if found and _is_low(network, findings):
        messages.append(
            f"The margins of error held only {_share(found.covered, found.outcomes, found.noise)} "
            "later outcomes, so the network needs retraining."
        )
    if found and (pair := found.comparison) and pair.is_worse:
        messages.append(
            f"Version {found.model_version} did worse than version {pair.older} on "
            f"{pair.outcomes:,} later outcomes, by {pair.difference / pair.standard_error:.1f} "
            f"standard errors. To go back, run `smallpool coordinator rollback {pair.older}`."
        )
    return messages


def outcome_status(network: Network) -> dict[str, Any]:
    """Ready for JSON, with `text` for a person."""
    findings = Findings.of(network)
    status = {
        "checked_at": timestamp(findings.checked_at) if findings.checked_at else None,
        "problem": findings.problem,
        "warnings": warnings(network),
        "versions": [
            {
                "number": found.model_version,
                "outcomes": found.outcomes,
                "noise": found.noise,
                "coverage": found.covered / found.outcomes if found.outcomes else None,
                "comparison": pair and {**pair.model_dump(), "is_worse": pair.is_worse},
            }
            for found in findings.by_version
            if (pair := found.comparison) or found.outcomes
        ],
    }
    return {**status, "text": _lines(status)}


def _lines(status: dict[str, Any]) -> list[str]:
    lines = []
    for found in status["versions"][:3]:
        said = []
        if found["outcomes"]:
            covered = found["coverage"] * found["outcomes"]
            said.append(f"coverage {_share(covered, found['outcomes'], found['noise'])}")
        if pair := found["comparison"]:
            verdict = "worse" if pair["is_worse"] else "not clearly worse"
            said.append(f"{verdict} than version {pair['older']} on {pair['outcomes']:,}")
        lines.append(f"Later outcomes under version {found['number']}: {'; '.join(said)}.")
    if status["problem"]:
        lines.append(f"The last check of later outcomes failed. {status['problem']}")
    return lines + [f"WARNING: {warning}" for warning in status["warnings"]]


def _share(covered: float, outcomes: int, noise: float) -> str:
    if noise:
        return f"about {covered / outcomes:.0%} of about {outcomes:,}"
    return f"{covered / outcomes:.1%} of {outcomes:,}"


def _is_low(network: Network, findings: Findings) -> bool:
    found, alpha = findings.about(network.versions.current), network.config().settings.alpha
    return found is not None and found.covers_too_few(alpha, _Z)
