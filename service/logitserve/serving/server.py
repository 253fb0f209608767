"""What `logitserve serve` does: load, listen, and run the workers."""

import logging
import resource
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

from logitserve.errors import InputError
from logitserve.execution.machine import set_malloc_thresholds
from logitserve.serving.http.worker import Worker
from logitserve.serving.live import LiveModels
from logitserve.serving.logs import start_logging
from logitserve.serving.metrics.shared_counters import SharedCounters
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.settings import settings_from_environment
from logitserve.serving.supervisor import supervise
from logitserve.store import StorePath

log = logging.getLogger("logitserve")

SPARE_FILES = 64
# Left to adapt, glibc first faults in fresh pages for every batch, and later hoards them.
LARGEST_REUSED_BLOCK = 2**23


def serve(
    names: Sequence[str],
    store: StorePath,
    host: str,
    port: int,
    workers: int,
    *,
    access_log: bool,
    version: int | None,
    log_predictions: Path | None,
    strict: str | None,
) -> None:
    settings = settings_from_environment(log_predictions=log_predictions, strict=strict)
    models = LiveModels(names, store, version)
    pipeline = Pipeline(models, settings)
    listener = _listen(host, port)
    most_connections = _allow_connections(settings.max_connections)
    set_malloc_thresholds(mmap=LARGEST_REUSED_BLOCK, trim=4 * LARGEST_REUSED_BLOCK)
    start_logging(access_log=access_log)
    address = f"[{host}]" if ":" in host else host
    facts = {
        "models": ", ".join(f"{s.name} version {s.version}" for s in models.served.values()),
        "url": f"http://{address}:{listener.getsockname()[1]}",
        "workers": workers,
    }
    log.info("Serving %(models)s at %(url)s (workers: %(workers)d)", facts)
    counters = [SharedCounters(shared=True) for _ in range(workers)]

    def work(slot: int, heartbeat: Callable[[], bool]) -> None:
        models.use_counters(counters, slot)
        Worker(pipeline, most_connections, heartbeat).run([listener])
        if pipeline.log:
            pipeline.log.close()

    if workers == 1:
        work(0, lambda: True)
    else:
        stop_seconds = settings.drain_seconds + settings.shutdown_seconds + 2
        stop_seconds += settings.shutdown_seconds if pipeline.log else 0
        supervise(work, workers, models, listener, settings.hang_seconds, stop_seconds)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).partition(" (while")[0]
        message = f"cannot listen on {host} port {port}: {reason}; try another --host or --port"
        raise InputError(message) from None


def _allow_connections(wanted: int) -> int:
    """Raise the limit on open files, and return how many connections it has room for."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted + SPARE_FILES
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(1, allowed - SPARE_FILES)
