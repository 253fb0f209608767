"""Format 1, in which each field held its own term. It is read by way of format 2."""

from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from logitserve.drift.histograms import reference_of
from logitserve.drift.measures import Level, grouped
from logitserve.drift.words import MOST_WORDS
from logitserve.model.fields import Category, Date
from logitserve.model.model import Model
from logitserve.model.reference import CommonWords, Reference
from logitserve.model.terms.words import Words
from logitserve.store.formats import v2

# For each kind of field: its term, and the attributes that were really the term's.
TERMS = {
    "number": ("linear", ["offset"]),
    "boolean": ("linear", []),
    "category": ("levels", []),
    "date": ("calendar", []),
    "text": ("words", ["words", "pairs", "rarity", "length"]),
    "vector": ("elements", ["offset"]),
}


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    fields: list[dict[str, Any]]
    ignored: list[str]
    target: str | None
    classes: list[int | str]
    link: str
    coef: dict[str, str]
    centred_intercept: dict[str, str]
    guard: dict[str, Any]
    settings: dict[str, Any] | None
    quality: dict[str, Any] | None


def model_of(manifest: dict[str, Any], convert: v2.Convert) -> Model:
    old: Manifest = convert(manifest, Manifest)
    moments = convert(old.guard.pop("moments"), np.ndarray | None)
    upgraded = {
        "target": old.target,
        "classes": old.classes,
        "output": {"kind": "multiclass", "link": old.link},
        "terms": list(map(_take_term, old.fields)),
        "fields": old.fields,
        "ignored": old.ignored,
        "weights": old.coef,
        "centred_intercept": old.centred_intercept,
        "means": None if moments is None else moments[0],
        "input_checks": old.guard,
        "settings": old.settings,
        "quality": old.quality,
    }
    model = v2.model_of(upgraded, convert)
    if not model.input_checks.rows:
        return model
    return structs.replace(model, reference=_reference(model, model.input_checks.rows))


def _reference(model: Model, rows: int) -> Reference:
    """Its columns' means tell each field's gaps, and the shares of levels and truth values."""
    means = np.zeros(model.design.width) if model.means is None else model.means
    gaps, histograms = [], {}
    for field, span in zip(model.schema.fields, model.design.spans, strict=True):
        counts = rows * means[span]
        marked = field.kind not in ("text", "vector")
        gaps.append(0 if not field.gaps else counts[-1].round() if marked else np.nan)
        if isinstance(field, Category):
            counts = counts[: len(counts) - field.gaps]
            groups = Level(field).group(np.arange(len(counts)))
            histograms[field.name, "level"] = grouped(np.bincount(groups, counts.round()))
        elif field.kind == "boolean":
            true = round(counts[0] - gaps[-1] / 2)  # A gap counted as a half.
            histograms[field.name, "truth"] = grouped([rows - gaps[-1] - true, true])
        elif isinstance(field, Date):
            histograms[field.name, "moment"] = np.array([field.low, np.inf]), np.array([0, rows])
    words = [_common_words(term, rows) for term in model.design.terms if isinstance(term, Words)]
    quality = model.quality
    predicted = None if quality is None or quality.weighted else quality.by_class[1]
    return reference_of(rows, np.array(gaps, float), histograms, predicted, words)


def _common_words(term: Words, rows: int) -> CommonWords:
    """A word's rarity was 1 + log((1 + texts) / (1 + those that held it))."""
    words = term.words[:MOST_WORDS]
    holding = (1 + rows) * np.exp(1 - term.rarity[: len(words)]) - 1
    return CommonWords(term.name, rows, words, holding.round().clip(0, rows))


def _take_term(field: dict[str, Any]) -> dict[str, Any]:
    kind, keys = TERMS.get(field["kind"], (field["kind"], []))
    if field["kind"] == "number":  # A gap's fill was always the mean.
        field["gaps"] = field.pop("fill") is not None
    if field["kind"] == "text":
        field["common_words"] = field["words"][:8]
    return {"kind": kind, "fields": [field["name"]], **{key: field.pop(key) for key in keys}}
