import pytest

from smallpool_client.files.drafting.schema_file import (
    TEMPLATES,
    read_schema,
    schema_text,
    write_schema,
)
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import Column
from tests.support.tables import SCHEMA, save


def test_a_schema_survives_its_file(tmp_path):
    odd = Column(name='a "b"\n[c]', type="number", low=-1e-9, high=1e22, unit="€")
    schema = SCHEMA.model_copy(update={"columns": (*SCHEMA.columns, odd)})
    write_schema(schema, tmp_path / "schema.toml")
    assert read_schema(tmp_path / "schema.toml") == schema
    assert "low = 2019-04-14\n" in schema_text(schema)


@pytest.mark.parametrize("name", TEMPLATES)
def test_templates_are_read_by_name(name):
    assert read_schema(name).purpose == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "format is 3"),
        ("format = 2", "format 2", "not valid TOML.*line 20"),
        pytest.param("format = 2", "format = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("format = 2", "format = " + "9" * 5000, "not valid TOML", id="long"),
        ("\n[target]", "\n[goal]", r"no \[target\]"),
        ("high = 5000", "", "'spend' needs low and high"),
        ("high = 5000", "high = -500", "low must be below high"),
        ("low = 2019-04-14", "low = 2019", "'joined' needs.*2020-01-01"),
        ("aliases =", "alias =", "'alias' is not one of"),
        ('"boolean"', '"bool"', "'member'.*'boolean'"),
        ('name = "member"', 'name = "plan"', "'plan' appears twice"),
    ],
)
def test_a_slip_in_editing_is_named(tmp_path, old, new, message):
    with pytest.raises(SmallpoolError, match=message):
        read_schema(save(tmp_path, schema_text(SCHEMA).replace(old, new), "schema.toml"))


@pytest.mark.parametrize(("version", "by_name"), [(1, True), (2, False)])
def test_only_format_1_reads_a_meaning_from_a_name(tmp_path, version, by_name):
    path = tmp_path / "schema.toml"
    path.write_text(
        f'format = {version}\nidentifiers = ["index"]\n'
        '[target]\nname = "y"\ntask = "regression"\nlow = 0\nhigh = 9\n'
        '[[columns]]\nname = "week"\ntype = "number"\nlow = 0\nhigh = 99\n'
    )
    schema = read_schema(path)
    assert schema.columns[0].counts_time == by_name
    assert schema.row_numbers == ("index",) * by_name
    write_schema(schema, path)
    assert read_schema(path) == schema
