"""64-bit keys that follow a customer from one version of a file to the next."""

import re
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from smallpool_client.files.reading.text import text_of
from smallpool_shared.arrays import FloatsWithBlanks, Words
from smallpool_shared.folds import GOLDEN, mix

_BLOCK_ROWS = 4096
_EMAIL = re.compile(r"[^@\s]+@[^@\s.]+\.[^@\s]+")


def fold_email(identifier: str) -> str:
    """People type their address in any letter case. In other identifiers, case may count."""
    return identifier.lower() if _EMAIL.fullmatch(identifier) else identifier


def keys_for(identifiers: Sequence[str]) -> Words:
    """BLAKE2b of each identifier without stray spaces. Letter case and leading zeros count."""
    return keys_for_texts([text_of(identifier) for identifier in identifiers])


def keys_for_texts(texts: Sequence[str]) -> Words:
    digests = [blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts]
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def keys_from_values(values: FloatsWithBlanks) -> Words:
    """sum_j mix(bits(values[i, j]) xor mix((j + 1) * golden)) mod 2^64, with blanks as inf."""
    salts = mix(np.arange(1, values.shape[1] + 1, dtype=np.uint64) * np.uint64(GOLDEN))
    keys = np.empty(len(values), dtype=np.uint64)
    for start in range(0, len(values), _BLOCK_ROWS):
        block = values[start : start + _BLOCK_ROWS] + 0.0  # -0.0 becomes 0.0
        block[np.isnan(block)] = np.inf  # NaN has many bit patterns
        keys[start : start + _BLOCK_ROWS] = mix(block.view(np.uint64) ^ salts).sum(axis=1)
    return keys
