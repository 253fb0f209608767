import json
from typing import Annotated, Literal

import typer

from logitserve.cli.options import DEFAULT_STORE, Json, Name, Store, reads_files
from logitserve.cli.text import columns
from logitserve.errors import InputError
from logitserve.io.options import Reading

CLASS_MIX = "(mix of classes)"


@reads_files
def drift(
    name: Name,
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA...", help="Files, folders or a prediction log; - is standard input."
        ),
    ],
    version: Annotated[
        int | None,
        typer.Option("--version", metavar="VERSION", help="Compare with this version's training."),
    ] = None,
    fail_on: Annotated[
        Literal["drift"] | None, typer.Option(help="Exit with status 3 if anything has drifted.")
    ] = None,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Say which fields of new rows have drifted from training. It needs no labels.

    \b
    Example:
      logitserve drift penguins this_month.csv --fail-on drift
    """
    from logitserve.evaluation.drift import drift_in_files
    from logitserve.store import current_version, load

    version = current_version(name, store) if version is None else version
    rows, found = drift_in_files(load(name, store, version), data, reading)
    if found is None:
        raise InputError(f"{name} was trained elsewhere, so there is nothing to compare rows with")
    if as_json:
        entries = [each._asdict() for each in found]
        print(json.dumps({"name": name, "version": version, "rows": rows, "drift": entries}))
    elif found:
        print(f"Drifted from the training of {name} version {version}, in {rows:,} rows:")
        print(columns([(field or CLASS_MIX, message) for field, message in found], "  "))
    else:
        print(f"No drift from the training of {name} version {version} was found in {rows:,} rows.")
    if fail_on and found:
        raise typer.Exit(3)
