"""Pooled conformal thresholds."""

from smallpool_server.training.run import Program
from smallpool_shared.inference.conformal import histogram_thresholds
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.queries.roll_call import RollCall
from smallpool_shared.queries.scores import ScoreCounts

_CONSERVATIVE = 1.2
_FEW_MEMBERS = 5
_FEW_ROWS = 100  # each


def calibrate(model: PooledModel) -> Program[PooledModel]:
    strategy = model.settings.calibration
    if strategy == "local":
        total = yield RollCall()
        return model.model_copy(update={"rounds": total.round})
    total = yield ScoreCounts(model=model)
    # Each business may bring one new customer, so the theorem for `split` counts one for each.
    unseen = total.members if strategy == "split" else 1
    thresholds = histogram_thresholds(total["counts"], model.settings.alpha, unseen)
    model = model.model_copy(update={"thresholds": thresholds, "rounds": total.round})
    return with_caution(model, total.members)


def with_caution(model: PooledModel, members: int) -> PooledModel:
    """Wider thresholds where they were asked for, or where the network is tiny."""
    strategy = model.settings.calibration
    is_tiny = members < _FEW_MEMBERS and model.rows < _FEW_ROWS * model.members
    if model.thresholds is None or not (
        strategy == "conservative" or (strategy == "auto" and is_tiny)
    ):
        return model
    return model.model_copy(update={"thresholds": model.thresholds * _CONSERVATIVE})
