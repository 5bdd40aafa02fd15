"""Small damage to valid bytes, which reaches deeper than random ones."""

import numpy as np
from hypothesis import strategies as st

from smallpool_shared.wire import record_pb2 as pb
from smallpool_shared.wire.records import _write

mutations = st.lists(st.tuples(st.integers(0, 2**20), st.integers(0, 255)), min_size=1, max_size=3)


def mutated(data, edits):
    damaged = bytearray(data)
    for position, value in edits:
        damaged[position % len(damaged)] = value
    return bytes(damaged)


def fields(value, path=()):
    items = enumerate(value) if isinstance(value, list) else ()
    for name, item in value.items() if isinstance(value, dict) else items:
        yield (*path, name), item
        yield from fields(item, (*path, name))


def replaced(value, path, new):
    if not path:
        return new
    changed = dict(value) if isinstance(value, dict) else list(value)
    changed[path[0]] = replaced(value[path[0]], path[1:], new)
    return changed


def wrong_versions(value):
    if isinstance(value, np.ndarray):
        huge = 2**40 if value.dtype.kind == "i" else 1e300
        shapes = [value[:0], value[..., :1], value[None], value.T, value.ravel()[:1].reshape(-1)]
        sums = [
            np.asarray(value.sum()),
            np.concatenate([value, value]),
            np.zeros_like(value),
            -value,
        ]
        return [*shapes, *sums, np.full_like(value, huge), np.full_like(value, -huge)]
    if isinstance(value, int | float):
        return [type(value)(v) for v in (0, -1, 2**40, -(2**40))] + [1e-300, 1e300]
    return [None, (), value * 2] if isinstance(value, list | str) else [None]


def as_bytes(query, body):
    message = pb.Record(kind=query.kind, version=query.format())
    for name, value in body.items():
        _write(value, message.body.fields[name])
    return message.SerializeToString()


def wrong_queries(query, most, seed=0):
    """The bytes of `query` with one field made wrong: each of its own, and a sample of the rest."""
    body = query.stored_fields()
    changes = [(path, new) for path, value in fields(body) for new in wrong_versions(value)]
    order = np.random.default_rng(seed).permutation(len(changes))
    own, inner = ([k for k in order if (len(changes[k][0]) == 1) == top] for top in (True, False))
    return [as_bytes(query, replaced(body, *changes[k])) for k in own + inner[:most]]
