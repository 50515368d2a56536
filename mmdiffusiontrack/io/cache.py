"""The user's cache folder, for what can be made again."""

import hashlib
import os
from functools import cache
from pathlib import Path

from mmdiffusiontrack.io.shipped import CONFIGS, PACKAGE, WEIGHTS


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mmdiffusiontrack"


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


@cache
def package_digest() -> str:
    """Changes with any of our code, configs or weights."""
    content = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *CONFIGS.rglob("*.py"), *WEIGHTS.iterdir()]):
        content.update(path.read_bytes())
    return content.hexdigest()[:20]
