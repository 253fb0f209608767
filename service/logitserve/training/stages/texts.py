"""A text's blocks of columns, and the weight of each: words, characters and an embedding."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from weakref import finalize

import numpy as np
from msgspec import structs

from logitserve.errors import InputError
from logitserve.ingest.subwords import Characters
from logitserve.io.encoders import sentence_encoder
from logitserve.model.design import Design
from logitserve.model.fields import Text
from logitserve.model.terms import Embedding, Subwords, Words
from logitserve.model.terms.base import Term
from logitserve.model.terms.embedding import SentenceEncoder
from logitserve.options import spell
from logitserve.training.familiarity import with_familiarity
from logitserve.training.losses import loss_for
from logitserve.training.search import Candidate, Search, carried_over
from logitserve.training.selection import Trial
from logitserve.types import Floats

log = logging.getLogger("logitserve")

FIRST_C = 3.0
# Another weight is taken if it lowers the held-out log-loss by this much.
WORTHWHILE = 0.002
# If a step one way costs this share of the loss, the other way is worth a fit.
TELLING = 0.04


@dataclass(frozen=True)
class Weights:
    """
    characters: beside a text's words.
    accents: whether accented letters are columns. Without them, accents change no answer.
    embedding: beside the words and characters together.
    text: of all these, beside the other fields.
    """

    characters: float = 1.5
    accents: bool = False
    embedding: float = 1.0
    text: float = 1.0


# The other values of each weight: those below its first one, and those above, nearest first.
STEPS: dict[str, tuple[tuple[Any, ...], ...]] = {
    "characters": ((0.6, 0.0), (3.0,)),
    "accents": ((), (True,)),
    "embedding": ((0.5, 0.25, 0.0), (2.0, 4.0)),
    "text": ((0.4, 0.15), (2.5, 6.0)),
}


def weigh_texts(search: Search, best: Candidate) -> Candidate:
    schema, address = search.dataset.schema, search.settings.encoder
    has_text = any(isinstance(field, Text) for field in schema.fields)
    encoder = sentence_encoder(address) if address and has_text else None
    if address and not encoder and not schema.picture_fields:
        cause = "it has no tokenizer.json" if has_text else "no field is a text or an image"
        raise InputError(f"{spell('encoder', str(address))} cannot be used: {cause}")
    if not has_text:
        return best
    blocks = Blocks(search, best, encoder)
    if not search.folds:
        return blocks.candidate(blocks.first)
    weights, chosen = blocks.first, blocks.candidate(blocks.first)
    if blocks.free:
        search.validate(chosen, near=None if blocks.others else _guess(search, chosen))
        weights, chosen = _descend(search, blocks, weights, chosen)
        log.info("Weights of the text's blocks: %s", ", ".join(blocks.described(weights)))
    return with_familiarity(search, chosen)


class Blocks:
    """Makes the design that has any Weights. `free` names those that there is a choice of."""

    def __init__(self, search: Search, plain: Candidate, encoder: SentenceEncoder | None) -> None:
        settings, dataset = search.settings, search.dataset
        self.search, self.plain, self.terms = search, plain, plain.for_all().design.terms
        words = [t for t in self.terms if type(t) is Words and isinstance(t.fields[0], Text)]
        self.others = [term for term in self.terms if term not in words]
        self.characters = {}
        # Ties need the usual penalty and solver.
        if not settings.is_linear and not settings.l1_ratio and settings.solver == "auto":
            sample = dataset.sample.features
            self.characters = {term: Characters(term, sample[term.name].values) for term in words}
        self.encoder = encoder
        if self.encoder:
            self.size = len(self.encoder.vector("size"))
            self.encoder.remember(dataset.memory // 2)
            finalize(dataset, self.encoder.remember, 0)
        choices = {
            "embedding": self.encoder,
            "characters": self.characters,
            "accents": any(each.accented for each in self.characters.values()),
            "text": self.others and not settings.is_linear,
        }
        self.free = [name for name, exists in choices.items() if exists]
        self.first = Weights(embedding=float(bool(self.encoder)))

    def candidate(self, weights: Weights) -> Candidate:
        if not self.free:
            return self.plain
        terms = [new for term in self.terms for new in self._terms(term, weights)]
        return self.search.candidate(self.plain.terms, self.search.matrix(Design(terms)))

    def described(self, weights: Weights) -> list[str]:
        return [f"{name} {getattr(weights, name):g}" for name in self.free]

    def _terms(self, term: Term, weights: Weights) -> Iterable[Term]:
        if term in self.others or not isinstance(term, Words):
            yield term
            return
        # The blocks share one length, so that the best C hardly moves with their weights.
        length = term.length * weights.text / math.hypot(1, weights.embedding)
        if weights.characters and self.characters:
            term = self.characters[term].term(weights.characters, accents=weights.accents)
        yield structs.replace(term, length=length)
        if weights.embedding and self.encoder:
            length *= weights.embedding
            yield Embedding(fields=term.fields, encoder=self.encoder, size=self.size, length=length)


def _guess(search: Search, candidate: Candidate) -> Candidate:
    """Texts alone never want the strong penalty that the choice of C begins with."""
    outputs = loss_for(search.settings.method, len(search.dataset.classes)).outputs
    point = np.zeros((candidate.for_all().design.width + 1, outputs), search.dtype)
    return replace(
        candidate, trial=Trial(FIRST_C, math.inf, np.zeros(0), [point] * len(search.folds))
    )


def _descend(
    search: Search, blocks: Blocks, weights: Weights, best: Candidate
) -> tuple[Weights, Candidate]:
    """One weight at a time, a step at a time, for as long as the held-out loss falls."""
    for name in blocks.free:
        before = best
        for steps in STEPS[name]:
            rise = math.inf
            for value in steps:
                tried = replace(weights, **{name: value})
                candidate, last = blocks.candidate(tried), search.validate(best)
                # Beside other fields, a text's weight moves the best C.
                trial = _judge(search, candidate, best, keep_C=name != "text")
                if (rise := trial.log_loss - last.log_loss) > -WORTHWHILE:
                    break
                weights, best = tried, candidate
            if best is not before or (name == "characters" and rise < TELLING * last.log_loss):
                break
    return weights, best


def _judge(search: Search, candidate: Candidate, near: Candidate, *, keep_C: bool) -> Trial:
    old, new = near.for_all().design, candidate.for_all().design
    before = search.validate(near)
    before = replace(before, points=[_carried_over(point, old, new) for point in before.points])
    validator = search.validator(candidate)
    if keep_C or search.settings.C:
        candidate.trial = validator.trial(before.C, before)
        candidate.path = near.path
    else:
        candidate.trial, candidate.path = validator.choose(before), validator.path
    candidate.passes = validator.folds[0][0].history
    return candidate.trial


def _carried_over(point: Floats, old: Design, new: Design) -> Floats:
    """Each of a text's terms starts from the weights of the one that it replaces."""
    moved = carried_over(point, old, new)
    placed = zip(old.terms, old.spans, strict=True)
    earlier = {(term.name, term.is_sparse): (term, point[span]) for term, span in placed}
    for term, span in zip(new.terms, new.spans, strict=True):
        if isinstance(term, Words | Embedding):
            was: Any
            was, weights = earlier[term.name, term.is_sparse]
            weights = weights * (was.length / term.length)
            shared = len(term.words) + len(term.pairs) if isinstance(term, Words) else term.width
            moved[span][:shared] = weights[:shared]
            if isinstance(term, Subwords) and (count := len(term.ngrams)):
                moved[span][-count:] = weights[-count:] * (was.rarity[-1] / term.rarity[-1])
    return moved
