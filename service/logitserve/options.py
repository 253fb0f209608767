"""Options that are declared once, for Python and the command line alike.

An option is a field of an OptionGroup. Groups nest, and callers see one flat list of options.
"""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Literal, Self, cast, get_args, get_origin

from logitserve.errors import InputError

IRREGULAR_FLAGS = {"kinds": "--kind"}

# For the whole process, since messages are made on many threads.
on_command_line = False


def option(default: Any, help: str, metavar: str | None = None, typed: Any = None) -> Any:
    """`typed` is its type on the command line, if that is narrower than in Python."""
    return field(default=default, metadata={"help": help, "metavar": metavar, "typed": typed})


@dataclass(frozen=True)
class OptionGroup:
    """A field that `option` did not make is not offered to callers."""

    title: ClassVar[str]

    def __post_init__(self) -> None:
        for each, choices in _limited(cast(type, type(self))):
            if (value := getattr(self, each.name)) not in (*choices, each.default):
                allowed = " or ".join(map(repr, choices))
                raise InputError(f"{each.name} must be {allowed}, not {value!r}")

    def given(self) -> list[str]:
        """The options that differ from their defaults."""
        return [
            name
            for name, usual in _defaults(cast(type, type(self)))
            if getattr(self, name) != usual
        ]

    @classmethod
    def options(cls) -> Iterator[tuple[type["OptionGroup"], Field[Any]]]:
        """Each option, with the group that declares it."""
        for each in fields(cls):
            if is_group(each.type):
                yield from each.type.options()  # type: ignore[union-attr]
            elif each.metadata:
                yield cls, each

    @classmethod
    def take(cls, given: dict[str, Any]) -> Self:
        """The group, from those of `given` that are its options, which it removes."""
        names, groups = _members(cast(type, cls))
        own = {name: given.pop(name) for name in names if name in given}
        if not (own or groups):
            return cast(Self, _usual(cast(type, cls)))
        return cls(**own, **{name: group.take(given) for name, group in groups.items()})


# These are cached, since looking through the annotations would take a tenth of a small fit.
@cache
def _members(group: Any) -> tuple[list[str], dict[str, Any]]:
    """The group's own options, and the groups within it."""
    own = [f.name for f in fields(group) if f.metadata]
    return own, {f.name: f.type for f in fields(group) if is_group(f.type)}


@cache
def _usual(group: Any) -> Any:
    return group()


@cache
def _limited(group: Any) -> list[tuple[Field[Any], tuple[Any, ...]]]:
    return [(each, choices) for each in fields(group) if (choices := _choices(each.type))]


@cache
def _defaults(group: Any) -> list[tuple[str, Any]]:
    return [(each.name, getattr(group(), each.name)) for _, each in group.options()]


def is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, OptionGroup)


def _choices(kind: Any) -> tuple[Any, ...]:
    """The values of a Literal, or of an optional one."""
    if get_origin(kind) is Literal:
        return get_args(kind)
    parts = get_args(kind)
    return _choices(parts[0]) if parts[1:] == (type(None),) else ()


def flag(name: str) -> str:
    return IRREGULAR_FLAGS.get(name, "--" + name.replace("_", "-"))


def spell(name: str, value: Any = None) -> str:
    """An option as the caller would write it: `--kind a=date`, or `kinds={'a': 'date'}`."""
    if not on_command_line:
        return f"{name}=" if value is None else f"{name}={value!r}"
    if value is None or isinstance(value, bool):
        return flag(f"no_{name}" if value is False else name)
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    words = map(str, value if isinstance(value, list) else [value])
    return " ".join(f"{flag(name)} {shlex.quote(w) if w.isprintable() else repr(w)}" for w in words)


def spell_as_flags(wanted: bool) -> None:
    global on_command_line
    on_command_line = wanted


@contextmanager
def command_line() -> Iterator[None]:
    spell_as_flags(True)
    try:
        yield
    finally:
        spell_as_flags(False)
