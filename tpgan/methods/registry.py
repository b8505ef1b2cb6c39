"""The methods by name. A method from outside the package joins them with `register`."""

import dataclasses
from collections.abc import Callable
from typing import Any

from data_pipeline.errors import InputError
from tpgan.methods.base import Method

METHODS: dict[str, type[Method]] = {}


def register[Registered: type[Method]](name: str) -> Callable[[Registered], Registered]:
    """A class decorator that makes a method available as `--method=name`."""

    def add(method: Registered) -> Registered:
        # The same class may come again, as when a notebook's cell is rerun.
        if (taken := METHODS.get(name, method)).__qualname__ != method.__qualname__:
            raise InputError(f"{taken.__qualname__} is already called {name}; choose another name.")
        if "__dataclass_fields__" not in vars(method.Config):
            dataclasses.dataclass(frozen=True, kw_only=True)(method.Config)
        METHODS[name] = method
        return method

    return add


def create(method: str = "tpgan", **options: Any) -> Method:
    """The method of that name, with its defaults for the options that are not given."""
    if method not in METHODS:
        raise InputError(
            f"--method={method} is unknown; choose from {', '.join(METHODS)}. "
            "For a method of your own, import its module first, or name it in TPGAN_METHODS."
        )
    kind = METHODS[method]
    if unused := sorted(options.keys() - kind.Config.types().keys()):
        raise InputError(f"--method={method} does not use --{', --'.join(unused)}; remove it.")
    return kind(kind.Config.of(method=method, **options))
