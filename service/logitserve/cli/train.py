import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from logitserve.cli.imports import quick_imports
from logitserve.cli.options import DEFAULT_STORE, Json, Store, reads_files
from logitserve.errors import InputError
from logitserve.workflows.options import TrainOptions

IRIS = Path(__file__).parent.parent / "examples" / "iris.csv"


@reads_files
def train(
    data: Annotated[
        list[str] | None,
        Argument(metavar="DATA", help="Files or folders of rows; - is standard input."),
    ] = None,
    example: Annotated[Literal["iris"] | None, Option(help="Train on built-in data.")] = None,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="The model's name. By default, the file's stem."),
    ] = None,
    no_promote: Annotated[
        bool, Option("--no-promote", help="Store the new version without making it live.")
    ] = False,
    require_promotion: Annotated[
        bool, Option("--require-promotion", help="Exit with status 3 if the version is held back.")
    ] = False,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
    *,
    options: TrainOptions,
) -> None:
    """Train a model on labelled rows, and store it as a new version.

    DATA is CSV, Parquet, JSON, a workbook or another common format, compressed or not; a folder
    or zip of them; s3://BUCKET/PATH; or a database, with --query.

    \b
    Examples:
      logitserve train penguins.csv --target species
      logitserve train images.idx.gz --labels labels.idx.gz --name digits
      logitserve train --example iris
    """
    if bool(data) == bool(example):
        raise InputError("name the data to train on, or use --example iris, but not both")
    if no_promote and require_promotion:
        raise InputError("pass --no-promote or --require-promotion, but not both")
    if not data:
        roles = replace(options.roles, target=options.roles.target or "species")
        data, options = [str(IRIS)], replace(options, roles=roles)

    with quick_imports():
        from logitserve.cli import summary
        from logitserve.workflows.train import train_version

    trained = train_version(data, options, name, store, promote=not no_promote)
    print(json.dumps(summary.as_json(trained)) if as_json else summary.as_text(trained))
    if require_promotion and not trained.publication.promoted:
        raise Exit(3)
