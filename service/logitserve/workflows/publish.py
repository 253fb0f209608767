"""Storing a model as a new version, which goes live unless that is unsafe."""

import logging
import posixpath
from dataclasses import dataclass

from msgspec import structs

from logitserve.errors import InputError, UnknownModel
from logitserve.gate.contract import inherit
from logitserve.gate.evidence import Evidence
from logitserve.gate.review import review
from logitserve.model.model import Model
from logitserve.report import render
from logitserve.store import DEFAULT_STORE, StorePath, check_name, formats, load
from logitserve.store.backends import backend
from logitserve.store.history import History
from logitserve.store.layout import REPORT, key
from logitserve.store.reading import command
from logitserve.store.writing import add_version

log = logging.getLogger("logitserve")


@dataclass(frozen=True)
class Publication:
    """`model` is as it was stored. `objections` say why it may not go live by itself."""

    model: Model
    version: int
    folder: str
    promoted: bool
    objections: tuple[str, ...]


def publish(
    model: Model, name: str, store: StorePath = DEFAULT_STORE, *, promote: bool = True
) -> int:
    """Store `model` as the next version of `name`, and return its number.

    It takes over the live version's order of fields, and goes live unless `promote` is false or
    the promotion gate holds it back. The gate's reasons are logged as a warning.
    """
    result = store_version(model, name, store, promote=promote)
    if promote and not result.promoted:
        log.warning(
            "Version %d of %r is stored but not live: %s. To make it live: %s",
            result.version,
            name,
            "; ".join(result.objections),
            command(store, "promote", name, result.version),
        )
    return result.version


def store_version(model: Model, name: str, store: StorePath, *, promote: bool) -> Publication:
    check_name(name)
    formats.check_weights(model)
    evidence = Evidence.find(model)
    with backend(store).writing():
        history = History(name, store)
        stored = _reviewed(model, evidence, name, store, history.live)
        files, objections = formats.encode(stored), _objections(stored)
        version = add_version(
            name, store, lambda number: files | {REPORT: render(stored, name, number).encode()}
        )
        # Where writers cannot take turns, another may have changed the live version meanwhile.
        while promote and not objections and not history.make_live(version):
            history = History(name, store)
            if (history.live or 0) > version:
                objections = (f"the later version {history.live} went live meanwhile",)
            else:
                objections = _objections(_reviewed(stored, evidence, name, store, history.live))
    folder = posixpath.join(store, key(name, version))
    return Publication(stored, version, folder, promote and not objections, objections)


def _reviewed(
    model: Model, evidence: Evidence | None, name: str, store: StorePath, live_version: int | None
) -> Model:
    """`model` with the live version's contract, and the gate's findings."""
    try:
        live = load(name, store, live_version)
        heir = inherit(model, live)
        return structs.replace(heir, review=review(heir, evidence, live, live_version))
    except InputError as error:
        found = review(model, evidence)
        if live_version is not None or not isinstance(error, UnknownModel):
            reason = f"it cannot be compared with the live version ({error})"
            found = structs.replace(found, objections=(*found.objections, reason))
        return structs.replace(model, review=found)


def _objections(model: Model) -> tuple[str, ...]:
    return model.review.objections if model.review else ()
