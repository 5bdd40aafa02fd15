"""
Files that earlier code wrote still open, and damaged ones are refused. The fixtures come from
synthetic data. Never write one again: a new format gets a file of its own beside the old.
"""

from contextlib import suppress
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smallpool import SmallMLModel
from smallpool.checksum import with_checksum, without_checksum
from smallpool.priors.describe import describe
from smallpool.priors.loading import load_prior
from smallpool_client.files.drafting.schema_file import read_schema
from smallpool_client.monitoring.database import FILE_NAME
from smallpool_client.monitoring.health import health
from smallpool_client.monitoring.logbook import Logbook
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.days import to_date
from smallpool_shared.wire import record_pb2
from tests.support.fixtures import FIXTURES, restore_database
from tests.support.fuzz import mutated, mutations
from tests.support.public import network

SAVED = [("network_1.model", SmallMLModel.load), ("base_1.prior", load_prior)]
SHOPS = network(3, 25)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


def test_a_saved_model_repeats_its_predictions():
    model = SmallMLModel.load(FIXTURES / "network_1.model")
    predictor = model.businesses["shop 0"].predictor
    assert predictor.trees and predictor.own_pattern and predictor.encoder.base
    recorded = pd.read_csv(FIXTURES / "network_1_predictions.csv", dtype={"conformal_set": str})
    results = ["probability", "credible_low", "credible_high", "conformal_set"]
    predictions = model.predict(recorded.drop(columns=results))
    pd.testing.assert_frame_equal(
        predictions[results], recorded[results], rtol=1e-9, check_dtype=False
    )


def test_a_saved_prior_keeps_its_effects_and_base_model():
    prior = load_prior(FIXTURES / "base_1.prior")
    assert {column.name: column.mean for column in prior.columns}["tenure"] == (-0.544188,)
    scores = prior.base.score(np.linspace(-1, 2, 18).reshape(3, 6).round())
    np.testing.assert_allclose(scores, [-0.0982574093, -0.0514782270, -0.0915182995])


def test_a_saved_schema_keeps_its_columns():
    schema = read_schema(FIXTURES / "schema_1.toml")
    columns = {column.name: column for column in schema.columns}
    assert (schema.target.task, schema.identifiers) == ("binary", ("customer_id",))
    assert {column.type for column in schema.columns} == {"number", "category", "boolean", "date"}
    assert columns["plan"].categories == ("basic", "gold", "trial")
    assert to_date(columns["joined"].low).isoformat() == "2023-01-01"


def test_a_saved_monitoring_database_keeps_its_outcomes(tmp_path):
    restore_database("monitoring_1.sql", tmp_path / FILE_NAME)
    with Logbook(tmp_path) as book:
        found = health(book)
    assert (found.outcomes, found.waiting) == (30, 5)
    assert (found.recent.coverage.value, found.recent.auc.value) == pytest.approx((28 / 30, 0.7))


@pytest.mark.parametrize(("name", "load"), SAVED)
def test_a_newer_format_asks_for_an_upgrade(folder, name, load):
    record = record_pb2.Record.FromString(without_checksum((FIXTURES / name).read_bytes(), name))
    record.version = 99
    (folder / name).write_bytes(with_checksum(record.SerializeToString()))
    with pytest.raises(SmallpoolError, match=r"has format 99.*Upgrade"):
        load(folder / name)


@pytest.mark.parametrize(("name", "load"), SAVED)
@settings(derandomize=True, deadline=None, max_examples=50)
@given(content=st.binary(max_size=200))
def test_any_bytes_are_refused(folder, name, load, content):
    for data in (content, with_checksum(content)):
        (folder / name).write_bytes(data)
        with pytest.raises(SmallpoolError):
            load(folder / name)


@pytest.mark.parametrize(("name", "load"), SAVED)
@settings(derandomize=True, deadline=None, max_examples=50)
@given(edits=mutations, cut=st.integers(1, 2**20))
def test_any_damage_is_refused(folder, name, load, edits, cut):
    whole = (FIXTURES / name).read_bytes()
    for data in {mutated(whole, edits), whole[:-cut]} - {whole}:
        (folder / name).write_bytes(data)
        with pytest.raises(SmallpoolError, match="damaged"):
            load(folder / name)


def refused_or_used(path):
    with suppress(SmallpoolError):
        prior = load_prior(path)
        assert describe(prior)
        model = SmallMLModel(model="linear", prior=prior, epsilon=None).fit(SHOPS, "y", "shop")
        assert model.predict(SHOPS)["probability"].between(0, 1).all()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(edits=mutations)
def test_a_strangers_prior_is_refused_or_gives_probabilities(folder, edits):
    data = without_checksum((FIXTURES / "base_1.prior").read_bytes(), "prior")
    (folder / "edited.prior").write_bytes(with_checksum(mutated(data, edits)))
    refused_or_used(folder / "edited.prior")


@settings(derandomize=True, deadline=None, max_examples=30)
@given(edits=mutations)
def test_an_edited_text_prior_is_refused_or_gives_probabilities(folder, edits):
    text = (files("smallpool.priors") / "builtin" / "churn.toml").read_bytes()
    (folder / "edited.toml").write_bytes(mutated(text, edits))
    refused_or_used(folder / "edited.toml")
