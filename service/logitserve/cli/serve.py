import os
from typing import Annotated

import typer

from logitserve.cli.options import DEFAULT_STORE, Store
from logitserve.execution.machine import usable_cpus

BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def serve(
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
        int,
        typer.Option(
            envvar=["LOGITSERVE_PORT", "PORT"],
            min=0,
            max=65535,
            metavar="N",
            help="The port; 0 picks a free one.",
        ),
    ] = 8000,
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

    server.serve(names or [], store, host, port, workers or usable_cpus(), access_log=access_log)
