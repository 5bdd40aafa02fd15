"""The one way in which a file becomes a table."""

import gzip
import io
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa

from smallpool_client.files.reading.delimited import read_delimited
from smallpool_client.files.reading.find_table import check_size, name_columns, with_types
from smallpool_client.files.reading.options import DEFAULT_ENCODING, MAX_BYTES, DateOrder, Decimal
from smallpool_client.files.reading.origin import Origin, quote
from smallpool_shared.errors import SmallpoolError

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: Path | str,
    *,
    encoding: str = DEFAULT_ENCODING,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> pd.DataFrame:
    """
    CSV, TSV (either may be gzipped), a workbook or Parquet, indexed from 0. Text is left as text,
    for `to_rows`; the table remembers `decimal`, `date_order` and its rows' places in the file.
    """
    path = Path(path)
    data = _read_bytes(path)
    origin = Origin(path.name, decimal=decimal, date_order=date_order)
    if data.startswith(_WORKBOOKS):
        from smallpool_client.files.reading.workbook import read_workbook

        return read_workbook(data, sheet, origin)
    if data.startswith(_PARQUET):
        return _read_parquet(data, origin)
    text = _decode(data, encoding, path.name)
    del data
    return read_delimited(text, origin)


def _read_bytes(path: Path) -> bytes:
    too_large = SmallpoolError(f"{path} is over {MAX_BYTES / 2**30:g} GB, the limit. Split it.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        data = path.read_bytes()
    except OSError as error:
        raise SmallpoolError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not data.startswith(_GZIP):
        return data
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while unpacked.write(stream.read(2**24)):
                if unpacked.tell() > MAX_BYTES:
                    raise too_large
    except (OSError, EOFError, zlib.error):
        raise SmallpoolError(f"{path} is damaged or incomplete. Copy it again.") from None
    return unpacked.getvalue()


def _decode(data: bytes, encoding: str, name: str) -> str:
    remedy = (
        'Save it as "CSV UTF-8", or name its encoding, such as --encoding cp1252 (Windows) or '
        "--encoding utf-16 (Excel's Unicode text)."
    )
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise SmallpoolError(f"There is no text encoding {quote(encoding)}. {remedy}") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        expected = encoding.removesuffix("-sig")
        raise SmallpoolError(
            f"{name}, line {line}: this is not {expected} text. {remedy}"
        ) from None
    if "\0" in text:
        raise SmallpoolError(f"{name} is not plain text. {remedy}")
    return text.removesuffix("\x1a")  # the end-of-file mark of old Windows programs


def _read_parquet(data: bytes, origin: Origin) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_size(origin.name, file.metadata.num_rows, file.metadata.num_columns)
        columns = file.read()
        columns.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError):
        raise SmallpoolError(f"{origin.name} is damaged or incomplete. Copy it again.") from None
    columns = columns.drop_columns([n for n in columns.column_names if n.startswith("__index_")])
    columns = columns.rename_columns(name_columns(columns.column_names))
    # Objects keep a long identifier exact in a column that also holds a blank.
    table: pd.DataFrame = columns.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return origin.attach(with_types(table))
