"""`smallpool orders` and `smallpool schema`."""

import pytest
from typer.testing import CliRunner

from smallpool.cli.main import app
from smallpool_client.files.drafting.schema_file import read_schema
from smallpool_client.files.reading.reader import read_table
from smallpool_shared.errors import SmallpoolError
from tests.support.tables import save

TILL = "Kunde;Datum;Betrag\n007;01.01.2024;1.200,50\n008;05.01.2024;3\n007;01.03.2024;9,99\n"
NAMES = "--map customer=Kunde --map date=Datum --map amount=Betrag --horizon 30"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke


def test_from_a_till_export_to_a_schema(run, tmp_path):
    save(tmp_path, TILL, "till.csv")
    assert "2 customers as of 2024-01-31" in run(f"orders till.csv --out customers.csv {NAMES}")
    first = read_table("customers.csv").loc[0, ["customer_id", "monetary", "churned"]]
    assert first.tolist() == ["007", "1200.5", "0"]
    assert "'customer_id'" in run("schema draft customers.csv --target churned --out schema.toml")
    assert read_schema("schema.toml").purpose == "churn"


def test_a_draft_names_no_rare_category(run, tmp_path):
    save(tmp_path, "job,y\n" + "baker,0\n" * 3 + "mayor,1\n" * 2)
    run("schema draft customers.csv --target y --out schema.toml")
    assert read_schema("schema.toml").columns[0].categories == ("baker",)


def test_an_edited_schema_is_kept(run, tmp_path):
    save(tmp_path, "my edits", "schema.toml")
    run("schema template churn --out schema.toml")
    assert read_schema("schema.toml") == read_schema("churn")
    assert (tmp_path / "schema.toml.1.bak").read_text() == "my edits"


@pytest.mark.parametrize("command", ["orders", "schema draft --target Betrag"])
def test_the_input_is_never_overwritten(run, tmp_path, command):
    path = save(tmp_path, TILL, "till.csv")
    with pytest.raises(SmallpoolError, match="is the input file"):
        run(f"{command} till.csv --out ./till.csv")
    assert path.read_text() == TILL
