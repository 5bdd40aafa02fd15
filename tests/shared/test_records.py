from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smallpool_shared.arrays import Floats, Words
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.sums.fixed_point import from_words, to_words
from smallpool_shared.wire import record_pb2
from smallpool_shared.wire.records import Record


class Sample(Record):
    kind: ClassVar[str] = "sample"

    matrix: Floats
    words: Words
    names: tuple[str, ...]
    table: dict[str, float | None]
    flag: bool


SAMPLE = Sample(
    matrix=np.arange(6.0).reshape(2, 3).T,
    words=np.array([0, 2**64 - 1], dtype=np.uint64),
    names=("é", ""),
    table={"a": -1.5, "b": None},
    flag=False,
)


def test_a_record_comes_back_whole():
    np.testing.assert_equal(Sample.from_bytes(SAMPLE.to_bytes()).model_dump(), SAMPLE.model_dump())


@pytest.mark.parametrize(
    ("change", "message"),
    [({"kind": "other"}, "not a smallpool sample"), ({"version": 2}, "Upgrade")],
)
def test_another_kind_or_version_is_named(change, message):
    record = record_pb2.Record.FromString(SAMPLE.to_bytes())
    record.MergeFrom(record_pb2.Record(**change))
    with pytest.raises(SmallpoolError, match=message):
        Sample.from_bytes(record.SerializeToString())


@pytest.mark.parametrize(
    ("shape", "data"), [([2**31, 0], b""), ([2], b"12345678"), ([1], np.array([np.nan]).tobytes())]
)
def test_a_lying_or_non_finite_array_is_refused(shape, data):
    record = record_pb2.Record.FromString(SAMPLE.to_bytes())
    record.body.fields["matrix"].array.CopyFrom(record_pb2.Array(type=1, shape=shape, data=data))
    with pytest.raises(SmallpoolError, match="damaged"):
        Sample.from_bytes(record.SerializeToString())


@settings(derandomize=True, max_examples=300)
@given(st.integers(0, len(SAMPLE.to_bytes())), st.integers(0, 8), st.binary(max_size=8))
def test_any_damage_gives_a_record_or_a_clean_error(at, cut, patch):
    data = SAMPLE.to_bytes()
    try:
        record = Sample.from_bytes(data[:at] + patch + data[at + cut :])
    except SmallpoolError:
        return
    assert np.isfinite(record.matrix).all()
    assert Sample.from_bytes(record.to_bytes()).to_bytes() == record.to_bytes()


def test_words_add_like_the_numbers():
    answers = np.random.default_rng(0).normal(0, 1e6, (5, 100))
    total = sum(to_words(answer, 24, members=5) for answer in answers)
    np.testing.assert_allclose(from_words(total, 24), answers.sum(axis=0), rtol=0, atol=5 * 2**-25)


@pytest.mark.parametrize("value", [2.0**37, -(2.0**37), np.nan, np.inf])
def test_a_value_that_could_overflow_the_total_is_refused(value):
    with pytest.raises(Refusal):
        to_words(np.array([value]), 24, members=4)
