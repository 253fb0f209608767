import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from logitserve.cli.options import DEFAULT_STORE, Json, Store
from logitserve.cli.reading import reads_files
from logitserve.errors import InputError
from logitserve.io.options import Reading, Roles

IRIS = Path(__file__).parent.parent / "examples" / "iris.csv"


@reads_files
def train(
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DATA", help="Files or folders of rows; - is standard input."),
    ] = None,
    *,
    roles: Roles,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels of IDX images.")
    ] = None,
    example: Annotated[
        Literal["iris"] | None, typer.Option(help="Train on built-in data instead.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="The model's name. By default, the data file's stem."
        ),
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows to measure quality on, never to fit.")
    ] = None,
    test_labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels of --test's IDX images.")
    ] = None,
    C: Annotated[
        float | None,
        typer.Option(
            "--C",
            metavar="NUMBER",
            help="The inverse of the penalty's strength; inf for none. By default, it is chosen "
            "on held-out log-loss.",
        ),
    ] = None,
    method: Annotated[
        Literal["softmax", "ovr"], typer.Option(help="Softmax regression, or one-vs-rest.")
    ] = "softmax",
    l1_ratio: Annotated[
        float, typer.Option(metavar="R", help="The penalty's share of L1, from 0 to 1.")
    ] = 0.0,
    scale: Annotated[
        Literal["auto", "none"], typer.Option(help="Whether the penalty sees scaled features.")
    ] = "auto",
    class_weight: Annotated[
        Literal["balanced"] | None, typer.Option(help="Give each class the same total weight.")
    ] = None,
    solver: Annotated[
        Literal["auto", "gd"], typer.Option(help="gd is plain gradient descent, for reference.")
    ] = "auto",
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="The most memory to use, such as 1GiB; rows that do not fit go to disk. By "
            "default, most of what is available.",
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Train on this Dask scheduler's workers; local starts some."
        ),
    ] = None,
    no_promote: Annotated[
        bool, typer.Option("--no-promote", help="Store the new version without making it live.")
    ] = False,
    reading: Reading,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Train a model on labelled rows, and store it as a new version.

    DATA is CSV, TSV, Parquet, JSON Lines, a workbook, .npz, IDX or LibSVM.

    \b
    Examples:
      logitserve train penguins.csv --target species
      logitserve train images.idx.gz --labels labels.idx.gz --name digits
      logitserve train --example iris
    """
    if bool(data) == bool(example):
        raise InputError("name the data to train on, or use --example iris, but not both")
    if not data:
        data, roles = [IRIS], replace(roles, target=roles.target or "species")
    if test_labels and not test:
        raise InputError("--test-labels needs --test")
    for path in (test, test_labels):
        if path and str(path) != "-" and not path.exists():
            raise InputError(f"there is no file {path}")

    from msgspec import structs

    from logitserve.cli import summary
    from logitserve.execution.resources import claim
    from logitserve.ingest.files import open_dataset
    from logitserve.store import check_name
    from logitserve.store.backends import backend
    from logitserve.training.settings import Settings
    from logitserve.training.train import train as train_model
    from logitserve.workflows.publish import store_version

    name = _default_name(data[0]) if name is None else name
    check_name(name)
    backend(store).check_writable()
    settings = Settings(C, method, l1_ratio, scale, class_weight, solver, assess=test is None)
    with claim(memory, cluster) as resources:
        reading = replace(reading, batch_memory=resources.batch_memory)
        with open_dataset(data, replace(reading, labels=labels), roles, resources) as dataset:
            model = train_model(dataset, settings)
        notes = dataset.notes
        if test:
            from logitserve.evaluation.evaluate import quality_on_files

            reading = replace(reading, labels=test_labels)
            quality, remarks = quality_on_files(model, [test], reading, resources.cluster)
            model, notes = structs.replace(model, quality=quality), notes + remarks
    publication = store_version(model, name, store, promote=not no_promote)
    outcome = summary.Outcome(name, store, model, publication, notes)
    print(json.dumps(summary.as_json(outcome)) if as_json else summary.as_text(outcome))


def _default_name(path: Path) -> str:
    """The stem, less what a name cannot start with. That leaves nothing of standard input's `-`."""
    from logitserve.io.inputs import plain_name

    stem = path.resolve().name if path.is_dir() else plain_name(path).stem
    return stem.lstrip(".- ").rstrip() or "model"
