"""Errors that a person can act on. Any other exception is a bug."""


class SmallpoolError(ValueError):
    """Bad input or a bad state. The message names the cause and remedy; commands exit with 2."""


class TableWarning(UserWarning):
    """Something in a table looks wrong, but the work went on."""


class Refusal(SmallpoolError):
    """A member will not answer a query. The message goes to the coordinator: put no rows in it."""


class MissingExtra(SmallpoolError):
    """An optional library is not installed."""

    def __init__(self, feature: str, extra: str, cause: ImportError | None = None) -> None:
        is_broken = cause is not None and not isinstance(cause, ModuleNotFoundError)
        broken = f", which is broken ({cause})" if is_broken else ""
        super().__init__(
            f"{feature} needs the '{extra}' extra{broken}. "
            f"Install smallpool again with it, such as by: pip install '.[{extra}]'"
        )
