"""The parent of several workers. They are forked, so they share its memory and start at once."""

import logging
import mmap
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from logitserve.serving.live import POLL_SECONDS, LiveModels

log = logging.getLogger("logitserve")
quiet = logging.Logger("quiet", logging.CRITICAL)

SECONDS_BETWEEN_STARTS = 1.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def supervise(
    work: Callable[[int, Callable[[], bool]], None],
    count: int,
    models: LiveModels,
    listener: socket.socket,
    hang_seconds: float,
    stop_seconds: float,
) -> None:
    """Keep `work(slot, heartbeat)` running in each of `count` processes until SIGTERM or SIGINT.

    One that does not call `heartbeat` for `hang_seconds` is killed and replaced.
    """
    # Our polls since each worker's last heartbeat. A clock would run on while all are frozen.
    silences, parent = memoryview(mmap.mmap(-1, 8 * count)).cast("q"), os.getpid()
    stopping: list[int] = []  # The signals that have come.

    def run(slot: int) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

        def heartbeat() -> bool:
            silences[slot] = 0
            return os.getppid() == parent

        work(slot, heartbeat)

    def start(slot: int) -> tuple[BaseProcess, float]:
        silences[slot] = 0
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
        time.sleep(POLL_SECONDS)  # Never less, as each poll counts against a silent worker.
        models.refresh(quiet)  # A replacement starts with the last version that loaded.
        for slot, (process, started) in enumerate(workers):
            silences[slot] += 1
            if silences[slot] == int(hang_seconds / POLL_SECONDS) and process.is_alive():
                log.error("Killing worker %(worker)d, which hangs", {"worker": process.pid})
                process.kill()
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
