from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from logitserve.cli.options import DEFAULT_STORE, Json, Name, Store
from logitserve.cli.reading import reads_files
from logitserve.io.options import Reading


@reads_files
def evaluate(
    name: Name,
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Labelled files or folders; - is standard input."),
    ],
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of labels. By default, as in training."),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels of an IDX file of images.")
    ] = None,
    version: Annotated[
        int | None,
        typer.Option(
            "--version", metavar="VERSION", help="Validator this version, not the live one."
        ),
    ] = None,
    against: Annotated[
        int | None,
        typer.Option(metavar="VERSION", help="Count the predictions that differ from this one's."),
    ] = None,
    store: Store = DEFAULT_STORE,
    json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Measure a model on labelled rows, and say which fields have drifted from training.

    \b
    Example:
      logitserve evaluate penguins this_year.csv --against 1
    """
    from msgspec import structs

    from logitserve.cli import evaluate_output as output
    from logitserve.evaluation.evaluate import Comparison, evaluate_files
    from logitserve.store import current_version, load

    reading = replace(reading, labels=labels)
    version = current_version(name, store) if version is None else version
    model, *others = (
        structs.replace(each, target=target or each.target)
        for each in (load(name, store, v) for v in (version, against) if v is not None)
    )
    comparison = Comparison(model, others[0], data, reading) if others else None
    evaluation = evaluate_files(model, data, reading, comparison)
    result = output.Result(name, version, model.classes, evaluation, against, comparison)
    print(output.as_json(result) if json else output.as_text(result))
