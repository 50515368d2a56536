"""The errors that users can mend. The command line prints them without a traceback."""

from importlib.util import find_spec


class InputError(ValueError):
    """A file, array or option cannot be used. The message names the cause."""


class UnknownClassError(InputError):
    """A class was asked of a model that does not know it."""


class InputWarning(UserWarning):
    """Input was used, but not all of it, or not as it stood."""


class MissingPackageError(ImportError):
    """An optional part of the stack is not installed."""


def require(*packages: str, extra: str | None = None) -> None:
    """Say in one line what to install, unless all of `packages` can be imported. `extra` is ours that has them."""
    missing = [name for name in packages if find_spec(name) is None]
    if missing:
        how = (
            f"In mmdiffusiontrack's folder, run: pip install '.[{extra}]'"
            if extra
            else f"Run: pip install {' '.join(missing)}"
        )
        raise MissingPackageError(f"This needs {', '.join(missing)}. {how}")
