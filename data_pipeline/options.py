"""Frozen dataclasses whose fields carry their own help and limits. Commands make flags of them."""

import contextlib
import dataclasses
import math
import numbers
import os
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Self

from data_pipeline.errors import InputError


def option(
    default: Any,
    help: str,
    *,
    choices: Sequence[object] = (),
    within: tuple[float, float] = (0, math.inf),
    **tags: bool,
) -> Any:
    metadata = {"help": help, "choices": choices, "within": within, **tags}
    return dataclasses.field(default=default, metadata=metadata)


_UNDESCRIBED = {"help": "", "choices": (), "within": (-math.inf, math.inf)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def about(cls, name: str) -> Mapping[str, Any]:
        """What `option` was told. A subclass may change a default without repeating the rest."""
        fields = (vars(base).get("__dataclass_fields__", {}).get(name) for base in cls.__mro__)
        return next((field.metadata for field in fields if field and field.metadata), _UNDESCRIBED)

    @classmethod
    def types(cls) -> dict[str, Any]:
        hints = typing.get_type_hints(cls)
        return {field.name: hints[field.name] for field in dataclasses.fields(cls)}

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Options as a user gives them: a path for a string, or one item or a list for a tuple."""
        types = cls.types()
        if unknown := sorted(values.keys() - types.keys()):
            raise InputError(f"There is no option {', '.join(unknown)}; see --help.")
        return cls(**{name: _convert(name, x, types[name]) for name, x in values.items()})

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            choices, (low, high) = self.about(name)["choices"], self.about(name)["within"]
            for item in value if isinstance(value, tuple) else [value]:
                if choices and item not in choices:
                    allowed = ", ".join(str(choice) for choice in choices if choice != "")
                    raise InputError(f"--{name}={item} is unknown; choose from {allowed}.")
                if type(item) in (int, float) and not (low <= item <= high and item < math.inf):
                    limit = f"from {low} to {high}" if high < math.inf else f"{low} or more"
                    raise InputError(f"--{name}={item} is out of range; it must be {limit}.")

    def require(self, *names: str) -> None:
        for name in names:
            if not getattr(self, name):
                raise InputError(f"--{name} is missing. {self.about(name)['help']}")


def _convert(name: str, value: Any, kind: Any) -> Any:
    if typing.get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(name, item, typing.get_args(kind)[0]) for item in items)
    if kind is str and isinstance(value, str | os.PathLike):
        return os.path.expanduser(value)
    accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    with contextlib.suppress(ValueError):
        if isinstance(value, accepted) or (isinstance(value, str) and kind in (int, float)):
            return kind(value)
    raise InputError(f"--{name}={value} must be of type {kind.__name__}.")
