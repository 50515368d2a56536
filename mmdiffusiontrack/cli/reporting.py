"""Errors that users can mend end a command with one line."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec

from mmdiffusiontrack.errors import InputError, MissingPackageError

P = ParamSpec("P")


def reports_errors(command: Callable[P, None]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except (InputError, MissingPackageError, OSError) as error:
            # A dataloader's worker sends its whole traceback as the message.
            sys.exit("Error: " + str(error).strip().rpartition("errors.InputError: ")[2])
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            sys.exit(130)

    return run
