"""Monitoring's part of `client status`."""

from pathlib import Path
from typing import Any

from smallpool_client.monitoring.health import Health, health
from smallpool_client.monitoring.logbook import Logbook
from smallpool_client.monitoring.notify import webhook_status
from smallpool_shared.host.database import StorageError


def monitoring_status(folder: Path) -> dict[str, Any]:
    """Health's fields, ready for JSON, with `text` for a person."""
    try:
        with Logbook(folder) as book:
            summary, webhook, problem = health(book), webhook_status(book), None
        text = summary.lines()
    except StorageError as error:
        summary, webhook, problem = Health(), None, str(error)
        text = [f"Problem: Monitoring has stopped. {problem}"]
    if webhook and webhook["problem"]:
        text.append(f"Problem: An alert was not sent to {webhook['host']}: {webhook['problem']}.")
    return {**summary.model_dump(mode="json"), "webhook": webhook, "problem": problem, "text": text}
