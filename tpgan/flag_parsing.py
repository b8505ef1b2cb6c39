"""absl flags made from dataclasses, and flag files as people type them."""

import dataclasses
import os
import re
import sys
import textwrap
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.reading import tables

_DEFINE: dict[object, Callable] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_multi_string,
}
_PACKAGE = Path(__file__).parent


def parse[Config: Options](argv: Sequence[str], kind: type[Config], about: str | None) -> Config:
    values, _ = read_flags(argv, {"": kind}, about)
    return kind.of(**values)


def read_flags(
    argv: Sequence[str],
    kinds: Mapping[str, type[Options]],
    about: str | None,
    takes_paths: bool = False,
) -> tuple[dict[str, Any], list[str]]:
    """The flags that were given, and the other arguments. A later file or flag replaces an earlier.

    Only within one file, or one stretch of the command line, does a repeated flag make a list.
    """
    if {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(argv):
        print(_help(kinds, about))
        sys.exit(0)
    fields = {name: x for kind in kinds.values() for name, x in kind.types().items()}
    values, paths = dict[str, Any](), list[str]()
    for group in _groups(argv, ()):
        defined = flags.FlagValues()
        for name, kind in fields.items():
            define = _DEFINE[typing.get_origin(kind) or kind]
            define(name, None, name, flag_values=defined)
        try:
            paths += defined(["tpgan", *group])[1:]
        except flags.Error as error:
            raise InputError(f"{str(error).rstrip('.')}. See --help.") from None
        values |= {name: _tidy(defined[name].value) for name in fields if defined[name].present}
    if paths and not takes_paths:
        raise InputError(f"Unexpected argument {paths[0]!r}; write flags as --name=value.")
    return values, paths


def _tidy(value: Any) -> Any:
    if isinstance(value, list):  # commas make a list too, unless they are part of a file's name
        parts = (
            [item] if os.path.exists(os.path.expanduser(item)) else item.split(",")
            for item in value
        )
        return tuple(part.strip() for items in parts for part in items if part.strip())
    return value


def _groups(argv: Sequence[str], parents: tuple[Path, ...]) -> Iterator[list[str]]:
    group: list[str] = []
    arguments = iter(argv)
    for argument in arguments:
        flag, equals, name = argument.partition("=")
        if flag not in ("--flagfile", "-flagfile"):
            group.append(argument)
            continue
        path = _find_flag_file(name if equals else next(arguments, ""), parents)
        if path in parents:
            raise InputError(f"--flagfile: {path} includes itself; remove that line.")
        yield group
        yield from _groups(list(_flag_lines(path)), (*parents, path))
        group = []
    yield group


def _find_flag_file(name: str, parents: tuple[Path, ...]) -> Path:
    """Beside the file that names it, in the working folder, or among those that we install."""
    folders = [*(parent.parent for parent in parents[-1:]), Path(), _PACKAGE, _PACKAGE.parent]
    for folder in folders:
        if (path := folder / os.path.expanduser(name)).is_file():
            return path.resolve()
    raise InputError(f"--flagfile: {name} does not exist; check the path.")


def _flag_lines(path: Path) -> Iterator[str]:
    for number, text in enumerate(tables.read_text(path).splitlines(), 1):
        if not text.strip() or text.strip().startswith(("#", "//")):
            continue
        line = re.fullmatch(
            r"""(--?\w+)(?:(?:\s*=\s*|\s+(?!#))("[^"]*"|'[^']*'|.*?))?(\s+#.*)?""", text.strip()
        )
        if not line:
            raise InputError(f"{path}, line {number}: expected --name=value.")
        value = line[2] and re.sub(r"""^(["'])(.*)\1$""", r"\2", line[2])
        yield line[1] if value is None else f"{line[1]}={value}"


def _help(kinds: Mapping[str, type[Options]], about: str | None) -> str:
    defaults: dict[str, dict[str, list[str]]] = {}
    notes: dict[str, Mapping[str, Any]] = {}
    for label, kind in kinds.items():
        for field in dataclasses.fields(kind):
            default = field.default
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
            defaults.setdefault(field.name, {}).setdefault(shown, []).append(label)
            notes[field.name] = kind.about(field.name)
    lines = [about or "", "  --flagfile", "      A file of flags, one a line. Later flags win."]
    for name, users in defaults.items():
        choices = "|".join(str(choice) for choice in notes[name]["choices"] if choice != "")
        everywhere = len(next(iter(users.values()))) == len(kinds) or name == "method"
        listed = "; ".join(f"{value} for {', '.join(labels)}" for value, labels in users.items())
        default = next(iter(users)) if everywhere else listed
        text = notes[name]["help"] + f" Default: {default}." * bool(default)
        lines += [f"  --{name}" + f"={choices}" * bool(choices)]
        lines += textwrap.wrap(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)
