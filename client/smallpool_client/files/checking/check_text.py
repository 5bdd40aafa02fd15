"""A check as plain text, for a terminal."""

import shlex

from smallpool_client.files.checking.check import Check
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_shared.wording import printable


def render_check(check: Check) -> str:
    size = (
        f"{check.customers:,} customers"
        if check.customers
        else f"{check.rows:,} rows, {check.labelled:,} to learn from and "
        f"{check.rows - check.labelled:,} with no outcome yet"
    )
    lines = [f"{check.source}: {size}.", *check.notes]
    names = [
        f"{c.own_name}" if c.own_name == c.name else f"{c.own_name} (as {c.name})"
        for c in check.columns
    ]
    width = min(max(map(len, names), default=0), 40)
    understood = [
        f"{name:<{width}}  {column.role:<10}  {column.summary}"
        for name, column in zip(names, check.columns, strict=True)
    ]
    questions = [
        f"Is {quote(own)} the network's {quote(name)}? Add --map {shlex.quote(f'{name}={own}')}"
        for name, own in check.suggestions.items()
    ]
    sections = {
        "Understood": understood,
        "Not used": [quote_all(check.unused, 30)] if check.unused else [],
        "To confirm": questions,
        "To fix": [f"- {f.message}" for f in check.findings if f.blocking],
        "Worth a look": [f"- {f.message}" for f in check.findings if not f.blocking],
    }
    for title, entries in sections.items():
        if entries:
            lines += ["", f"{title}:", *(f"  {entry}" for entry in entries)]
    if not check.findings:
        lines += ["", "Nothing looks wrong."]
    return "\n".join(map(printable, lines))
