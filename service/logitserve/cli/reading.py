"""The options of every command that reads data files."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer
from typer import Option

from logitserve.io.options import KINDS, Case, Reading, Roles


def _reading(
    encoding: Annotated[
        str, Option(metavar="NAME", help="The text encoding, such as cp1252 or utf-16.")
    ] = "utf-8",
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    no_header: Annotated[
        bool, Option("--no-header", help="The file has no header: name its columns 1, 2, 3...")
    ] = False,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark, for values like 1,234.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="The order of dates like 01/02/2024.")
    ] = None,
    first_index: Annotated[
        int | None,
        Option(min=0, max=1, metavar="0|1", help="The number of a LibSVM file's first feature."),
    ] = None,
) -> Reading:
    return Reading(encoding, sheet, not no_header, decimal, dates, first_index)


def _roles(
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="A column that says how much each row counts.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=KIND", help=f"Read a column as: {', '.join(KINDS)}. Repeatable."),
    ] = None,
    case: Annotated[
        Case | None,
        Option(help="Whether names that differ only in letter case are one name."),
    ] = None,
    na_label: Annotated[
        Literal["class", "missing"] | None,
        Option(help="Whether NA and the like, in a target of text, are classes."),
    ] = None,
) -> Roles:
    kinds: dict[str, Any] = {}
    for pair in kind or []:
        column, _, chosen = pair.rpartition("=")
        if not column:
            raise typer.BadParameter("expected COLUMN=KIND", param_hint="--kind")
        kinds[column] = chosen
    return Roles(target, weight, tuple(drop or ()), kinds, case, na_label)


GROUPS: dict[str, Callable[..., object]] = {"roles": _roles, "reading": _reading}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Show the command's `reading` and `roles` parameters as the options that make them."""
    own = inspect.signature(command).parameters
    groups = {name: inspect.signature(GROUPS[name]).parameters for name in own if name in GROUPS}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (groups[name].values() if name in groups else [own[name]])
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, options in groups.items():
            given[name] = GROUPS[name](**{option: given.pop(option) for option in options})
        _spare_arrow_pandas()
        command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _spare_arrow_pandas() -> None:
    """Arrow tries once to load pandas, which would be a third of a small command's time."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.array([])
    sys.meta_path.remove(finder)
