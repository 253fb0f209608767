"""What `logitserve serve` does: load, listen, and run the workers."""

import ctypes
import logging
import os
import resource
import socket
from collections.abc import Sequence

from logitserve.errors import InputError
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
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_REUSED_BLOCK = 2**23


def serve(
    names: Sequence[str], store: StorePath, host: str, port: int, workers: int, *, access_log: bool
) -> None:
    settings = settings_from_environment()
    models = LiveModels(names, store)
    listener = _listen(host, port)
    most_connections = _allow_connections(settings.max_connections)
    _steady_the_allocator()
    start_logging(access_log=access_log)
    address = f"[{host}]" if ":" in host else host
    facts = {
        "models": ", ".join(f"{s.name} version {s.version}" for s in models.served.values()),
        "url": f"http://{address}:{listener.getsockname()[1]}",
        "workers": workers,
    }
    log.info("Serving %(models)s at %(url)s (workers: %(workers)d)", facts)
    counters = [SharedCounters(shared=True) for _ in range(workers)]
    parent = os.getpid() if workers > 1 else None

    def work(slot: int) -> None:
        models.use_counters(counters, slot)
        Worker(Pipeline(models, settings), most_connections, parent).run([listener])

    if workers == 1:
        work(0)
    else:
        stop_seconds = settings.drain_seconds + settings.shutdown_seconds + 2
        supervise(work, workers, models, listener, stop_seconds)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).partition(" (while")[0]
        message = f"cannot listen on {host} port {port}: {reason}; try another --host or --port"
        raise InputError(message) from None


def _steady_the_allocator() -> None:
    """Have glibc reuse the memory of ordinary batches, and give that of large ones back at once.

    Left to adapt, it first faults in fresh pages for every batch, and later hoards them.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK)
        mallopt(M_TRIM_THRESHOLD, 4 * LARGEST_REUSED_BLOCK)


def _allow_connections(wanted: int) -> int:
    """Raise the limit on open files, and return how many connections it has room for."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted + SPARE_FILES
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(1, allowed - SPARE_FILES)
