"""A pretrained encoder's embedding in place of each picture's pixels."""

from typing import Any
from weakref import finalize

import numpy as np
from msgspec import structs

from logitserve.errors import InputError
from logitserve.io.encoders import EncoderFiles
from logitserve.io.image_encoder import FILE, read_preprocessing
from logitserve.model.design import Design
from logitserve.model.fields import Text
from logitserve.model.terms import ImageEmbedding
from logitserve.model.terms.image_features import pixels_of
from logitserve.training.image_features import LENGTH
from logitserve.training.search import Candidate, Search

# A missing picture stands for the mean of this many.
AVERAGED = 64


def embed_pictures(search: Search, best: Candidate) -> Candidate:
    dataset, address = search.dataset, search.settings.encoder
    if not (address and dataset.schema.picture_fields):
        return best
    if (preprocessing := read_preprocessing(files := EncoderFiles(address))) is None:
        has_text = any(isinstance(field, Text) for field in dataset.schema.fields)
        if not has_text or files.read("tokenizer.json") is None:
            files.graph()  # Says what is wrong with an address that is no model at all.
            raise InputError(f"the encoder {files.address} has no {FILE} to prepare pictures by")
        return best
    model, rows = files.graph(), dataset.sample.features

    def embedding(field: Any) -> ImageEmbedding:
        present = np.flatnonzero(~rows.missing(field.name))
        some = rows[field.name][present[:: len(present) // AVERAGED + 1]]
        term = ImageEmbedding(
            fields=(field,), mean=np.empty(0), model=model, length=LENGTH, **preprocessing._asdict()
        )
        term = structs.replace(term, mean=term.features(pixels_of(field, some)).mean(axis=0))
        term.remember(dataset.memory // 2 // term.mean.nbytes)
        finalize(dataset, term.remember, 0)
        return term

    terms = [
        embedding(term.fields[0]) if term.name in dataset.schema.picture_fields else term
        for term in best.for_all().design.terms
    ]
    search.reserve(design := Design(terms))
    return search.candidate("image", search.matrix(design))
