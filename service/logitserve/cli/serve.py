import os
from pathlib import Path
from typing import Annotated

import typer

from logitserve.cli.options import DEFAULT_STORE, Store, Strict
from logitserve.execution.machine import usable_cpus
from logitserve.serving.platforms import default_port, platform_store

IMAGE_STORE = "/model_store"
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def serve(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            envvar="LOGITSERVE_MODELS",
            help="The models to serve. Default: the store's only model.",
        ),
    ] = None,
    host: Annotated[
        str,
        typer.Option(envvar="LOGITSERVE_HOST", metavar="ADDRESS", help="The address to listen on."),
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help="The port; 0 picks a free one. Default: LOGITSERVE_PORT, PORT or 8000.",
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            envvar="LOGITSERVE_WORKERS",
            min=1,
            metavar="N",
            help="Processes that answer requests. Default: one for each usable CPU.",
        ),
    ] = None,
    access_log: Annotated[
        bool,
        typer.Option("--access-log", envvar="LOGITSERVE_ACCESS_LOG", help="Log every request."),
    ] = False,
    version: Annotated[
        int | None,
        typer.Option(
            envvar="LOGITSERVE_MODEL_VERSION",
            min=1,
            metavar="N",
            help="Serve this version, and ignore promotions.",
        ),
    ] = None,
    log_predictions: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Record each row and its answer in this folder."),
    ] = None,
    strict: Strict = None,
    store: Store = DEFAULT_STORE,
) -> None:
    """Serve the live versions of models over HTTP, and follow promotions and rollbacks.

    Set LOGITSERVE_API_KEY to require `Authorization: Bearer KEY`.

    \b
    Example:
      logitserve serve penguins --host 0.0.0.0 --port 8080
    """
    # Each worker has one core to itself. BLAS reads these when NumPy is first imported.
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    from logitserve.serving import server

    source = context.get_parameter_source("store")
    if store in (DEFAULT_STORE, IMAGE_STORE) and source and source.name != "COMMANDLINE":
        store = platform_store() or store
    server.serve(
        names or [],
        store,
        host,
        default_port() if port is None else port,
        workers or usable_cpus(),
        access_log=access_log,
        version=version,
        log_predictions=log_predictions,
        strict=",".join(strict) if strict else None,
    )
