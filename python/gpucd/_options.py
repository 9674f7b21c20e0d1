"""The estimators' parameters, which are the library's options."""

import logging
import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from ._library import Context, Handle, c_text, lib, logger, parameter_name

_OF_THE_COMMAND_ALONE = ("model", "json", "help", "version")


@dataclass(frozen=True)
class Option:
    name: str
    heading: str
    help: str
    repeats: bool
    is_path: bool
    commands: frozenset[str]


def _field(position: int, name: str) -> str:
    return str((lib.gpucd_option_field(position, name.encode()) or b"").decode())


def _help(position: int) -> str:
    choices = b", ".join(takewhile(bool, (lib.gpucd_option_choice(position, i) for i in count()))).decode()
    default = _field(position, "default")
    return (
        _field(position, "help")
        + (f" One of {choices}." if choices else "")
        + (f" Default: {default}." if default else "")
    )


def _list_options() -> Iterator[Option]:
    heading = ""
    for position in takewhile(lambda position: _field(position, "name"), count()):
        heading = _field(position, "heading") or heading
        commands = ("train", "update", "predict", "eval")
        yield Option(
            _field(position, "name"),
            heading,
            _help(position),
            bool(_field(position, "repeats")),
            _field(position, "value") in ("FILE", "DATA", "MODEL"),
            frozenset(name for name in commands if lib.gpucd_option_applies(position, name.encode())),
        )


OPTIONS = {parameter_name(option.name): option for option in _list_options()}
PARAMETERS = {
    name: option
    for name, option in OPTIONS.items()
    if ("train" in option.commands or name == "batch_size") and name not in _OF_THE_COMMAND_ALONE
}


def document_parameters() -> str:
    entries = (
        f"{name}\n{textwrap.indent(textwrap.fill(option.help, 84), '    ')}\n"
        for name, option in PARAMETERS.items()
    )
    return "Parameters\n----------\n" + "".join(entries)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return ",".join(f"{_text(key)}={_text(item)}" for key, item in value.items())
    if isinstance(value, Iterable) and _is_list(value):
        return ",".join(map(_text, value))
    return str(value)


def make_options(context: Context, values: Mapping[str, object]) -> Handle:
    options = Handle.of_new(lib.gpucd_options_free, lib.gpucd_options_new())
    for name, value in {"silent": not logger.isEnabledFor(logging.INFO), **values}.items():
        option = OPTIONS[name]
        if isinstance(value, Mapping) and not value:
            continue
        if option.repeats and isinstance(value, Mapping):
            value = [{key: item} for key, item in value.items()]
        for item in value if option.repeats and isinstance(value, Iterable) and _is_list(value) else [value]:
            if option.is_path and not isinstance(item, str | bytes | os.PathLike):
                raise ValueError(f"`{name}` takes a path, not a {type(item).__name__}")
            context.call(lib.gpucd_options_set, options, option.name.encode(), c_text(_text(item)))
    return options
