from typing import Annotated

import typer

from logitserve.cli.options import DEFAULT_STORE, Name, Store


def promote(
    name: Name,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="A stored version's number.")],
    store: Store = DEFAULT_STORE,
) -> None:
    """Make a stored version live. Running servers pick it up.

    \b
    Example:
      logitserve promote penguins 3
    """
    from logitserve.store import writing

    writing.promote(name, version, store)
    print(f"{name} version {version} is live.")
