"""A business's state, as plain data. It is for the owner, and never leaves."""

from typing import Any

from smallpool_client.business.business import Business
from smallpool_client.business.promise import model_privacy, notices
from smallpool_client.local.model import LocalModel
from smallpool_client.monitoring.status import monitoring_status
from smallpool_shared.host.folders import is_running
from smallpool_shared.host.service import timestamp
from smallpool_shared.trust.certificates import check_certificate


def business_status(business: Business) -> dict[str, Any]:
    """Ready for JSON. It takes no lock, so it does not wait for a busy worker."""
    home, data, budget = business.home, business.data(), business.budget()
    facts, running, identity = home.facts, is_running(home.folder), home.identity()
    connection = (facts.connection or "starting") if running else "not running"
    local = facts.local
    published = business.published()
    guarantee = published.settings.guarantee if published else None
    expires = check_certificate(identity.certificate, identity.authority).expires
    return {
        "name": home.name,
        "coordinator": str(home.address),
        "running": running,
        "connected": connection == "connected",
        "connection": connection,
        "certificate_expires_at": timestamp(expires.timestamp()),
        "source": business.source().describe(),
        "rows": len(data.rows) if data else 0,
        "forgotten": len(business.forgotten()),
        "model_version": facts.model_version,
        "model_ready": bool(local) and facts.ready_for == facts.model_digest,
        "model_guarantee": guarantee and guarantee.model_dump(),
        "model_privacy": published and model_privacy(home, guarantee),
        "notices": notices(home, business.settings(), business.limits()),
        "notes": list(LocalModel.from_bytes(local).notes) if local else [],
        "problems": home.problems(),
        "limits": business.limits().model_dump(),
        "budget": budget and budget.for_json(),
        "monitoring": monitoring_status(home.folder),
        "ledger": home.ledger.summary(),
    }
