"""Prior files. One that ends in .toml is readable text and holds coefficients only."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import ValidationError

from smallpool.checksum import with_checksum, without_checksum
from smallpool_client.files.atomic import replacing
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.prior import Prior
from smallpool_shared.wire.records import Record, first_problem

BUILT_IN = ("churn",)
_MAX_BYTES = 16 * 2**20
_HEADER = """\
# A smallpool transfer prior, written by `smallpool prior build`. It holds no rows.
# A column's mean is its effect in log-odds of the event (or in standard deviations of the target):
# per standard deviation for a number, and one for each category otherwise.

"""

R = TypeVar("R", bound=Record)


def load_prior(source: Path | str) -> Prior:
    """From a file or, if there is no such file, the built-in prior of that name."""
    path = Path(source)
    if str(source) in BUILT_IN and not path.is_file():
        data = (files("smallpool.priors") / "builtin" / f"{source}.toml").read_bytes()
        return parse_toml(Prior, data, f"The built-in prior {source}")
    remedy = f"Give a file from `smallpool prior build`, or one of: {', '.join(BUILT_IN)}."
    data = read_small_file(path, "prior", remedy)
    if is_text_prior(path):
        return parse_toml(Prior, data, f"The prior {path}")
    try:
        return Prior.from_bytes(without_checksum(data, Prior.kind))
    except SmallpoolError as error:
        raise SmallpoolError(f"{path}: {error} {remedy}") from None


def save_prior(prior: Prior, path: Path | str) -> None:
    if not is_text_prior(path):
        data = with_checksum(prior.to_bytes())
    elif prior.base:
        raise SmallpoolError(f"{path} can hold coefficients only. Choose a name ending in .prior.")
    else:
        fields = prior.model_dump(exclude_defaults=True) | {"inflation": prior.inflation}
        data = (_HEADER + tomli_w.dumps({"format": Prior.format()} | fields)).encode()
    with replacing(path) as stream:
        stream.write(data)


def is_text_prior(path: Path | str) -> bool:
    return Path(path).suffix.casefold() == ".toml"


def read_small_file(path: Path, what: str, remedy: str) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise SmallpoolError(f"Cannot read the {what} {path}: {error.strerror}. {remedy}") from None
    if len(data) > _MAX_BYTES:
        raise SmallpoolError(f"{path} is too large to be a {what}. {remedy}")
    return data


def parse_toml(kind: type[R], data: bytes, name: str) -> R:
    try:
        fields: dict[str, Any] = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SmallpoolError(f"{name} is not valid TOML in UTF-8: {error}.") from None
    version = fields.pop("format", kind.format())
    if type(version) is not int or not 1 <= version <= kind.format():
        raise SmallpoolError(
            f"{name} has format {version}, but this smallpool reads format {kind.format()}. "
            "Upgrade smallpool."
        )
    for upgrade in kind.upgrades[version - 1 :]:
        fields = upgrade(fields)
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise SmallpoolError(f"{name} has a mistake at {first_problem(error)}.") from None
