"""Status for a person, from the same data that `--json` prints."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

_VERSIONS_SHOWN = 5


def coordinator_lines(state: dict[str, Any]) -> Iterator[str]:
    settings, members = state["settings"], state["members"]
    yield f"Coordinator at {state['address']}: {'serving' if state['serving'] else 'not running'}."
    yield (
        f"Predicts '{state['target']}' from {state['columns']} columns. Model {settings['model']}, "
        f"alpha {settings['alpha']:g}, {'with' if state['prior'] else 'no'} transfer prior."
    )
    if state["budget"]:
        yield state["budget"]["text"]
    else:
        yield "Privacy: the next run adds no noise, so only members who have agreed take part."
    yield from (f"Note: {notice}" for notice in state["notices"])
    active = [member for member in members if member["state"] == "active"]
    yield ""
    yield f"Members: {len(active)}, of which {sum(m['online'] for m in active)} online."
    width = max((len(entry["name"]) for entry in (*members, *state["invites"])), default=0)
    for member in members:
        yield f"  {member['name']:<{width}}  {_member_state(member)}"
    for invite in state["invites"]:
        yield f"  {invite['name']:<{width}}  invited until {_when(invite['expires_at'])}"
    yield ""
    yield "Models:" if state["versions"] else "No model yet. Run `smallpool coordinator train`."
    for position, version in enumerate(state["versions"]):
        is_current = version["number"] == state["model_version"]
        if position < _VERSIONS_SHOWN or is_current:
            yield (
                f"  version {version['number']}  {_when(version['published_at'])}  "
                f"{version['members']:,} businesses, {'about ' if version['guarantee'] else ''}"
                f"{version['rows']:,} rows{'' if version['guarantee'] else ', without noise'}"
                f"{'  (published)' if is_current else ''}"
            )
        if is_current:
            yield f"    {version['privacy']}"
            yield from (f"    Note: {warning}" for warning in version["warnings"])
    yield from state["monitoring"]["text"]
    for run in state["runs"][:1]:
        progress = f"round {run['step'] + 1}: {run['activity']}"
        outcome = {"published": f"published version {run['version']}.", "failed": run["error"]}
        yield ""
        lead = "failed. " if run["state"] == "failed" else ""
        yield f"Last run ({run['cause']}): {lead}{outcome.get(run['state'], progress)}"
        yield from left_out_lines(run["left_out"])


def left_out_lines(reasons: Mapping[str, str]) -> Iterator[str]:
    ordered = sorted(sorted(reasons), key=reasons.__getitem__)
    for reason, names in groupby(ordered, reasons.__getitem__):
        yield f"Left out: {', '.join(names)}, because {reason.rstrip('.')}."


def client_lines(state: dict[str, Any]) -> Iterator[str]:
    connection = {
        "connected": "Connected.",
        "starting": "Connecting.",
        "not running": "Not running: start `smallpool client run` to take part and get new models.",
    }
    yield f"'{state['name']}', in the network at {state['coordinator']}."
    yield connection.get(state["connection"], f"Not connected. {state['connection']}")
    forgotten = f", and {state['forgotten']:,} forgotten" if state["forgotten"] else ""
    yield f"Data: {state['source']}, {state['rows']:,} rows with an outcome{forgotten}."
    if state["model_version"] is None:
        yield "Model: none yet."
    else:
        readiness = "ready" if state["model_ready"] else "received, not yet adapted"
        yield f"Model: version {state['model_version']}, {readiness}."
    if state["model_privacy"]:
        yield f"  {state['model_privacy']}"
    yield from (f"Problem: {problem}" for problem in state["problems"])
    yield from (f"Note: {note}" for note in (*state["notices"], *state["notes"]))
    yield from state["monitoring"]["text"]
    if state["budget"]:
        yield state["budget"]["text"]
    ledger = state["ledger"]
    yield ""
    yield (
        f"What has left: {ledger['answers']:,} masked answers, {_size(ledger['bytes'])} in all. "
        f"Runs: {ledger['runs']:,}. Queries refused: {ledger['refusals']:,}."
    )
    for entry in ledger["purposes"]:
        yield f"  {entry['answers']:>5,}  {_size(entry['bytes']):>9}  {entry['purpose']}"
    if (latest := ledger["latest"]) and latest["refusal"]:
        yield f"The last query was refused, because {latest['refusal']}."
    elif latest:
        yield f"In the last sum ({_when(latest['at'])}): {', '.join(latest['roster'])}."


def ledger_lines(entries: list[dict[str, Any]]) -> Iterator[str]:
    if not entries:
        yield "Nothing has left this computer yet."
    for (run, roster), group in groupby(entries, lambda entry: (entry["run"], entry["roster"])):
        yield f"Run {run}, summed over: {', '.join(roster)}"
        for entry in group:
            refusal = f" (refused: {entry['refusal']})" if entry["refusal"] else ""
            yield (
                f"  {_when(entry['at'])}  round {entry['step'] + 1:<3}  "
                f"{_size(entry['bytes']):>9}  {entry['purpose']}{refusal}"
            )


def _member_state(member: dict[str, Any]) -> str:
    if member["state"] != "active":
        return str(member["state"])
    away = f"last seen {_when(member['seen_at'])}" if member["seen_at"] else "never connected"
    parts = ["online" if member["online"] else f"offline, {away}"]
    if member["model_version"]:
        parts.append(f"has version {member['model_version']}")
    return ", ".join(parts + (["has new rows"] if member["new_rows"] else []))


def _when(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"
