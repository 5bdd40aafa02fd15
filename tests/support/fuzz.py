"""Small damage to valid bytes, which reaches deeper than random ones."""

from hypothesis import strategies as st

mutations = st.lists(st.tuples(st.integers(0, 2**20), st.integers(0, 255)), min_size=1, max_size=3)


def mutated(data, edits):
    damaged = bytearray(data)
    for position, value in edits:
        damaged[position % len(damaged)] = value
    return bytes(damaged)
