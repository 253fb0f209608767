"""A text's vector from a pretrained sentence encoder."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from logitserve.errors import InputError
from logitserve.execution.threads import on_all_cores, total
from logitserve.model.fields import Text
from logitserve.model.onnx import OnnxModel, StoredFile, from_extra
from logitserve.model.rows import Rows
from logitserve.model.terms.base import Term
from logitserve.model.terms.text_scores import score_texts
from logitserve.progress import Progress
from logitserve.types import Floats

# The tokeniser is spared the rest of a long text, which it would only cut off.
CHARACTERS_FOR_A_TOKEN = 16
POOLED_OUTPUT = "sentence_embedding"
WORTH_THREADS = 16


class Memo(dict[str, Floats]):
    """The vectors of texts, as long as `room` bytes last."""

    def __init__(self, room: int) -> None:
        self.room, self.seen, self.progress = room, 0, Progress("Encoded {:,} texts")

    def add(self, text: str, vector: Floats) -> None:
        self.seen += 1
        self.room -= vector.nbytes + len(text) + 300
        if self.room > 0:
            self[text] = vector
        self.progress(self.seen)


class SentenceEncoder(
    msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True, forbid_unknown_fields=True
):
    """Reads a text's first `most_tokens` tokens."""

    model: OnnxModel
    tokenizer: StoredFile
    most_tokens: int
    pooling: Literal["mean", "first"]

    def remember(self, room: int) -> None:
        """Training asks for each text several times. With no room, nothing is remembered."""
        self.__dict__["memo"] = Memo(room) if room else None

    def vectors(self, texts: Sequence[str]) -> list[Floats]:
        def of(run: Sequence[str]) -> list[Floats]:
            return list(map(self.vector, run))

        return of(texts) if len(texts) < WORTH_THREADS else total(on_all_cores(of, texts))

    def vector(self, text: str) -> Floats:
        """Of length 1. Each text runs alone: an 8-bit graph rounds by the range of its whole
        batch, so that a text's vector would depend on its neighbours."""
        text, memo = text[: CHARACTERS_FOR_A_TOKEN * self.most_tokens], self.__dict__.get("memo")
        if memo and text in memo:
            return memo[text]  # type: ignore[no-any-return]
        whole = text if text.isascii() else text.encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(whole).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feeds: dict[str, Any] = {
            name: given[name].astype(kind, copy=False) for name, kind in self._inputs.items()
        }
        vector: Floats = self.model.run(feeds, self._output)[0].astype(np.float32, copy=False)
        if vector.ndim > 1:
            vector = vector[0] if self.pooling == "first" else vector.sum(axis=0)
        vector = vector / (np.linalg.norm(vector) or 1)
        if memo is not None:
            memo.add(text, vector)
        return vector

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizers = from_extra("tokenizers")
        try:
            tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer.content.decode())
        except Exception as error:  # The library raises no closer kind.
            raise InputError(f"tokenizer.json of {self.model.name} is unusable: {error}") from None
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(self.most_tokens)
        return tokenizer.compile()

    @cached_property
    def _inputs(self) -> dict[str, type]:
        types = {each.name: each.type for each in self.model.session.get_inputs()}
        if others := types.keys() - {"input_ids", "attention_mask", "token_type_ids"}:
            raise InputError(f"{self.model.name} is no text encoder: it asks for {min(others)!r}")
        return {name: np.int32 if "int32" in kind else np.int64 for name, kind in types.items()}

    @cached_property
    def _output(self) -> str | None:
        names = [each.name for each in self.model.session.get_outputs()]
        return POOLED_OUTPUT if POOLED_OUTPUT in names else None


class Embedding(Term, frozen=True, kw_only=True, tag="embedding"):
    """The encoder's `size` numbers, as a vector of this `length`. An empty text has zeros."""

    fields: tuple[Text]
    encoder: SentenceEncoder
    size: int
    length: float

    scorer = classmethod(score_texts)

    @property
    def width(self) -> int:
        return self.size

    @property
    def listed(self) -> int:
        return 0

    @property
    def is_slow(self) -> bool:
        return True

    @property
    def spreads(self) -> Floats:
        return np.full(self.size, self.length / np.sqrt(self.size))

    def columns(self, rows: Rows) -> Floats:
        texts = rows[self.name]
        wanted = list({text: None for text in texts.values if text})
        found = dict(zip(wanted, self.encoder.vectors(wanted), strict=True))
        blank = np.zeros(self.size, np.float32)
        vectors = np.array([found.get(text, blank) for text in texts.values], np.float64)
        return np.asarray(self.length * vectors.reshape(-1, self.size)[texts.codes])
