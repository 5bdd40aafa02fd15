"""What MCMC may be asked for. Importing this loads no sampler."""

from dataclasses import dataclass

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.words import WORDS
from smallpool_shared.schema.schema import Target
from smallpool_shared.settings import Settings

_FEWEST_DRAWS = 100
_SAMPLED_TASKS = ("binary", "multiclass", "regression")


@dataclass(frozen=True)
class Sampling:
    """`warmup` and `draws` are for each chain. The defaults are the SmallML paper's Table 4.6."""

    chains: int = 4
    warmup: int = 1000
    draws: int = 2000
    acceptance: float = 0.9

    def __post_init__(self) -> None:
        is_enough = self.chains >= 2 and min(self.warmup, self.draws) >= _FEWEST_DRAWS
        if not is_enough or not 0 < self.acceptance < 1:
            raise SmallpoolError(
                f"Sampling needs 2 or more chains, {_FEWEST_DRAWS} or more warmup steps and draws, "
                "and an acceptance rate between 0 and 1."
            )


def check_sampled(target: Target) -> None:
    if target.task not in _SAMPLED_TASKS:
        raise SmallpoolError(
            f"'{target.name}' is {WORDS[target.task].outcome}, but MCMC knows only these tasks: "
            f"{', '.join(_SAMPLED_TASKS)}. Give one with --task, or use --inference ep."
        )


def settings_for_mcmc(settings: Settings, transport: str) -> Settings:
    """The sampler knows the linear model only, and needs every row in one place."""
    if isinstance(settings.epsilon, float):
        raise SmallpoolError(
            "MCMC sees every row and adds no noise, so it cannot give the privacy of --epsilon. "
            "Drop --epsilon, or use --inference ep."
        )
    if transport != "memory":
        raise SmallpoolError(
            f"MCMC needs every row in one place, so it cannot run over '{transport}'. "
            "Drop --transport, or use --inference ep."
        )
    return settings.model_copy(update={"model": "linear", "epsilon": None})
