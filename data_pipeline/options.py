"""Frozen dataclasses whose fields carry their own help and limits. Commands make flags of them."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def about(cls, name: str) -> Mapping[str, Any]:
        """What `option` was told. A subclass may change a default without repeating the rest."""
        fields = (vars(base).get("__dataclass_fields__", {}).get(name) for base in cls.__mro__)
        return next(field.metadata for field in fields if field and field.metadata)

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
