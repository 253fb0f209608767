"""The parent of several workers. They are forked, so they share its memory and start at once."""

import logging
import multiprocessing
import signal
import socket
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from logitserve.serving.live import POLL_SECONDS, LiveModels

log = logging.getLogger("logitserve")
quiet = logging.Logger("quiet", logging.CRITICAL)

SECONDS_BETWEEN_STARTS = 1.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def supervise(
    work: Callable[[int], None],
    count: int,
    models: LiveModels,
    listener: socket.socket,
    stop_seconds: float,
) -> None:
    """Keep `work(slot)` running in each of `count` processes until SIGTERM or SIGINT."""
    stopping: list[int] = []  # The signals that have come.

    def run(slot: int) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        work(slot)

    def start(slot: int) -> tuple[BaseProcess, float]:
        process = multiprocessing.get_context("fork").Process(target=run, args=[slot])
        # Held back, lest the child take a signal with its parent's handler and never stop.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        return process, time.monotonic()

    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: stopping.append(received))
    workers = [start(slot) for slot in range(count)]
    while not stopping:
        wait([process.sentinel for process, _ in workers if process.is_alive()], POLL_SECONDS)
        models.refresh(quiet)  # A replacement starts with the last version that loaded.
        for slot, (process, started) in enumerate(workers):
            due = time.monotonic() - started > SECONDS_BETWEEN_STARTS
            if due and not process.is_alive() and not stopping:
                facts = {"worker": process.pid, "status": process.exitcode}
                log.error("Replacing worker %(worker)d, which ended with status %(status)d", facts)
                workers[slot] = start(slot)
    listener.close()
    deadline = time.monotonic() + stop_seconds
    for process, _ in workers:
        process.terminate()
    for process, _ in workers:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
