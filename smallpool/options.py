"""The options of a simulated network, kept as given and read each time that it is fitted."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from smallpool.progress import Report, silent
from smallpool.reference.options import Sampling, settings_for_mcmc
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.prior import Prior
from smallpool_shared.privacy.policy import YEARLY_EPSILON, EpsilonChoice
from smallpool_shared.schema.schema import Schema, Task
from smallpool_shared.settings import ModelKind, Settings, Strategy
from smallpool_shared.wire.records import Record, first_problem


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """Follows scikit-learn's conventions for parameters, without the time to import it."""

    task: Task | None = None
    exposure: str | None = None
    model: ModelKind = "auto"
    inference: Literal["ep", "mcmc"] = "ep"
    prior: Prior | Path | str | None = None
    alpha: float = 0.1
    calibration: Strategy = "auto"
    per_class: bool = True
    epsilon: EpsilonChoice = "auto"
    yearly_epsilon: float = YEARLY_EPSILON
    schema: Schema | Path | str | None = None
    transport: str = "memory"
    seed: int = 0
    sampling: Sampling | None = None
    progress: Report = silent

    def __post_init__(self) -> None:
        _ = self.settings  # so that a bad option shows before any table is read

    @property
    def settings(self) -> Settings:
        """What the next fit will use. Those of the last are in `pooled.settings`."""
        chosen = {k: value for k, value in self.get_params().items() if k in Settings.model_fields}
        try:
            settings = Settings(**chosen)
        except ValidationError as error:
            raise SmallpoolError(f"Bad option {first_problem(error)}.") from None
        if self.inference not in ("ep", "mcmc"):
            raise SmallpoolError(f"The inference is ep or mcmc, not '{self.inference}'.")
        return settings if self.inference == "ep" else settings_for_mcmc(settings, self.transport)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(Options)}

    def set_params(self, **options: object) -> Self:
        """They apply from the next fit."""
        known = self.get_params()
        if unknown := [name for name in options if name not in known]:
            raise SmallpoolError(f"There is no option '{unknown[0]}'. Use {', '.join(known)}.")
        vars(self).update(options)
        return self

    def clone(self) -> Self:
        """The same options, not fitted."""
        return type(self)(**self.get_params())

    def __sklearn_clone__(self) -> Self:
        return self.clone()

    def __repr__(self) -> str:
        changed = [
            f"{option.name}={f'<{value.kind}>' if isinstance(value, Record) else repr(value)}"
            for option in fields(Options)
            if (value := getattr(self, option.name)) != option.default and option.name != "progress"
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
