"""The queue of what is yet to be logged, and the thread that empties it."""

import atexit
import logging
import os
import threading
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import count
from secrets import token_hex

import msgspec
import numpy as np
from msgspec.structs import replace

from logitserve.model.answer import Answer
from logitserve.serving.codecs import Headers
from logitserve.serving.live import LiveModels
from logitserve.serving.prediction_log.files import RotatingFiles
from logitserve.serving.prediction_log.inputs import logged_input
from logitserve.serving.prediction_log.lines import Slices, batch_lines, line
from logitserve.serving.served import ServedModel

log = logging.getLogger("logitserve")

REQUEST_ID = b"x-request-id"
LONGEST_ID = 256
MOST_QUEUED_BYTES = 2**26
WRITE_BYTES = 2**18
FLUSH_SECONDS = 0.05
# Estimates of the memory that waiting rows hold.
PARSED_BYTES_PER_BYTE, ENTRY_BYTES, WARNING_BYTES = 8, 160, 300

_now = datetime.now


class _Line(msgspec.Struct):
    model: str


class PredictionLog:
    """Only the event loop adds to `_queued`, and only the thread to `_taken`, so neither locks."""

    def __init__(self, files: RotatingFiles, models: LiveModels, stop_seconds: float) -> None:
        self._files, self._models, self._stop_seconds = files, models, stop_seconds
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self.close)

    def _reset(self) -> None:
        self._queue: deque[bytes | tuple[int, Iterable[bytes]]] = deque()
        self._queued = self._taken = 0
        self._ids = map(f"{token_hex(8)}-%x".encode().__mod__, count())
        self._thread: threading.Thread | None = None
        self._closing = threading.Event()
        self._last_error = ""

    def request_id(self, headers: Headers) -> bytes:
        given = headers.get(REQUEST_ID)
        return given if given and len(given) <= LONGEST_ID else next(self._ids)

    def add(
        self, request_id: bytes, served: ServedModel, slices: Slices, answer: Answer, size: int
    ) -> None:
        """One row is written out now, which is cheaper than keeping it. `size` is the body's."""
        entry: bytes | tuple[int, Iterable[bytes]]
        text, rows = request_id.decode("utf-8", "replace"), len(answer.predictions)
        if rows == 1:
            (label,), (shares,) = answer.predictions, answer.probabilities.tolist()
            batch, typed = slices[0]
            if type(named := batch[0]) is not dict or typed is not None:
                named = logged_input(served, named, typed, 0)
            entry = line(text, _now(UTC), served, named, 0, label, shares, answer.warnings)
            size = len(entry) + ENTRY_BYTES
        else:
            answer = replace(answer, top_k=None, explanations=None, raw_scores=None)
            lines = batch_lines(text, _now(UTC), served, slices, answer)
            arrays = [batch.nbytes for batch, _ in slices if isinstance(batch, np.ndarray)]
            size = sum(arrays) if len(arrays) == len(slices) else size * PARSED_BYTES_PER_BYTE
            for read in (typed for _, typed in slices if typed is not None):
                size += sum(getattr(a, "nbytes", 0) for a in (read.numbers, *read.objects.values()))
            size += 3 * answer.probabilities.nbytes + WARNING_BYTES * len(answer.warnings)
            size += 8 * ENTRY_BYTES
            entry = size, lines
        waiting = self._queued - self._taken
        if waiting and waiting + size > MOST_QUEUED_BYTES:
            self._models.counters.add(rows, "log_dropped_rows", served.name, "backlog")
            return
        self._queued += size
        self._queue.append(entry)
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def close(self) -> None:
        """Waits for all that is queued, unless the disk hangs."""
        self._closing.set()
        if thread := self._thread:
            thread.join(self._stop_seconds)
            if thread.is_alive():
                log.error("Stopping before the prediction log could be written")
        self._thread = None

    def _run(self) -> None:
        while not self._closing.wait(FLUSH_SECONDS):
            self._flush(len(self._queue))
        self._flush(len(self._queue))
        self._files.close()

    def _flush(self, entries: int) -> None:
        chunks: list[bytes] = []
        held, most = 0, min(WRITE_BYTES, self._files.file_size // 2)
        for _ in range(entries):
            entry = self._queue.popleft()
            size, lines = (len(entry) + ENTRY_BYTES, [entry]) if isinstance(entry, bytes) else entry
            for chunk in lines:
                chunks.append(chunk)
                if (held := held + len(chunk)) >= most:
                    self._write(chunks)
                    chunks, held = [], 0
            self._taken += size
        if chunks:
            self._write(chunks)

    def _write(self, chunks: list[bytes]) -> None:
        """Each chunk has whole lines of one model."""
        try:
            self._files.append(b"".join(chunks))
            self._last_error = ""
        except OSError as error:
            for chunk in chunks:
                name = msgspec.json.decode(chunk[: chunk.index(b"\n")], type=_Line).model
                self._models.counters.add(chunk.count(b"\n"), "log_dropped_rows", name, "error")
            if self._last_error != (reason := str(error.strerror)):
                log.error("Dropping lines of the prediction log: %(error)s", {"error": reason})
                self._last_error = reason
