"""
What monitoring costs, and how often its alerts are right. All data is synthetic.

    python -m benchmarks.monitoring
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measure import cpu_seconds
from smallpool.simulation.job import Job
from smallpool.simulation.transports import memory
from smallpool.synthetic import synthetic_customers
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.local.model import LocalModel
from smallpool_client.monitoring.health import health
from smallpool_client.monitoring.monitor import Monitor
from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import Settings

NETWORKS, BUSINESSES, TRAINING, LATER, STEP = 8, 15, 100, 300, 20


def businesses(seed: int) -> list[tuple[LocalModel, Rows, Rows]]:
    """Each business's model, its training rows, and its later rows."""
    table = synthetic_customers(BUSINESSES, TRAINING + LATER, seed)
    schema = draft_schema(table, "churned", "shop")
    rows = {str(name): to_rows(part, schema) for name, part in table.groupby("shop")}
    first = np.arange(TRAINING + LATER) < TRAINING
    training = {name: own.take(first) for name, own in rows.items()}
    outcome = memory.run(Job(schema, Settings(model="linear"), None, training))
    return [
        (member.adapt(outcome.model), training[name], rows[name].take(~first))
        for name, member in outcome.members.items()
    ]


def blank(rows: Rows) -> Rows:
    return rows.model_copy(update={"y": np.full(len(rows), np.nan)})


def unrelated(rows: Rows) -> Rows:
    return rows.model_copy(update={"y": np.random.default_rng(0).permutation(rows.y)})


def tenure_tripled(rows: Rows) -> Rows:
    values = rows.values.copy()
    values[:, 0] *= 3
    return rows.model_copy(update={"values": values})


def first_alerts(model: LocalModel, training: Rows, later: Rows) -> dict[str, int]:
    """After how many outcomes each alert first rose, looking after every STEP."""
    raised: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as home, Monitor(Path(home)) as monitor:
        monitor.database.run("PRAGMA synchronous = OFF")
        monitor.see_data(training)
        monitor.see_model(1, model, training)
        monitor.record(1, model, blank(later))
        for count in range(STEP, len(later) + 1, STEP):
            monitor.see_data(later.take(np.arange(count)))
            raised = {alert.name: count for alert in health(monitor).alerts} | raised
    return raised


def timed(label: str, job: Callable[[], object], repeats: int = 1) -> None:
    print(f"{label}: {1000 * cpu_seconds(job, repeats):.1f} ms of CPU")


def costs(model: LocalModel, training: Rows) -> None:
    many = to_rows(synthetic_customers(1, 100_000, 99), model.layout)
    many = many.model_copy(update={"keys": many.keys + np.uint64(1)})
    unknown, one = blank(many), blank(many.take(np.arange(1)))
    forecast, single = model.forecast(many), model.forecast(one)
    with tempfile.TemporaryDirectory() as home, Monitor(Path(home)) as monitor:
        monitor.see_data(training)
        for version in (1, 2):
            monitor.see_model(version, model, training)
        timed("log 100,000 rows", lambda: monitor.record(2, model, unknown, forecast))
        timed("health", lambda: health(monitor))
        timed("match 100,000 outcomes", lambda: monitor.see_data(many))
        monitor.close()

        def log_one() -> None:
            with Monitor(Path(home)) as opened:
                opened.record(2, model, one, single)

        timed("open the log and add 1 row", log_one, 200)


def main() -> None:
    cases = [case for seed in range(NETWORKS) for case in businesses(seed)]
    costs(*cases[0][:2])
    for change in (None, unrelated, tenure_tripled):
        raised = [
            first_alerts(model, training, change(later) if change else later)
            for model, training, later in cases
        ]
        name = change.__name__ if change else "no change"
        early = sum(min(alerts.values(), default=LATER) <= 100 for alerts in raised)
        kinds = dict(Counter(kind for alerts in raised for kind in alerts))
        print(f"{name}: {sum(map(bool, raised))} of {len(cases)}, {early} by 100 outcomes; {kinds}")


if __name__ == "__main__":
    main()
