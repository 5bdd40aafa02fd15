"""What a worker keeps between requests, and how a view becomes one of its tasks."""

import json
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from smallpool_client.business.business import Business
from smallpool_client.business.scoring import Scorer
from smallpool_client.files.conforming.matching import wanted_names
from smallpool_client.local.model import LocalModel
from smallpool_client.source import Source

T = TypeVar("T")
Fields = dict[str, Any]


class Desk:
    def __init__(self, business: Business) -> None:
        self.business, self.home, self.facts = business, business.home, business.home.facts
        self.scorer = Scorer(business.home)
        self._kept: dict[str, tuple[object, object]] = {}

    def model(self) -> LocalModel:
        return self.scorer.model()[1]

    def has_model(self) -> bool:
        return self.facts.model_digest is not None

    def draft(self) -> Source | None:
        """The added file whose columns are being confirmed."""
        stored = self.facts.page_draft
        return Source.from_bytes(stored) if stored else None

    def listed(self) -> Source | None:
        """The added file whose customers are listed."""
        stored = self.facts.page_listed
        return Source.from_bytes(stored) if stored else None

    def confirmed_names(self) -> dict[str, str]:
        """{the schema's name: the business's}, from its own data and from files added before."""
        known = wanted_names(self.model().layout)
        names = self.business.source().mapping | json.loads(self.facts.page_mapping or "{}")
        return {name: own for name, own in names.items() if own and name in known}

    def kept(self, name: str, key: object, make: Callable[[], T]) -> T:
        """Made again only when `key` changes."""
        if name not in self._kept or self._kept[name][0] != key:
            self.drop(name)  # first, so that two large tables are never held at once
            self._kept[name] = (key, make())
        return cast("T", self._kept[name][1])

    def drop(self, name: str) -> None:
        self._kept.pop(name, None)


desk_of = cache(Desk)


def task(view: Callable[[Desk, Fields], Fields | bytes]) -> Callable[[Business, bytes], bytes]:
    @wraps(view)
    def run(business: Business, payload: bytes) -> bytes:
        result = view(desk_of(business), json.loads(payload))
        return result if isinstance(result, bytes) else json.dumps(result).encode()

    return run
