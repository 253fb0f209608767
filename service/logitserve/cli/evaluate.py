from enum import StrEnum
from typing import Annotated

import typer

from logitserve.cli.options import DEFAULT_STORE, Json, Name, Store, reads_files
from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.workflows.decisions import Decisions


class FailOn(StrEnum):
    DRIFT = "drift"
    WORSE = "worse"


@reads_files
def evaluate(
    name: Name,
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="Labelled files or folders; - is standard input."),
    ],
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of labels. By default, as in training."),
    ] = None,
    version: Annotated[
        int | None,
        typer.Option("--version", metavar="VERSION", help="Judge this version, not the live one."),
    ] = None,
    against: Annotated[
        int | None,
        typer.Option(metavar="VERSION", help="Count the predictions that differ from this one's."),
    ] = None,
    fail_on: Annotated[
        list[FailOn] | None, typer.Option(help="Exit with status 3 if this holds. Repeatable.")
    ] = None,
    store: Store = DEFAULT_STORE,
    json: Json = False,
    *,
    decisions: Decisions,
    reading: Reading,
) -> None:
    """Measure a model on labelled rows, and say which fields have drifted from training.

    \b
    Example:
      logitserve evaluate penguins this_year.csv --against 1
    """
    if FailOn.WORSE in (fail_on or ()) and against is None:
        raise InputError("--fail-on worse needs --against, the version to compare with")

    from logitserve.cli import evaluate_output as output
    from logitserve.workflows.evaluate import evaluate_version

    result = evaluate_version(
        name,
        store,
        data,
        reading,
        version=version,
        against=against,
        target=target,
        rule=decisions.rule(),
    )
    print(output.as_json(result) if json else output.as_text(result))
    if FailOn.DRIFT in (fail_on or ()) and result.evaluation.drift:
        raise typer.Exit(3)
    if FailOn.WORSE in (fail_on or ()) and result.comparison and result.comparison.is_worse:
        raise typer.Exit(3)
