"""A text's blocks of columns, and the weight of each: words, characters and an embedding."""

import logging
import math
from collections.abc import Iterable, Sequence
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
from logitserve.training.footprint import shortfall
from logitserve.training.search import Candidate, Search, carried_over
from logitserve.training.selection import Trial, Validator
from logitserve.training.ties import ties_of
from logitserve.types import Floats

log = logging.getLogger("logitserve")

# Texts alone never want the strong penalty that the choice of C begins with. Their held-out loss
# changes slowly with C, and settles long before their objective does.
FIRST_C, RATIO, TOLERANCE = 3.0, 8.0, 0.03
# A model with n-grams has no `coef`, and a closer final fit would change none of its figures.
FINAL_TOLERANCE = 1e-3
# Above this C the rows are all fitted already. A weaker penalty only makes the answers surer, and
# a change of weights many times slower to fit, so the blocks are compared here.
COMPARED_C = 200.0
# By this factor, a step in C must gain more than it must for a table.
COARSE = 15
# Another weight is taken if it lowers the held-out log-loss by this much.
WORTHWHILE = 0.002
# If a step one way costs this share of the loss, the other way is worth a fit.
TELLING = 0.15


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
        start = _compared(search, chosen, None if blocks.others else FIRST_C)
        C = search.validate(chosen).C
        moved, found = _descend(search, blocks, weights, start)
        if found is not start:
            found = _at(search, found, C) if search.validate(found).C == COMPARED_C else found
            if search.validate(found).log_loss < search.validate(chosen).log_loss:
                weights, chosen = moved, found
        if blocks.characters:
            chosen.tolerance = FINAL_TOLERANCE
        log.info("Weights of the text's blocks: %s", ", ".join(blocks.described(weights)))
    return with_familiarity(search, chosen)


class Blocks:
    """Makes the design that has any Weights. `free` names those that there is a choice of."""

    def __init__(self, search: Search, plain: Candidate, encoder: SentenceEncoder | None) -> None:
        settings, dataset = search.settings, search.dataset
        self.search, self.plain, self.terms = search, plain, plain.for_all().design.terms
        words = [t for t in self.terms if type(t) is Words and isinstance(t.fields[0], Text)]
        self.others = [term for term in self.terms if term not in words]
        self.encoder, room = encoder, search.room_beside(self.terms)
        if self.encoder:
            self.size = len(self.encoder.vector("size"))
            room -= self.size * len(words) * search.footprint.column
            self.encoder.remember(dataset.memory // 2)
            finalize(dataset, self.encoder.remember, 0)
        # Ties need the usual penalty and solver.
        tied = not settings.is_linear and not settings.l1_ratio and settings.solver == "auto"
        self.characters = _characters(search, words, room) if tied else {}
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
        self.search.reserve(design := Design(terms))
        return self.search.candidate(self.plain.terms, self.search.matrix(design))

    def described(self, weights: Weights) -> list[str]:
        return [f"{name} {getattr(weights, name):g}" for name in self.free]

    def carried_over(self, point: Floats, old: Design, new: Design) -> Floats:
        """At an optimum, each penalised weight is a sum of its column's values over the rows, and
        the rows' shares hardly change with the blocks' weights. So it follows its column's size."""
        if (ties := ties_of(old)) is not None:
            point = point - ties.astype(point.dtype) @ point
        moved = carried_over(point, old, new)
        placed = zip(old.terms, old.spans, strict=True)
        earlier = {(term.name, term.is_sparse): (term, point[span]) for term, span in placed}
        for term, span in zip(new.terms, new.spans, strict=True):
            if term not in self.others:
                was, weights = earlier[term.name, term.is_sparse]
                before, after = self._sizes(was), self._sizes(term)
                for part in _shared_columns(was, term):
                    moved[span][part] = weights[part] * (after[part] / before[part])[:, None]
        ties = ties_of(new)
        return moved if ties is None else moved + ties.astype(point.dtype) @ moved

    def _sizes(self, term: Any) -> Floats:
        """Each column's value in a typical text that has it."""
        if not isinstance(term, Subwords):
            return np.full(term.width, term.length)
        shares = self.characters[term.name].shares
        return np.asarray(term.rarity * term.length / np.sqrt(shares @ term.squares[: len(shares)]))

    def _terms(self, term: Term, weights: Weights) -> Iterable[Term]:
        if term in self.others or not isinstance(term, Words):
            yield term
            return
        # The blocks share one length, so that the best C hardly moves with their weights.
        length = term.length * weights.text / math.hypot(1, weights.embedding)
        if self.characters:
            term = self.characters[term.name].term(weights.characters, accents=weights.accents)
        yield structs.replace(term, length=length)
        if weights.embedding and self.encoder:
            length *= weights.embedding
            yield Embedding(fields=term.fields, encoder=self.encoder, size=self.size, length=length)


def _characters(search: Search, words: Sequence[Words], room: int) -> dict[str, Characters]:
    """The texts share the `room` as their vocabularies do."""
    dataset, footprint, found = search.dataset, search.footprint, {}
    columns = room / footprint.word / sum(len(term.words) for term in words)
    for term in words:
        found[term.name] = own = Characters(
            term,
            dataset.sample.features[term.name],
            whole=len(dataset.sample) == dataset.rows,
            room=columns * len(term.words),
            tie=footprint.tie / footprint.word,
        )
        if own.is_trimmed:
            count = f"only {len(own.ngrams):,}" if own.ngrams else "no"
            search.notes.append(shortfall(f"{term.name!r} has {count} character n-grams"))
    return found


def _shared_columns(old: Term, new: Term) -> list[slice]:
    """Symbols come and go between the pairs and the n-grams."""
    if isinstance(old, Subwords) and isinstance(new, Subwords) and old.width != new.width:
        return [slice(new.listed), *([slice(-len(new.ngrams), None)] if new.ngrams else [])]
    return [slice(None)]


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
                trial = _judge(search, blocks, candidate, best, C=name == "text")
                if (rise := trial.log_loss - last.log_loss) > -WORTHWHILE:
                    break
                weights, best = tried, candidate
            if best is not before or (name == "characters" and rise < TELLING * last.log_loss):
                break
    return weights, best


def _judge(search: Search, blocks: Blocks, candidate: Candidate, near: Candidate, C: bool) -> Trial:
    """At the C of `near`, unless `C` asks for a new choice of it."""
    before = search.validate(near)
    designs = near.for_all().design, candidate.for_all().design
    before = replace(before, points=[blocks.carried_over(p, *designs) for p in before.points])
    validator = _validator(search, candidate)
    if C and search.settings.C is None:
        candidate.trial, candidate.path = validator.choose(before), validator.path
    else:
        candidate.trial, candidate.path = validator.trial(before.C, before), near.path
    candidate.passes = validator.folds[0][0].history
    return candidate.trial


def _at(search: Search, candidate: Candidate, C: float) -> Candidate:
    trial = search.validate(candidate)
    if trial.C == C:
        return candidate
    return replace(candidate, trial=_validator(search, candidate).trial(C, trial))


def _validator(search: Search, candidate: Candidate) -> Validator:
    validator = search.validator(candidate)
    validator.tolerance, validator.ratio = TOLERANCE, RATIO
    validator.tie *= COARSE
    return validator


def _compared(search: Search, candidate: Candidate, first: float | None) -> Candidate:
    """Chooses its C, and returns it at the C where the blocks are compared."""
    if search.settings.C is not None:
        return candidate
    validator = _validator(search, candidate)
    candidate.trial = trial = validator.choose(first=first)
    candidate.path, candidate.passes = dict(validator.path), list(validator.folds[0][0].history)
    if trial.C <= COMPARED_C:
        return candidate
    return replace(candidate, trial=validator.trial(COMPARED_C, trial))
