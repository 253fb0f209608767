"""Options and arguments that several commands take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field
from functools import wraps
from inspect import Parameter, Signature, signature
from itertools import starmap
from typing import Annotated, Any, get_origin

import typer

from logitserve.cli.imports import load_arrow_without_pandas, quick_imports
from logitserve.options import flag, is_group

DEFAULT_STORE = "model_store"

Store = Annotated[
    str,
    typer.Option(envvar="LOGITSERVE_STORE", metavar="DIR", help="The folder that holds models."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Strict = Annotated[
    list[str] | None,
    typer.Option(metavar="all|KIND", help="Refuse rows that get this kind of warning. Repeatable."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name in the store.")]


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Show each parameter that is an OptionGroup as the options in it."""
    own = signature(command).parameters.values()
    groups = {each.name: each.annotation for each in own if is_group(each.annotation)}
    titled = [(owner.title, option) for each in groups.values() for owner, option in each.options()]
    options = [option for _, option in titled]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.name not in groups]
    parameters += starmap(_parameter, titled)

    @wraps(command)
    def run(**given: Any) -> None:
        given |= {option.name: _value(option, given[option.name]) for option in options}
        given["logged_model"] = given.get("logged_model") or given.get("name")
        made = {name: group.take(given) for name, group in groups.items()}
        with quick_imports():
            load_arrow_without_pandas()
        command(**given, **made)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(title: str, option: Field[Any]) -> Parameter:
    name, default, facts = option.name, option.default, option.metadata
    kind, spelling = facts["typed"] or option.type, flag(name)
    if get_origin(kind) in (Sequence, Mapping):
        kind, default = list[str] | None, None
    elif default is True:
        spelling, default = flag(f"no_{name}"), False
    described = typer.Option(
        spelling, help=facts["help"], metavar=facts["metavar"], rich_help_panel=title
    )
    annotation = Annotated[kind, described]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(option: Field[Any], typed: Any) -> Any:
    if typed is None:
        return option.default
    if get_origin(option.metadata["typed"] or option.type) is Mapping:
        pairs = dict(pair.rpartition("=")[::2] for pair in typed)
        if "" in pairs:
            expected = f"expected {option.metadata['metavar']}"
            raise typer.BadParameter(expected, param_hint=flag(option.name))
        return pairs
    return not typed if option.default is True else typed
