"""Settings that users give by name."""

from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, TypeVar

from mmdiffusiontrack.errors import InputError

Settings = TypeVar("Settings", bound="Ranged")


def ranged(default: Any, least: float, most: float) -> Any:
    """A field of `Ranged`. One whose default is whole takes only whole numbers."""
    return field(default=default, metadata={"range": (least, most)})


@dataclass(frozen=True)
class Ranged:
    def __post_init__(self) -> None:
        for setting in fields(self):
            (least, most), value = setting.metadata["range"], getattr(self, setting.name)
            is_whole = isinstance(setting.default, int)
            if not isinstance(value, Integral if is_whole else Real) or not least <= value <= most:
                raise InputError(
                    f"{setting.name} must be a {'whole ' * is_whole}number from {least} to {most}, not {value!r}."
                )

    def taking(self: Settings, options: dict[str, Any]) -> Settings:
        """These settings, changed by those of `options` that are theirs, which it removes."""
        return replace(self, **{name: options.pop(name) for name in vars(self) if name in options})
