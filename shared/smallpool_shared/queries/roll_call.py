"""The smallest query."""

from typing import ClassVar

import numpy as np

from smallpool_shared.sums.query import Parts, Query, Shapes
from smallpool_shared.sums.workspace import Workspace


class RollCall(Query):
    """Ends a run that pools no scores: being asked tells a member that its last answer counted."""

    kind: ClassVar[str] = "roll call"
    purpose: ClassVar[str] = "The number 1, to count who is present"
    bits: ClassVar[int] = 0

    def shapes(self) -> Shapes:
        return {"present": (1,)}

    def answer(self, work: Workspace) -> Parts:
        return {"present": np.ones(1)}
