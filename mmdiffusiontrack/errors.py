"""The errors that users can mend. The command line prints them without a traceback."""

import re
from importlib.util import find_spec

_PLAIN_URL = re.compile(r"(\w+:/+)(?:[^/?#]*@)?((?:[\w.-]+|\[[\w:]+\])(?::\d+)?)(?:[/?#][^@]*)?")


class InputError(ValueError):
    """A file, array or option cannot be used. The message names the cause."""


class BusyError(InputError):
    """Another run is writing the same file."""


class UnknownClassError(InputError):
    """A class was asked of a model that does not know it."""


class InputWarning(UserWarning):
    """Input was used, but not all of it, or not as it stood."""


class DamageWarning(InputWarning):
    """A video was decoded to its end, but not all of it is sound."""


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


def without_secrets(word: str) -> str:
    """A path as it is; of a URL, only the scheme and the host. Cameras take passwords in every other part."""
    if plain := _PLAIN_URL.fullmatch(word):
        return word if len(plain[1].rstrip(":/")) == 1 else plain[1] + plain[2]  # one letter is a drive's
    return "the address" if re.search(r"\w\w:/|:.*@|[?&_/](user|pass|pwd|token|key)\w*=", word, re.I) else word
