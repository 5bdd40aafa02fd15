"""A member's side of a masked sum. No I/O.

Member i sends  x_i + sum of m_ij over neighbours j > i - sum of m_ij over neighbours j < i,
modulo 2^64, so every mask cancels in the total. m_ij is a ChaCha20 stream whose key comes from
the pair's X25519 secret, the roster and all its keys, the run, step and attempt, and the query.
x_i ends in an extra 1, whose total shows the coordinator that the masks cancelled.

Invariants, provided that `to_bytes()` is stored before a reply leaves:
- a private key serves one roster;
- under one key, places only move forward, and a place covers one answer, so no mask ever hides
  two different vectors;
- the same request gets the same bytes.
"""

import hmac

import numpy as np
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from smallpool_shared.arrays import Words
from smallpool_shared.masks.graph import Graph
from smallpool_shared.masks.keys import check_key, place_id, roster_id, sign_key
from smallpool_shared.settings import MIN_MEMBERS
from smallpool_shared.trust.certificates import Identity
from smallpool_shared.wire.messages import ProtocolError, digest, parse
from smallpool_shared.wire.rounds_pb2 import Introduction, MaskState, Place, Roster, SignedKey

MAX_MEMBERS = 20_000
_MAX_RUN_NAME = 100


class Masker:
    def __init__(self, name: str, identity: Identity, saved: bytes = b"") -> None:
        self._name = name
        self._identity = identity
        self._state = parse(MaskState, saved)

    def to_bytes(self) -> bytes:
        return self._state.SerializeToString()

    @property
    def roster(self) -> tuple[str, ...]:
        return tuple(self._state.roster.names)

    @property
    def public_key(self) -> bytes:
        return self._state.signed_key.public_key

    def join_roster(self, place: Place, roster: Roster) -> SignedKey:
        """A fresh key, or the same one again if this is the roster already joined."""
        if (place, roster) != (self._state.formed, self._state.roster) or not self.roster:
            self._check_roster(place, list(roster.names))
            key = X25519PrivateKey.generate()
            public = key.public_key().public_bytes_raw()
            self._state = MaskState(
                formed=place,
                roster=roster,
                private_key=key.private_bytes_raw(),
                signed_key=sign_key(public, self._name, roster_id(place, roster), self._identity),
            )
        return self._state.signed_key

    def prepare(self, place: Place, introduction: Introduction) -> None:
        """Check that `place` may be answered, and agree secrets with neighbours if not yet done."""
        state = self._state
        if not self.roster or place.run != state.formed.run:
            raise ProtocolError("no roster was agreed for this run")
        if _order(place) < max(_order(state.formed), _order(state.answered)):
            raise ProtocolError("this round is already over")
        if not (state.added or state.subtracted):
            self._meet(introduction)

    def mask(self, place: Place, query: bytes, words: Words) -> bytes:
        state = self._state
        self.prepare(place, Introduction())
        masked = np.append(words, np.uint64(1)).astype("<u8", copy=False)
        query_id = digest(query)
        content = digest(query_id, masked.tobytes())
        if _order(place) == _order(state.answered) and state.answer_digest not in (b"", content):
            raise ProtocolError("this round was already answered, and the answer would now differ")
        state.answered.CopyFrom(place)
        state.answer_digest = content

        context, zeros = digest(place_id(place), query_id), bytes(masked.nbytes)
        for secrets, combine in ((state.added, np.add), (state.subtracted, np.subtract)):
            for secret in secrets:
                # Each key makes one stream, so the nonce can be constant.
                cipher = Cipher(ChaCha20(hmac.digest(secret, context, "sha256"), bytes(16)), None)
                combine(masked, np.frombuffer(cipher.encryptor().update(zeros), "<u8"), out=masked)
        return masked.tobytes()

    def _check_roster(self, place: Place, names: list[str]) -> None:
        if not MIN_MEMBERS <= len(names) <= MAX_MEMBERS:
            raise ProtocolError(
                f"a sum needs between {MIN_MEMBERS} and {MAX_MEMBERS:,} members, not {len(names)}"
            )
        if names != sorted(set(names)) or self._name not in names:
            raise ProtocolError("the roster repeats a name, is out of order or lacks this member")
        if not 0 < len(place.run) <= _MAX_RUN_NAME:
            raise ProtocolError("the run's name is empty or too long")

    def _meet(self, introduction: Introduction) -> None:
        state, names, keys = self._state, self.roster, list(introduction.public_keys)
        me = names.index(self._name)
        if len(keys) != len(names) or keys[me] != state.signed_key.public_key:
            raise ProtocolError("the keys do not match the roster")
        graph, roster = Graph(keys), roster_id(state.formed, state.roster)
        neighbours = graph.neighbours(me)
        if [key.public_key for key in introduction.neighbours] != [keys[j] for j in neighbours]:
            raise ProtocolError("these are not the neighbours that the keys select")
        secrets = {}
        for other, key in zip(neighbours, introduction.neighbours, strict=True):
            check_key(key, names[other], roster, self._identity.authority)
            secrets[other] = self._agree(key.public_key, digest(roster, graph.seed))
        state.added.extend(secrets[other] for other in neighbours if other > me)
        state.subtracted.extend(secrets[other] for other in neighbours if other < me)

    def _agree(self, public_key: bytes, context: bytes) -> bytes:
        private_key = X25519PrivateKey.from_private_bytes(self._state.private_key)
        try:
            shared = private_key.exchange(X25519PublicKey.from_public_bytes(public_key))
        except ValueError:
            raise ProtocolError("a neighbour's key is not usable") from None
        return HKDF(hashes.SHA256(), 32, salt=None, info=context).derive(shared)


def _order(place: Place) -> tuple[int, int]:
    return place.step, place.attempt
