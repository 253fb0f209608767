"""Counts of recent traffic for drift, in a ring of slots that every worker can read."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from logitserve.drift.detector import Drift, DriftDetector
from logitserve.model.entries import Entries, starts_of
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.rows import Distinct, Rows
from logitserve.serving.metrics.shared_counters import SharedCounters
from logitserve.types import Floats

WINDOW_ROWS, WINDOW_SECONDS = 2000, 24 * 3600
SLOT_ROWS, SLOT_SECONDS = 250, 3600
SLOTS = WINDOW_ROWS // SLOT_ROWS + 1
# A slot holds these, then the counts. WRITTEN is 0 while the slot is changing.
WRITTEN, OPENED, VERSION, COUNTS = range(4)
ROWS = COUNTS
# Rows wait, so that many are counted at once.
MOST_WAITING, WAIT_SECONDS = 256, 0.1
# Past a burst, a worker takes only so many requests a second, and counts for a share of its time.
BURST_SECONDS, REQUEST_RATE, TIME_SHARE = 5.0, 1000, 0.01


class RecentTraffic:
    """A request is sampled if it starts after `resume_at`, by `time.perf_counter`."""

    def __init__(self, counters: SharedCounters, name: str, version: int, model: Model) -> None:
        self._version, self._detector = version, DriftDetector(model)
        # Rounded up, so that versions of nearly one size take turns in one place.
        width = 1 << (COUNTS + self._detector.size - 1).bit_length()
        self._series = "recent", name, str(width)
        offset = counters.offset(*self._series, size=SLOTS * width)
        self._slots = np.asarray(counters.values)[offset : offset + SLOTS * width]
        self.is_on = bool(offset and model.reference)
        self.resume_at = 0.0 if self.is_on else np.inf
        self._rows: list[Rows] = []
        self._decisions: list[Any] = []
        self._warnings: Counts = Counter()
        self._counts: Any = 0
        self._unwritten = 0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, rows: Rows, decisions: Any) -> None:
        if len(self._rows) * len(decisions) >= MOST_WAITING:
            self._count()
        self._rows.append(rows)
        self._decisions.append(decisions)

    def end_request(self, started: float, rows: int, warnings: Counts) -> None:
        """A request's rows share a slot, since a part of a sorted batch would look like drift."""
        if warnings:
            self._warnings.update(warnings)
        self.resume_at = max(self.resume_at, started - BURST_SECONDS) + 1 / REQUEST_RATE
        self._unwritten += rows
        if self._unwritten >= SLOT_ROWS:
            self._write()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(WAIT_SECONDS, self._write)

    def drift(self, workers: Iterable[SharedCounters]) -> tuple[int, list[Drift] | None]:
        """The number of rows in the window, and what has drifted in them, if that can be told."""
        if not self.is_on:
            return 0, None
        self._write()
        slots = [slot for each in workers for slot in self._steady_slots(each)]
        counts = np.zeros(self._detector.size)
        for slot in sorted(slots, key=lambda slot: -slot[WRITTEN]):
            if counts[0] < WINDOW_ROWS and slot[WRITTEN] > time.time() - WINDOW_SECONDS:
                counts += slot[COUNTS : COUNTS + len(counts)]
        return int(counts[0]), self._detector.findings(counts)

    def _steady_slots(self, counters: SharedCounters) -> Sequence[Floats]:
        """Those of this version, but for one that its worker changed while it was copied."""
        if (values := counters.read().get(self._series)) is None:
            return []
        shared = values.reshape(SLOTS, -1)
        written, copy = shared[:, WRITTEN].copy(), shared.copy()
        steady = (shared[:, WRITTEN] == written) & (written > 0)
        return list(copy[steady & (copy[:, VERSION] == self._version)])

    def _count(self) -> None:
        if self._rows:
            started = time.thread_time()
            detector, decisions = self._detector, np.concatenate(self._decisions)
            predicted = detector.model.target.counts(decisions)
            self._counts += detector.count(_stacked(self._rows), predicted, self._warnings)
            self._rows, self._decisions, self._warnings = [], [], Counter()
            self.resume_at += (time.thread_time() - started) / TIME_SHARE

    def _write(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._unwritten = None, 0
        self._count()
        counts, self._counts = self._counts, 0
        if np.ndim(counts):
            slots, now = self._slots.reshape(SLOTS, -1), time.time()
            slot = slots[slots[:, WRITTEN].argmax()]
            is_open = slot[ROWS] < SLOT_ROWS and slot[OPENED] > now - SLOT_SECONDS
            if not (is_open and slot[VERSION] == self._version):
                slot = slots[slots[:, WRITTEN].argmin()]
                slot[WRITTEN] = 0
                slot[OPENED], slot[VERSION], slot[COUNTS:] = now, self._version, 0
            slot[WRITTEN] = 0
            slot[COUNTS : COUNTS + len(counts)] += counts
            slot[WRITTEN] = now


def _stacked(parts: Sequence[Rows]) -> Rows:
    first, gaps = parts[0], None
    if any(part.gaps is not None for part in parts):
        none = np.zeros((max(map(len, parts)), len(first.places)), bool)
        gaps = np.concatenate([none[: len(p)] if p.gaps is None else p.gaps for p in parts])
    objects = {name: _stacked_column([p.objects[name] for p in parts]) for name in first.objects}
    return Rows(first.places, np.concatenate([part.numbers for part in parts]), objects, gaps)


def _stacked_column(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if isinstance(parts[0], Entries):
        counts = np.concatenate([part.starts[1:] - part.starts[:-1] for part in parts])
        columns, values = (
            np.concatenate([getattr(p, key) for p in parts]) for key in ("columns", "values")
        )
        return Entries(starts_of(counts), columns, values)
    each = [part.values[code] for part in parts for code in part.codes.tolist()]
    return Distinct(each, np.arange(len(each)))
