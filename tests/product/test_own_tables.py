"""A user's own names, words and mistakes, in a simulation."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from smallpool import SmallMLModel, SmallpoolError, TableWarning
from smallpool.cli.main import app
from smallpool.results import prepare_folder
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.schema_file import read_schema
from tests.support.generated import generated
from tests.support.skewed import skewed

_GENERATED = generated("binary", 4, 40, 1)[0]
LEFT = _GENERATED["y"]
_FIRST = _GENERATED.drop(columns=["y", "shop"]).iloc[:, 0]
INPUTS = pd.DataFrame({"shop": _GENERATED["shop"], "tenure": _FIRST.rank().floordiv(3)})
TABLE = INPUTS.assign(churned=LEFT)


def fit(table, target="churned", **options):
    return SmallMLModel(model="linear", **{"epsilon": None} | options).fit(table, target, "shop")


@pytest.mark.parametrize("name", ["retained", "Is Active", "not_churned"])
def test_an_outcome_that_means_the_opposite_of_the_schemas_is_refused(name):
    table = INPUTS.assign(**{name: 1 - LEFT})
    with pytest.raises(SmallpoolError, match="opposite of the schema's 'churned'"):
        fit(table, name, schema="churn")
    with pytest.raises(SmallpoolError, match="opposite of the schema's 'churned'"):
        to_rows(table, read_schema("churn"), {"churned": name})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Churn", ("No", "Yes")),
        ("Churned (yes/no)", ("no", "yes")),
        ("active", ("Active", "Cancelled")),
        (7, (False, True)),
    ],
)
def test_a_template_keeps_the_users_labels(name, words):
    expected = fit(TABLE, schema="churn").predict(INPUTS)
    table = INPUTS.copy()
    table[name] = LEFT.map(dict(enumerate(words)))
    predictions = fit(table, name, schema="churn").predict(table)
    assert list(predictions["prediction"]) == [words[k] for k in expected["prediction"]]
    assert set("|".join(predictions["conformal_set"]).split("|")) == set(map(str, words))
    pd.testing.assert_series_equal(predictions["probability"], expected["probability"])
    assert predictions["action"].equals(expected["action"])


@pytest.mark.parametrize("name", ["frequency", "customer_id"])
def test_a_schemas_input_cannot_be_the_target(name):
    with pytest.raises(SmallpoolError, match="cannot be the target"):
        fit(INPUTS.assign(**{name: LEFT}), name, schema="churn")


def test_notes_name_the_columns_that_found_no_match():
    notes = " ".join(fit(TABLE.assign(Umsatz=5), schema="churn").notes)
    assert "Nothing matches the schema's 'recency'" in notes
    assert "not in the schema: 'Umsatz'." in notes


def test_notes_name_a_leak_and_an_outcome_read_as_blank():
    clean = fit(TABLE).notes
    assert not any("'" in note.replace("'s", "") for note in clean)
    assert "'refund' gives away the outcome" in fit(TABLE.assign(refund=LEFT * 9.5)).notes[0]
    regions = LEFT.map({0: "EU", 1: "APAC"}).mask(LEFT.index % 8 == 0, "NA")
    assert "'region' is 'NA' in 20 of" in fit(INPUTS.assign(region=regions), "region").notes[0]


@pytest.mark.parametrize("command", [["simulate"], ["evaluate", "--folds", "3"]])
def test_commands_say_which_rows_the_reader_left_out(command, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text(TABLE.to_csv(index=False) + f"Total,{TABLE['tenure'].sum()},{LEFT.sum()}\n")
    options = ["--target", "churned", "--business", "shop", "--model", "linear"]
    done = CliRunner().invoke(app, [*command, str(data), *options, "--out", str(tmp_path)])
    assert any("Note: data.csv:" in line and "162" in line for line in done.output.splitlines())


def test_an_output_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(SmallpoolError, match="is a folder"):
        prepare_folder(tmp_path, inputs=[])


def test_arguments_of_the_wrong_type_get_a_message():
    with pytest.raises(SmallpoolError, match="Expected a pandas DataFrame"):
        fit(TABLE).adapt([1])
    with pytest.raises(SmallpoolError, match="Cannot read the schema"):
        fit(TABLE, schema=3)


def test_random_folds_over_a_numbered_week_are_pointed_out():
    table = generated("regression", 3, 60, 1)[0]
    table["Week No"] = table.groupby("shop").cumcount()

    def notes(**options):
        model = SmallMLModel(model="linear", epsilon=None)
        return " ".join(model.evaluate(table, "y", "shop", folds=2, **options).notes)

    assert "If 'Week No' orders the rows in time" in notes()
    assert "Week No" not in notes(time="Week No") + notes(shuffle=True)


@pytest.mark.parametrize(("name", "shown"), [("7", "Business 7"), ("a\x1b[2Jb", "a [2Jb")])
def test_a_note_names_a_business_in_plain_text(name, shown, tmp_path):
    data = tmp_path / "data.csv"
    TABLE.assign(shop=TABLE["shop"].mask(TABLE.index < 3, name)).to_csv(data, index=False)
    options = ["--target", "churned", "--business", "shop", "--model", "linear"]
    words = ["simulate", str(data), *options, "--no-epsilon", "--out", str(tmp_path)]
    assert f"Note: {shown}: Used the network's" in CliRunner().invoke(app, words, color=True).output


@pytest.mark.parametrize(("task", "placeholder"), [("count", 9999), ("regression", -9999)])
def test_a_placeholder_among_the_outcomes_is_warned_about(task, placeholder):
    table = skewed("count", 4, 60)[0]
    assert not [note for note in fit(table, "y", task=task).notes if "median" in note]
    table.loc[table.index[[3, 70]], "y"] = placeholder
    with pytest.warns(TableWarning, match="One value of 'y' is over 20 times as far"):
        fit(table, "y", task=task)
