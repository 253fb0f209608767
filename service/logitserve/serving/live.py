"""The versions being served, kept in step with the store."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Hashable, Sequence

from logitserve import store
from logitserve.errors import InputError, ResourceError, UnknownModel
from logitserve.model.answer import answer
from logitserve.serving.metrics.shared_counters import Series, SharedCounters
from logitserve.serving.refusal import Refusal
from logitserve.serving.served import ServedModel
from logitserve.store.backends import backend
from logitserve.store.backends.folder import Folder
from logitserve.store.mirror import Mirror
from logitserve.store.sharing import load_shared

log = logging.getLogger("logitserve")

POLL_SECONDS = 0.2
RETRY_SECONDS = 1.0
REASONS: dict[type, str] = {UnknownModel: "missing", ResourceError: "unreachable"}


class LiveModels:
    """Raises InputError unless every model can be loaded now. Later faults only keep it stale.

    A `pinned` version is served whatever is promoted.
    """

    def __init__(
        self, names: Sequence[str], folder: store.StorePath, pinned: int | None = None
    ) -> None:
        self.pinned = pinned
        self.counters = SharedCounters()
        self.all_counters = [self.counters]
        self.served: dict[str, ServedModel] = {}
        self.stale: dict[str, str] = {}
        self._stamps: dict[str, Hashable] = {}
        self._retry_at: dict[str, float] = {}
        self.names = tuple(dict.fromkeys(names or [_only_model(folder)]))
        if pinned is not None and len(self.names) > 1:
            raise InputError("--version is for one model, since each numbers its own versions")
        local = isinstance(backend(folder), Folder)
        self._mirror = None if local else Mirror(folder, self.names, pinned)
        self._folder = self._mirror.folder if self._mirror else folder
        for name in self.names:
            self._load_if_changed(name)

    @property
    def first(self) -> ServedModel:
        return self.served[self.names[0]]

    def get(self, name: str, version: str | None = None) -> ServedModel:
        served = self.served.get(name)
        if served is None:
            raise Refusal(404, f"no such model; this server has {', '.join(self.names)}")
        if version is not None and version != str(served.version):
            raise Refusal(404, f"the only version served is {served.version}")
        return served

    def use_counters(self, all_counters: list[SharedCounters], own: int) -> None:
        """For a new worker, which must not write to its parent's counters."""
        self.all_counters, self.counters = all_counters, all_counters[own]
        for name, old in self.served.items():
            self.served[name] = ServedModel(name, old.version, old.model, self.counters)

    def gauges(self) -> dict[Series, float]:
        gauges: dict[Series, float] = {("model_stale", n): n in self.stale for n in self.names}
        for name, served in list(self.served.items()):
            gauges["model_version", name] = served.version
            rows, found = served.recent.drift(self.all_counters)
            if found is not None:
                drifted = {each.field or "" for each in found}
                gauges["drift_rows", name] = rows
                gauges |= {("drift", name, f): f in drifted for f in ("", *served.field_names)}
        return gauges

    def watch(self) -> None:
        """Refresh from now on. A thread does it, since a mounted app is given no lifespan."""
        reference = weakref.ref(self)

        def start() -> None:
            threading.Thread(target=_poll, args=[reference], daemon=True).start()

        start()
        os.register_at_fork(after_in_child=start)

    def refresh(self, log: logging.Logger = log) -> None:
        for name in () if self.pinned else self.names:
            if name in self.stale and time.monotonic() < self._retry_at[name]:
                continue
            try:
                if self._load_if_changed(name):
                    facts = {"model": name, "version": self.served[name].version}
                    log.info("Loaded %(model)s version %(version)d", facts)
                if self._mirror:
                    self._mirror.check(name)
                self.stale.pop(name, None)
            except Exception as error:  # Whatever is wrong, the old version serves.
                self._retry_at[name] = time.monotonic() + RETRY_SECONDS
                if self.stale.get(name) != str(error):
                    self.stale[name] = str(error)
                    reason = REASONS.get(type(error), "damaged")
                    self.counters.add(1, "reload_failures", name, reason)
                    facts = {"model": name, "version": self.served[name].version, "error": error}
                    log.error("Still serving %(model)s version %(version)d: %(error)s", facts)

    def _load_if_changed(self, name: str) -> bool:
        version = self.pinned or store.current_version(name, self._folder)
        stamp = version, store.stamp(name, self._folder, version)
        if stamp == self._stamps.get(name):
            return False
        # What is loaded before the workers are forked is shared already.
        load = load_shared if name in self.served else store.load
        model = load(name, self._folder, version)
        # Proves that it can predict, and fills its caches before a client has to wait for them.
        answer(model, model.schema.read_rows([model.schema.example()]))
        self.served[name] = ServedModel(name, version, model, self.counters)
        self._stamps[name] = stamp
        return True


def _poll(reference: "weakref.ref[LiveModels]") -> None:
    while models := reference():
        models.refresh()
        del models
        time.sleep(POLL_SECONDS)


def _only_model(folder: store.StorePath) -> str:
    match store.names(folder):
        case [name]:
            return name
        case []:
            raise InputError(f"{folder} holds no models; make one with `logitserve train`")
        case names:
            raise InputError(f"{folder} holds several models; name any of: {', '.join(names)}")
