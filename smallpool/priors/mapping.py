"""The mapping file: how public tables' own names and units become the prior's."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field, field_validator

from smallpool.priors.loading import parse_toml, read_small_file
from smallpool_client.files.reading.origin import quote, quote_all
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.outcomes import Purpose
from smallpool_shared.schema.words import squash
from smallpool_shared.wire.records import Record


class Conversion(Record):
    """The prior's value is the table's `column` * times + plus."""

    column: str
    times: float = Field(1.0, ge=-1e30, le=1e30)
    plus: float = Field(0.0, ge=-1e30, le=1e30)


class SourceMapping(Record):
    """`columns` is keyed by the prior's names. `event` is the target's label that counts as one."""

    target: str | None = None
    event: str | int | bool | None = None
    credit: str = ""
    sheet: str | None = None
    first_rows: int | None = Field(None, gt=0)
    drop: tuple[str, ...] = ()
    columns: dict[str, Conversion] = Field(default_factory=dict)

    @field_validator("columns", mode="before")
    @classmethod
    def _spell_out(cls, columns: object) -> object:
        if not isinstance(columns, dict):
            return columns
        return {k: {"column": v} if isinstance(v, str) else v for k, v in columns.items()}


class PriorMapping(Record):
    """`sources` is keyed by file name, with or without its ending. `only` limits the columns."""

    purpose: Purpose | None = None
    only: tuple[str, ...] = ()
    aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    sources: dict[str, SourceMapping] = Field(default_factory=dict)

    def source(self, name: str) -> SourceMapping:
        return next((v for k, v in self.sources.items() if _names(k, name)), SourceMapping())

    def check_sources(self, names: Iterable[str]) -> None:
        given = list(names)
        for key in self.sources:
            if not any(_names(key, name) for name in given):
                raise SmallpoolError(
                    f"The mapping has a source {quote(key)}, but the tables are "
                    f"{quote_all(given)}. Add that file, or correct the mapping."
                )


def read_mapping(path: Path | str) -> PriorMapping:
    data = read_small_file(Path(path), "mapping", "docs/analyst.md shows how to write one.")
    return parse_toml(PriorMapping, data, f"The mapping {path}")


def _names(key: str, file_name: str) -> bool:
    return squash(key) in (squash(file_name), squash(file_name.partition(".")[0]))
