"""Small businesses learn together while every customer row stays at home."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smallpool.api import SmallMLModel
    from smallpool.estimators.classifier import FederatedClassifier
    from smallpool.estimators.regressor import FederatedRegressor
    from smallpool_client.local.gain import rank_by_gain
    from smallpool_client.smallmlp.classifier import SmallMLPClassifier
    from smallpool_client.smallmlp.regressor import SmallMLPRegressor
    from smallpool_shared.errors import SmallpoolError, TableWarning

    __version__: str

__all__ = [
    "FederatedClassifier",
    "FederatedRegressor",
    "SmallMLModel",
    "SmallMLPClassifier",
    "SmallMLPRegressor",
    "SmallpoolError",
    "TableWarning",
    "__version__",
    "rank_by_gain",
]

_HOMES = {
    "FederatedClassifier": "smallpool.estimators.classifier",
    "FederatedRegressor": "smallpool.estimators.regressor",
    "SmallMLModel": "smallpool.api",
    "SmallMLPClassifier": "smallpool_client.smallmlp.classifier",
    "SmallMLPRegressor": "smallpool_client.smallmlp.regressor",
    "SmallpoolError": "smallpool_shared.errors",
    "TableWarning": "smallpool_shared.errors",
    "rank_by_gain": "smallpool_client.local.gain",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the command line starts quickly."""
    if name == "__version__":
        return import_module("importlib.metadata").version("smallpool")
    if name not in _HOMES:
        raise AttributeError(f"module 'smallpool' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
