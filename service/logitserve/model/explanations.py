"""Explanations as callers get them. They are written as JSON, with no object for each field."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import orjson

from logitserve.model.explain_pictures import Picture
from logitserve.types import Floats, Integers, Label

BETWEEN_ROWS = b",\n"

encode = msgspec.json.Encoder().encode


class Part(msgspec.Struct, frozen=True, gc=False):
    """A word, a category or an element of a vector."""

    name: str
    contribution: float


class Contribution(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """`parts` are the field's strongest, if it has several columns. A pair has `fields`."""

    field: str
    contribution: float
    parts: list[Part]
    picture: Picture | None = None
    fields: tuple[str, ...] | None = None


class Explanation(msgspec.Struct, frozen=True, gc=False):
    """`baseline` plus the contributions is `difference`: the winner's score less the runner-up's.

    The baseline is the difference for the average training row. Of several labels, the likeliest
    is explained against its own absence, so there is no runner-up.
    """

    winner: Label
    runner_up: Label | None
    difference: float
    baseline: float
    contributions: list[Contribution]


class Detail(msgspec.Struct, gc=False, omit_defaults=True):
    """The end of a Contribution."""

    parts: list[Part]
    picture: Picture | None = None
    fields: tuple[str, ...] | None = None


class Explanations(Sequence[Explanation]):
    """Each of `texts` holds the JSON objects of a run of rows, with commas between them."""

    def __init__(self, texts: list[bytes]) -> None:
        self.texts = texts

    @cached_property
    def lines(self) -> list[bytes]:
        return [line for text in self.texts if text for line in text.split(BETWEEN_ROWS)]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, row: Any) -> Any:
        return msgspec.json.decode(self.lines[row], type=Explanation)


class Writer:
    """Prints all the numbers in one call, then puts the text that precedes each in its place."""

    def __init__(
        self, classes: Sequence[Label], names: Sequence[str], pairs: Sequence[Any]
    ) -> None:
        self._winners = _texts(b'{"winner":%b,"runner_up":', classes)
        self._runners_up = _texts(b'%b,"difference":', [*classes, None])
        self._firsts = _texts(b',"contributions":[{"field":%b,"contribution":', names)
        self._others = _texts(b',{"field":%b,"contribution":', names)
        self._ends = np.array([_end(Detail([], None, fields)) for fields in pairs], object)
        # Where every contribution ends alike, its end can be joined to the next in advance.
        self._plain = None if any(pairs) else self._ends + self._others

    def write(
        self,
        winners: Integers,
        runners_up: Integers,
        numbers: Floats,
        details: Mapping[tuple[int, int], Detail],
    ) -> Explanations:
        """
        runners_up: -1 for none.
        numbers: each row's difference and baseline, then its contributions. It is sorted in place.
        details: by row and field, for contributions that have any.
        """
        if not (count := len(numbers)):
            return Explanations([])
        amounts = numbers[:, 2:]
        orders = np.argsort(-np.abs(amounts), axis=1, kind="stable")
        amounts[:] = amounts[np.arange(count)[:, None], orders]
        before = np.empty(numbers.shape, object)
        if details or self._plain is None:
            ends = np.tile(self._ends, (count, 1))
            for place, detail in details.items():
                ends[place] = _end(detail)
            ends = np.take_along_axis(ends, orders, axis=1)
            before[:, 3:] = ends[:, :-1] + self._others.take(orders[:, 1:])
        else:
            ends = self._ends.take(orders[:, -1:])
            before[:, 3:] = self._plain.take(orders[:, 1:])
        before[:, 0] = self._winners.take(winners) + self._runners_up.take(runners_up)
        before[1:, 0] = ends[:-1, -1] + (b"]}" + BETWEEN_ROWS) + before[1:, 0]
        before[:, 1] = b',"baseline":'
        before[:, 2] = self._firsts.take(orders[:, 0])
        printed = orjson.dumps(numbers.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
        template = b"".join([b"%b", memoryview(printed.replace(b",", b"%b"))[1:-1], b"%b]}"])
        return Explanations([template % (*before.ravel().tolist(), ends[-1, -1])])


def _texts(form: bytes, values: Sequence[Any]) -> np.ndarray:
    return np.array([form % encode(value) for value in values], object)


def _end(detail: Detail) -> bytes:
    return b"," + encode(detail)[1:]
