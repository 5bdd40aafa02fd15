"""A workspace that shows queries only what the disclosure rules allow."""

from collections.abc import Callable

from smallpool_client.answering import rules
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import Refusal
from smallpool_shared.families.values import Calibration
from smallpool_shared.model.encoder import MAX_FEATURES, Encoder
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.sums.state import State
from smallpool_shared.sums.workspace import Workspace


class GuardedWorkspace(Workspace):
    def __init__(
        self,
        schema: Schema,
        state: State,
        snapshot: Rows,
        score: Callable[[PooledModel, Rows], Calibration],
    ) -> None:
        super().__init__(schema, state)
        self._snapshot = snapshot
        self._score = score
        self._design: tuple[bytes, Floats] | None = None

    def rows(self) -> Rows:
        def share() -> Rows:
            return rules.shareable(rules.to_fit(self._snapshot, self.need(Settings)), self.schema)

        return self.cached("rows", share)

    def design(self, encoder: Encoder) -> Floats:
        if self._design is None or self._design[0] != encoder.fingerprint:
            if len(encoder) > MAX_FEATURES:
                raise Refusal(f"a model may have at most {MAX_FEATURES:,} features")
            rows = rules.for_curves(self.rows(), self.schema, encoder)
            self._design = (encoder.fingerprint, encoder.encode(rows.values))
        return self._design[1]

    def calibration(self, model: PooledModel) -> Calibration:
        return self._score(model, self._snapshot)
