"""Alerts into the log and to the owner's webhook, once each."""

import json
import logging
import time
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from smallpool_client.monitoring.alerts import Alert
from smallpool_client.monitoring.health import DAY, health
from smallpool_client.monitoring.logbook import Logbook
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.service import log, timestamp

TIMEOUT_SECONDS = 10.0
_RETRY_SECONDS = 900
_QUIET_DAYS = 7  # an alert that returns sooner is the same one, wavering at its threshold


def set_webhook(book: Logbook, url: str | None) -> None:
    if url is not None and not _is_web_address(url):
        raise SmallpoolError(
            "A webhook is an http:// or https:// address, with no spaces, user name or password."
        )
    book.facts.set(webhook=url, webhook_problem=None, retry_at=None, changed=1)


def webhook_status(book: Logbook) -> dict[str, str | None] | None:
    """Only the host is shown, as the rest of the address is usually a secret."""
    url = book.facts.get("webhook")
    return url and {"host": urlsplit(url).hostname, "problem": book.facts.get("webhook_problem")}


def try_webhook(book: Logbook, business: str) -> None:
    if (url := book.facts.get("webhook")) is None:
        raise SmallpoolError("There is no webhook to try. Set one with --webhook URL.")
    if problem := post(url, business, "test", "This is a trial, not an alert.", time.time()):
        raise SmallpoolError(f"The webhook failed: {problem}. Check its address.")


def announce(book: Logbook, business: str) -> None:
    now = time.time()
    with book.database.transaction():
        alerts = {alert.name: alert for alert in health(book).alerts}
        _raise_and_end(book, alerts, now)
        book.facts.set(changed=None)
    url = book.facts.get("webhook")
    if url is None or now < book.facts.get("retry_at", 0):
        return
    unsent = "SELECT name, raised_at FROM alerts WHERE ended_at IS NULL AND NOT is_sent"
    for name, raised_at in book.database.run(unsent):
        if problem := post(url, business, name, alerts[name].summary, raised_at):
            log("webhook failed", logging.WARNING, alert=name, reason=problem)
            book.facts.set(webhook_problem=problem, retry_at=now + _RETRY_SECONDS)
            return
        book.database.run("UPDATE alerts SET is_sent = 1 WHERE name = ?", name)
    book.facts.set(webhook_problem=None, retry_at=None)


def post(url: str, business: str, name: str, summary: str, raised_at: float) -> str | None:
    """What went wrong, if anything. `text` is the field that chat services show."""
    body = {
        "text": f"smallpool at {business}: {summary} See `smallpool client status`.",
        "business": business,
        "alert": name,
        "raised_at": timestamp(raised_at),
    }
    headers = {"Content-Type": "application/json", "User-Agent": "smallpool"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except HTTPError as error:
        error.close()
        return f"it answered with status {error.code}"
    except (OSError, HTTPException, UnicodeError) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, TimeoutError):
            return f"it gave no answer in {TIMEOUT_SECONDS:g} s"
        return f"it could not be reached ({getattr(cause, 'strerror', '') or type(cause).__name__})"
    return None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would lose the body, and call a host that the owner never named."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _raise_and_end(book: Logbook, alerts: dict[str, Alert], now: float) -> None:
    database = book.database
    database.run("DELETE FROM alerts WHERE ended_at < ?", now - _QUIET_DAYS * DAY)
    active = {name for (name,) in database.run("SELECT name FROM alerts WHERE ended_at IS NULL")}
    for name in sorted(alerts.keys() - active):
        database.run(
            "INSERT INTO alerts (name, raised_at) VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET ended_at = NULL",
            *(name, now),
        )
        log("alert", logging.WARNING, alert=name, summary=alerts[name].summary)
    for name in sorted(active - alerts.keys()):
        database.run("UPDATE alerts SET ended_at = ? WHERE name = ?", now, name)
        log("alert ended", alert=name)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0 and parts.username is None
    except ValueError:
        return False
    is_plain = url.isascii() and url.isprintable() and " " not in url
    return is_plain and has_host and parts.scheme in ("http", "https")
