"""Alerts into the log and to the owner's webhook, once each."""

import logging
import ssl
import time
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
    import httpx

    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs the address, which is a secret
    try:
        # Streamed, so that the answer's body is never read.
        with httpx.stream(
            "POST",
            url,
            json=body,
            headers={"User-Agent": "smallpool"},
            timeout=TIMEOUT_SECONDS,
            # A redirect would lose the body, and call a host that the owner never named.
            follow_redirects=False,
            verify=ssl.create_default_context(),  # the authorities that this machine trusts
        ) as answer:
            return None if answer.is_success else f"it answered with status {answer.status_code}"
    except httpx.TimeoutException:
        return f"it gave no answer in {TIMEOUT_SECONDS:g} s"
    # A proxy setting that httpx cannot use is an ImportError or a ValueError.
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        return f"it could not be reached ({_cause(error)})"


def _cause(error: BaseException) -> str:
    """The system's own words, if there are any. A library's may hold the address."""
    cause: BaseException | None = error
    while cause and not getattr(cause, "strerror", None):
        cause = cause.__cause__ or cause.__context__
    return getattr(cause, "strerror", type(error).__name__)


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
