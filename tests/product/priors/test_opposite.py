"""A target such as 'retained' states that it is the opposite of churn."""

import pandas as pd
import pytest

from smallpool.priors.loading import load_prior, save_prior
from smallpool_client.files.checking.summaries import decisions
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_client.files.drafting.schema_file import read_schema, write_schema
from smallpool_shared.model.prior import Prior
from smallpool_shared.schema.schema import Schema, Target
from smallpool_shared.wire.records import parse_record

UNSTATED = Target(name="retained", task="binary", labels=("0", "1"))


def test_a_draft_states_and_reports_it(tmp_path):
    schema = draft_schema(pd.DataFrame({"retained": [0, 1, 1], "age": [3, 4, 5]}), "retained")
    write_schema(schema, tmp_path / "schema.toml")
    assert read_schema(tmp_path / "schema.toml").target.opposite_of == ("churn",)
    assert "turned round" in " ".join(decisions(schema))


@pytest.mark.parametrize(("version", "expected"), [(1, ("churn",)), (2, ())])
@pytest.mark.parametrize("kind", [Schema, Prior])
def test_only_format_1_reads_it_from_the_name(tmp_path, kind, version, expected):
    read, write = (read_schema, write_schema) if kind is Schema else (load_prior, save_prior)
    record, path = read("churn").model_copy(update={"target": UNSTATED}), tmp_path / "a.toml"
    write(record, path)
    path.write_text(path.read_text().replace("format = 2", f"format = {version}"))
    assert read(path).target.opposite_of == expected
    message = parse_record(record.to_bytes(), kind.kind)
    message.version = version
    del message.body.fields["target"].fields.fields["opposite_of"]
    assert kind.from_message(message).target.opposite_of == expected


def test_a_customer_who_left_is_read_as_not_retained():
    target = UNSTATED.model_copy(update={"opposite_of": ("churn",)})
    table = pd.DataFrame({"retained": ["left", "stayed", "no", "yes"], "tenure": [1, 2, 3, 4]})
    schema = read_schema("churn").model_copy(update={"target": target})
    assert to_rows(table, schema).y.tolist() == [0, 1, 0, 1]
