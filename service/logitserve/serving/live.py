"""The versions being served, kept in step with the store."""

import logging
import threading
import time
import weakref
from collections.abc import Hashable, Sequence

from logitserve import store
from logitserve.errors import InputError, UnknownModel
from logitserve.model.answer import answer
from logitserve.serving.metrics import Metrics
from logitserve.serving.refusal import Refusal
from logitserve.serving.served import Served
from logitserve.serving.shared_counters import Page

log = logging.getLogger("logitserve")

POLL_SECONDS = 0.2
RETRY_SECONDS = 1.0


class LiveModels:
    """Raises InputError unless every model can be loaded now. Later faults only keep it stale."""

    def __init__(self, names: Sequence[str], folder: store.StorePath) -> None:
        self.metrics = Metrics([Page()])
        self.served: dict[str, Served] = {}
        self.stale: dict[str, str] = {}
        self._folder = folder
        self._stamps: dict[str, Hashable] = {}
        self._retry_at: dict[str, float] = {}
        self._watcher: threading.Thread | None = None
        self.names = tuple(dict.fromkeys(names or [_only_model(folder)]))
        for name in self.names:
            self._load_if_changed(name)

    @property
    def first(self) -> Served:
        return self.served[self.names[0]]

    def get(self, name: str, version: str | None = None) -> Served:
        served = self.served.get(name)
        if served is None:
            raise Refusal(404, f"no such model; this server has {', '.join(self.names)}")
        if version is not None and version != str(served.version):
            raise Refusal(404, f"only the live version is served, which is {served.version}")
        return served

    def count_in(self, metrics: Metrics) -> None:
        """For a new worker, which must not write to its parent's counters."""
        self.metrics = metrics
        for name, old in self.served.items():
            self.served[name] = Served(name, old.version, old.model, metrics)

    def watch(self) -> None:
        """Refresh from now on. A thread does it, since a mounted app is given no lifespan."""
        if self._watcher is None or not self._watcher.is_alive():
            self._watcher = threading.Thread(target=_poll, args=[weakref.ref(self)], daemon=True)
            self._watcher.start()

    def refresh(self, log: logging.Logger = log) -> None:
        for name in self.names:
            if name in self.stale and time.monotonic() < self._retry_at[name]:
                continue
            try:
                if self._load_if_changed(name):
                    facts = {"model": name, "version": self.served[name].version}
                    log.info("Loaded %(model)s version %(version)d", facts)
                self.stale.pop(name, None)
            except (
                Exception
            ) as error:  # Whatever is wrong with the new version, the old one serves.
                self._retry_at[name] = time.monotonic() + RETRY_SECONDS
                if self.stale.get(name) != str(error):
                    self.stale[name] = str(error)
                    reason = "missing" if isinstance(error, UnknownModel) else "damaged"
                    self.metrics.add(1, "reload_failures", name, reason)
                    facts = {"model": name, "version": self.served[name].version, "error": error}
                    log.error("Still serving %(model)s version %(version)d: %(error)s", facts)

    def _load_if_changed(self, name: str) -> bool:
        version = store.current_version(name, self._folder)
        stamp = version, store.stamp(name, self._folder, version)
        if stamp == self._stamps.get(name):
            return False
        model = store.load(name, self._folder, version)
        # Proves that it can predict, and fills its caches before a client has to wait for them.
        answer(model, model.schema.encode_rows([model.schema.example()]))
        self.served[name] = Served(name, version, model, self.metrics)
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
