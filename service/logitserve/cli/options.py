"""Options and arguments that several commands take."""

from typing import Annotated

import typer

DEFAULT_STORE = "model_store"

Store = Annotated[
    str,
    typer.Option(envvar="LOGITSERVE_STORE", metavar="DIR", help="The folder that holds models."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name in the store.")]
