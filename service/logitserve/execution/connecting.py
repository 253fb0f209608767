"""From the address that a user gave to a Cluster."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

from logitserve.errors import InputError, ResourceError
from logitserve.execution.machine import usable_cpus
from logitserve.execution.memory import MemoryBudget
from logitserve.options import spell

try:
    import dask
    import distributed
except ModuleNotFoundError:
    raise InputError("a cluster needs Dask: pip install 'logitserve[dask]'") from None

from logitserve.execution.cluster import Cluster

CONNECT_SECONDS = 5


@contextmanager
def connect(address: str, budget: MemoryBudget | None) -> Iterator[Cluster]:
    """The address `local` starts a worker for each core. `budget` holds for each worker."""
    with ExitStack() as stack:
        # A failure is reported once, by our own error, and not also by Dask's tracebacks.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        if local := address == "local":
            address = _start_local(stack)
            budget = budget or MemoryBudget(MemoryBudget.of(None).size // (usable_cpus() + 1))
        _check_scheduler(address)
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
        stack.callback(_close, client)
        if local:  # Ctrl-C should reach only this process, which then closes the workers.
            client.run(os.setpgrp)
        yield Cluster(client, budget)


def _close(client: Any) -> None:
    """One that has lost its scheduler closes itself, and a second closing can then fail."""
    with suppress(Exception, asyncio.CancelledError):
        client.close()


def _check_scheduler(address: str) -> None:
    """A client would wait for ever on a port that is open but silent."""

    async def kind() -> Any:
        security = distributed.Security().get_connection_args("client")
        async with distributed.rpc(address, connection_args=security) as server:
            return (await server.identity())["type"]

    try:
        distributed.comm.addressing.get_address_host_port(address)
    except ValueError:
        raise InputError(
            f"{spell('cluster')} takes `local` or an address like tcp://HOST:8786, not {address!r}"
        ) from None
    with suppress(Exception):  # Another protocol's reply can fail in any way.
        if asyncio.run(asyncio.wait_for(kind(), CONNECT_SECONDS)) == "Scheduler":
            return
    raise ResourceError(
        f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s; "
        "check the address and port, and that `dask scheduler` runs there"
    )


def _start_local(stack: ExitStack) -> str:
    folder = stack.enter_context(TemporaryDirectory(prefix="logitserve-"))
    stack.enter_context(dask.config.set({"temporary-directory": folder}))
    cluster = distributed.LocalCluster(
        n_workers=usable_cpus(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
    return str(stack.enter_context(cluster).scheduler_address)
