"""Trained models, and businesses whose predictions and outcomes a monitor sees."""

from functools import cache

import numpy as np

from smallpool_client.answering.member import Member
from smallpool_client.monitoring.monitor import Monitor
from tests.support.members import NO_NOISE, joined, network, recorded, rows_for, schema_for


@cache
def trained(task="binary", rows=150, seed=0, slope=1.0):
    """A business's model and its training rows. A negative slope learns the pattern backwards."""
    schema = schema_for(task)
    own = rows_for(schema, rows, [seed, 99], slope)
    members = {**network(schema, 2, rows, seed), "own": Member(schema, own, NO_NOISE)}
    pooled, _ = recorded(members, model="linear")
    return members["own"].adapt(pooled), own


def blank(rows):
    return rows.model_copy(update={"y": np.full(len(rows), np.nan)})


class Business:
    def __init__(self, folder, task="binary", **training):
        folder.mkdir(exist_ok=True)
        self.model, self.data = trained(task, **training)
        self.schema, self.version = self.model.layout, 1
        self.monitor = Monitor(folder)
        self.monitor.database.run("PRAGMA synchronous = OFF")
        self.monitor.see_data(self.data)
        self.use(1, self.model)

    def use(self, version, model):
        self.version, self.model = version, model
        self.monitor.see_model(version, model, self.data)

    def customers(self, count, seed=1, slope=1.0):
        return rows_for(self.schema, count, seed, slope)

    def predict(self, rows):
        self.monitor.record(self.version, self.model, blank(rows))

    def learn(self, rows):
        self.data = joined(self.data, rows)
        self.monitor.see_data(self.data)

    def predict_then_learn(self, rows):
        self.predict(rows)
        self.learn(rows)
        return rows

    def matched(self):
        return len(self.monitor.outcomes.read())
