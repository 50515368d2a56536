"""Errors that users can mend end a command with one line, and a warning is one line too."""

import functools
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec

from mmdiffusiontrack.errors import InputError, InputWarning, MissingPackageError, without_secrets

P = ParamSpec("P")


def censored(message: str) -> str:
    """A URL may have been given in place of any path."""
    return re.sub(r"\S+", lambda word: without_secrets(word[0]), message)


def reports_errors(command: Callable[P, None]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except (InputError, MissingPackageError, OSError) as error:
            # A dataloader's worker sends its whole traceback as the message.
            sys.exit("Error: " + censored(str(error).strip().rpartition("errors.InputError: ")[2]))
        except KeyboardInterrupt as stop:
            print("Interrupted.", file=sys.stderr)
            sys.exit(128 + (stop.args[0] if stop.args else signal.SIGINT))

    return run


@contextmanager
def showing_warnings(reword: Callable[[Warning], str] = str) -> Iterator[dict[str, type]]:
    """Prints each of ours as it first comes, and hides other libraries'. Yields the kind of each line shown."""
    shown: dict[str, type] = {}

    def show(warning: Warning, *_: object) -> None:
        if (line := reword(warning)) not in shown:
            shown[line] = type(warning)
            print(line, file=sys.stderr, flush=True)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield shown
