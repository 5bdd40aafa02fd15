"""The schema as a TOML file for a person to edit, and the templates that ship with smallpool."""

import datetime as dt
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import ValidationError

from smallpool_client.files.atomic import replacing
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import FAMILIES, family_type
from smallpool_shared.schema.days import to_date, to_day
from smallpool_shared.schema.schema import Column, Schema, Target
from smallpool_shared.wire.records import first_problem

TEMPLATES = ("churn", "default", "fraud", "demand")

_Part = TypeVar("_Part", Column, Target, Schema)
_HEADER = f"""\
# A smallpool schema: what every business in the network agrees to. All members see this file.
#
# purpose      churn, default, fraud, demand or other. It words the advice.
# identifiers  Columns that are copied to predictions and never learned from.
# row_numbers  The identifiers that only number the rows, and so name no customer.
# horizon      For members with an order log: the days without an order that mean churned (90).
# [target]     The outcome. A binary target's labels are [no event, event].
#   task        {", ".join(FAMILIES)}
#   exposure    For a count or an amount: the column it is proportional to, such as days open.
#   opposite_of ["churn"] if a yes means no churn, as under "retained". It turns a prior round.
# [[columns]]  One for each input. Delete any that is only known after the outcome.
#   type        number, category, boolean or date
#   low, high   The plausible range of a number or a date, for every member
#   categories  Every category that the network should tell apart
#   aliases     Other names for the column, such as ["months", "months active"]
#   unit        Shown in reasons, such as "months". With "%", a cell of 15% is 15, not 0.15.
#   counts_time true for a number that keeps rising, such as a week's. Margins then widen past it.
#   ages        true for a number that moves with the length of an order log. That is not drift.

"""


def read_schema(source: Path | str) -> Schema:
    """From a file or, if there is no such file, from the template of that name."""
    is_template = str(source) in TEMPLATES and not Path(source).is_file()
    try:
        text = template_text(str(source)) if is_template else Path(source).read_text("utf-8-sig")
        return _parse(tomllib.loads(text))
    except OSError as error:
        raise SmallpoolError(
            f"Cannot read the schema {source}: {error.strerror}. Give a file from `smallpool "
            f"schema draft`, or one of the templates: {', '.join(TEMPLATES)}."
        ) from None
    except UnicodeDecodeError:
        raise SmallpoolError(f"The schema {source} is not UTF-8 text. Save it as UTF-8.") from None
    except SmallpoolError as error:
        raise SmallpoolError(f"In the schema {source}, {error}.") from None
    except (ValueError, RecursionError) as error:  # tomllib raises more than its own error
        raise SmallpoolError(f"The schema {source} is not valid TOML: {error}.") from None


def write_schema(schema: Schema, path: Path | str) -> None:
    with replacing(path) as stream:
        stream.write(schema_text(schema).encode())


def schema_text(schema: Schema) -> str:
    top = {"format": Schema.format(), "purpose": schema.purpose, "identifiers": schema.identifiers}
    top |= schema.model_dump(include={"row_numbers", "horizon"}, exclude_defaults=True)
    sections = [_HEADER + tomli_w.dumps(top), "[target]\n" + _section(schema.target)]
    sections += ["[[columns]]\n" + _section(column) for column in schema.columns]
    return "\n".join(sections)


def template_text(name: str) -> str:
    name = "default" if name in ("loan", "loans", "loan-default") else name
    if name not in TEMPLATES:
        raise SmallpoolError(f"There is no template '{name}'. Choose from {', '.join(TEMPLATES)}.")
    template = files("smallpool_client.files.drafting") / "templates" / f"{name}.toml"
    return _HEADER + template.read_text("utf-8")


def _section(part: Column | Target) -> str:
    fields = part.model_dump(exclude_defaults=True)
    is_date = isinstance(part, Column) and part.type == "date"
    fields = {key: value for key, value in fields.items() if key not in ("low", "high")}
    for key, bound in (("low", part.low), ("high", part.high)):
        if is_date:
            fields[key] = to_date(bound)
        elif part.has_range:
            fields[key] = int(bound) if bound.is_integer() and abs(bound) < 1e15 else bound
    return tomli_w.dumps(fields)


def _parse(document: dict[str, Any]) -> Schema:
    version = document.pop("format", Schema.format())
    if type(version) is not int or not 1 <= version <= Schema.format():
        raise SmallpoolError(
            f"the format is {version}, but this smallpool reads format {Schema.format()}. "
            "Upgrade smallpool"
        )
    target, columns = document.get("target"), document.get("columns", [])
    if not isinstance(target, dict):
        raise SmallpoolError("there is no [target] section. Add one, with a name and a task")
    if not isinstance(columns, list) or not all(isinstance(column, dict) for column in columns):
        raise SmallpoolError("each column needs its own [[columns]] section")
    for upgrade in Schema.upgrades[version - 1 :]:
        document = upgrade(document | {"columns": columns})
        target, columns = document["target"], document["columns"]
    document["target"] = _parse_part(Target, target, "the target")
    document["columns"] = [
        _parse_part(Column, column, f"the column '{column.get('name', f'number {i}')}'")
        for i, column in enumerate(columns, 1)
    ]
    return _validate(Schema, document, "at the top")


def _parse_part(kind: type[_Part], fields: dict[str, Any], where: str) -> _Part:
    is_date = fields.get("type") == "date"
    is_number = fields.get("type") == "number" or (
        str(task := fields.get("task")) in FAMILIES and family_type(str(task)).is_numeric()
    )
    if is_date or is_number:
        for key in ("low", "high"):
            if is_date and isinstance(fields.get(key), dt.date):
                fields[key] = to_day(fields[key])
            elif is_date or key not in fields:
                example = "2020-01-01, without quotes" if is_date else "100"
                raise SmallpoolError(f"{where} needs low and high, such as {key} = {example}")
    for key in ("labels", "categories"):
        if isinstance(fields.get(key), list):
            fields[key] = [str(name) if isinstance(name, int) else name for name in fields[key]]
    return _validate(kind, fields, where)


def _validate(kind: type[_Part], fields: dict[str, Any], where: str) -> _Part:
    for key in fields.keys() - kind.model_fields.keys():
        raise SmallpoolError(f"{where}: '{key}' is not one of {', '.join(kind.model_fields)}")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = first_problem(error).replace("a valid tuple", "a list in square brackets")
        raise SmallpoolError(f"{where}: {problem}") from None
