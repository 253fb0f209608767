"""Storing a model as a new version, which goes live unless that is unsafe."""

import logging
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from logitserve.errors import DamagedModel, UnknownModel
from logitserve.model.model import Model
from logitserve.report import render
from logitserve.store import DEFAULT_STORE, StorePath, Summary, check_name, formats, summary
from logitserve.store.backends import backend
from logitserve.store.history import History
from logitserve.store.layout import MANIFEST, REPORT, key
from logitserve.store.reading import command
from logitserve.store.writing import add_version

log = logging.getLogger("logitserve")

MOST_LISTED = 5


@dataclass(frozen=True)
class Publication:
    """`objections` say why it is unsafe for this version to go live by itself."""

    version: int
    folder: str
    promoted: bool
    objections: tuple[str, ...]


def publish(
    model: Model, name: str, store: StorePath = DEFAULT_STORE, *, promote: bool = True
) -> int:
    """Store `model` as the next version of `name`, and return its number.

    It goes live unless `promote` is false, it did not converge, or its target, classes or
    fields differ from the live version's. The last two are logged as a warning.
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
    contents = formats.encode(model)
    contents[REPORT] = render(model, name).encode()
    candidate = formats.decode_summary(contents[MANIFEST])
    objections = [] if model.converged else ["the fit did not converge"]
    with backend(store).writing():
        history = History(name, store)
        try:
            objections += breaking_changes(summary(name, store), candidate)
        except UnknownModel:
            pass
        except DamagedModel as error:
            objections.append(f"it cannot be compared with the live version ({error})")
        version = add_version(name, store, lambda _: contents)
        promoted = promote and not objections and history.make_live(version)
    folder = posixpath.join(store, key(name, version))
    return Publication(version, folder, promoted, tuple(objections))


def breaking_changes(live: Summary, new: Summary) -> list[str]:
    """What callers of `live` would trip over in `new`."""
    changes = []
    if live.target != new.target:
        changes.append(f"the target changes from {live.target!r} to {new.target!r}")
    changes += _differences("classes", live.classes, new.classes)
    changes += _differences("fields", [f.name for f in live.fields], [f.name for f in new.fields])
    before = {field.name: field for field in live.fields}
    retyped = [field for field in new.fields if before.get(field.name, field) != field]
    changes += [
        f"field {field.name!r} changes from {before[field.name].form} to {field.form}"
        for field in retyped[:MOST_LISTED]
    ]
    return changes


def _differences(noun: str, live: Sequence[object], new: Sequence[object]) -> list[str]:
    if live == new:
        return []
    changes = [
        f"it {verb} the {noun} {_listed(items)}"
        for verb, items in (("drops", _without(live, new)), ("adds", _without(new, live)))
        if items
    ]
    return changes or [f"the {noun} change order"]


def _without(items: Sequence[object], others: Sequence[object]) -> list[object]:
    unwanted = set(others)
    return [item for item in items if item not in unwanted]


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(map(repr, items[:MOST_LISTED])) + more
