"""All that the coordinator knows about its network, as plain data."""

from dataclasses import asdict
from typing import Any

from smallpool_server.operator.findings import outcome_status
from smallpool_server.operator.network import Network
from smallpool_server.operator.privacy import budget_status, upgrade_notices, version_privacy
from smallpool_server.store.members import MemberRow
from smallpool_server.store.versions import VersionRow
from smallpool_shared.host.service import timestamp

_RUNS_SHOWN = 10


def network_status(network: Network) -> dict[str, Any]:
    """Ready for JSON. Times are ISO 8601, in UTC."""
    config, serving = network.config(), network.is_serving()
    invites = network.members.open_invites()
    return {
        "address": config.address,
        "serving": serving,
        "target": config.layout.target.name,
        "columns": len(config.layout.columns),
        "settings": config.settings.model_dump(),
        "budget": budget_status(network),
        "notices": upgrade_notices(network),
        "policy": config.policy.model_dump(),
        "prior": network.facts.get("prior") is not None,
        "model_version": network.versions.current,
        "members": [_member(member, serving) for member in network.members.all()],
        "invites": [{"name": name, "expires_at": timestamp(at)} for name, at in invites.items()],
        "versions": [_version(network, version) for version in network.versions.all()],
        "monitoring": outcome_status(network),
        "runs": [_dated(asdict(run)) for run in network.runs.latest(_RUNS_SHOWN)],
    }


def _version(network: Network, version: VersionRow) -> dict[str, Any]:
    guarantee = version.guarantee
    return _dated(asdict(version)) | {
        "guarantee": guarantee and guarantee.model_dump(),
        "privacy": version_privacy(network, guarantee),
    }


def _member(member: MemberRow, serving: bool) -> dict[str, Any]:
    # A coordinator that was killed leaves its last view behind.
    online = serving and bool(member.online)
    return _dated(
        {
            "name": member.name,
            "state": member.state,
            "online": online,
            "joined_at": member.joined_at,
            "seen_at": member.seen_at,
            "model_version": member.model_version,
            "ready": bool(member.ready),
            "new_rows": online and bool(member.new_rows),
        }
    )


def _dated(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: timestamp(value) if name.endswith("_at") and value is not None else value
        for name, value in fields.items()
    }
