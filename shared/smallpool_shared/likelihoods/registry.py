"""The likelihood that serves each task."""

from collections.abc import Callable
from functools import cache

from smallpool_shared.likelihoods.base import Likelihood
from smallpool_shared.likelihoods.logistic import Logistic
from smallpool_shared.likelihoods.normal import Normal
from smallpool_shared.likelihoods.softmax import Softmax
from smallpool_shared.schema.schema import Target

_BY_TASK: dict[str, Callable[[Target], Likelihood]] = {
    "binary": lambda target: Logistic(),
    "multiclass": lambda target: Softmax(len(target.labels)),
    "regression": lambda target: Normal(),
}


@cache
def likelihood_for(target: Target) -> Likelihood:
    return _BY_TASK[target.task](target)
