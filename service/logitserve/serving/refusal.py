"""Why a request gets no prediction, in terms that each protocol can put its own way."""

from collections.abc import Sequence
from typing import TypedDict

from starlette.exceptions import HTTPException

from logitserve.errors import MOST_FAULTS, BadRows

LONGEST_NAME = 200

HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    415: [(b"accept-encoding", b"gzip, deflate")],
    503: [(b"retry-after", b"1")],
}


class Detail(TypedDict):
    loc: list[str | int]
    msg: str
    type: str


class Refusal(HTTPException):
    """A type of its own, so that a host application's errors keep their handler."""


class Invalid(Refusal):
    """A 422, with the place of each fault."""

    def __init__(self, details: Sequence[Detail]) -> None:
        self.details = details[:MOST_FAULTS]
        places = [".".join(map(str, detail["loc"][1:])) or "body" for detail in self.details]
        faults = (f"{place}: {d['msg']}" for place, d in zip(places, self.details, strict=True))
        super().__init__(422, "; ".join(faults))


def detail(message: str, *place: str | int, kind: str = "value_error") -> Detail:
    # A place may be a key that the client made up, of any length.
    clipped = [part[:LONGEST_NAME] if isinstance(part, str) else part for part in place]
    return {"loc": ["body", *clipped], "msg": message, "type": kind}


def invalid(message: str, *place: str | int, kind: str = "value_error") -> Invalid:
    return Invalid([detail(message, *place, kind=kind)])


def invalid_rows(error: BadRows, first_row: int) -> Invalid:
    details = []
    for row, field, message in error.faults:
        place = (None if row is None else first_row + row, field)
        details.append(detail(message, "instances", *(p for p in place if p is not None)))
    return Invalid(details)


def too_large(what: str, limit: int, setting: str) -> Refusal:
    advice = f"send fewer rows at a time, or raise LOGITSERVE_{setting}"
    return Refusal(413, f"{what} is over the limit of {limit:,}; {advice}")
