"""Judging a stored version on labelled files."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from msgspec import structs

from logitserve.errors import InputError
from logitserve.evaluation.evaluate import Comparison, Evaluation, evaluate_files
from logitserve.io.inputs import Address
from logitserve.io.options import Reading
from logitserve.io.sources.registry import open_sources
from logitserve.model.model import Model
from logitserve.model.targets import Multilabel
from logitserve.model.targets.rules import AnyRule
from logitserve.store import StorePath, current_version, load
from logitserve.types import Label


@dataclass(frozen=True)
class EvaluatedVersion:
    name: str
    version: int
    classes: Sequence[Label]
    evaluation: Evaluation
    against: int | None
    comparison: Comparison | None


def evaluate_version(
    name: str,
    store: StorePath,
    data: Sequence[Address],
    reading: Reading,
    *,
    version: int | None = None,
    against: int | None = None,
    target: str | None = None,
    rule: AnyRule | None = None,
) -> EvaluatedVersion:
    """By default it judges the live version, by the column of labels that it was trained on."""
    version = current_version(name, store) if version is None else version
    model, *others = (
        structs.replace(each, target=structs.replace(each.target, name=target or each.target.name))
        for each in (load(name, store, v) for v in (version, against) if v is not None)
    )
    model = model if rule is None else _deciding_by(rule, model)
    # Each model reads files for itself, but a query may not give the same rows twice.
    with open_sources(data, reading) if reading.query else nullcontext(data) as rows:
        comparison = Comparison(model, others[0], rows, reading) if others else None
        evaluation = evaluate_files(model, rows, reading, comparison)
    return EvaluatedVersion(name, version, model.classes, evaluation, against, comparison)


def _deciding_by(rule: AnyRule, model: Model) -> Model:
    """The mix of classes that training predicted came from another rule, so it is no guide."""
    reference = model.reference and structs.replace(model.reference, predicted=None)
    if isinstance(model.target, Multilabel):
        raise InputError(
            "each of this model's labels has a threshold of its own, so it takes no rule"
        )
    target = structs.replace(model.target, rule=rule)
    return structs.replace(model, target=target, reference=reference)
