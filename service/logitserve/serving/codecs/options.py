"""A request's options, wherever it puts them: in the body, in `parameters` or in the query."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import parse_qsl

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from logitserve.errors import MOST_FAULTS
from logitserve.model.answer import NO_OPTIONS, Options
from logitserve.model.warning_kinds import strict_kinds
from logitserve.serving.refusal import LONGEST_NAME, Detail, Invalid

# How like an option's name another key must be to count as a misspelling of it.
LIKENESS = 0.7


class PredictOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    top_k: int | None = Field(None, ge=1, description="Also list each row's k likeliest classes.")
    min_confidence: float | None = Field(
        None, ge=0, le=1, description="A prediction less probable than this is null."
    )
    explain: bool = Field(False, description="Add each field's part in each prediction.")
    raw_scores: bool = Field(False, description="One-vs-rest: add each classifier's own score.")
    probabilities: bool = Field(True, description="False leaves out `probabilities` and `classes`.")
    strict: Annotated[bool | str | list[str], AfterValidator(strict_kinds)] = Field(
        False, description="Refuse rows that get a warning: true for any kind, or a list of kinds."
    )


OPTIONS = tuple(PredictOptions.model_fields)


@lru_cache(64)
def query_options(query: bytes) -> Options:
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    given = among_others(pairs, "query")
    if twice := [key for key, value in pairs if given.get(key, value) != value]:
        raise Invalid([Detail(loc=["query", twice[0]], msg="given twice", type="value_error")])
    return validated(given, NO_OPTIONS, "query")


def among_others(pairs: Iterable[tuple[str, Any]], *place: str) -> dict[str, Any]:
    """Our options. Gateways and platforms add keys of their own, so only a near miss is refused."""
    given = dict(pairs)
    for key in [key[:LONGEST_NAME] for key in given if key not in OPTIONS][: 10 * MOST_FAULTS]:
        if near := get_close_matches(key.lower(), OPTIONS, 1, LIKENESS):
            message = f"unknown option; did you mean {near[0]}?"
            raise Invalid([Detail(loc=[*place, key], msg=message, type="extra_forbidden")])
    return {key: given[key] for key in OPTIONS if key in given}


def validated(given: dict[str, Any], defaults: Options, *place: str) -> Options:
    if not given:
        return defaults
    try:
        valid = PredictOptions.model_validate(given, strict=place != ("query",))
    except ValidationError as error:
        faults = error.errors()
        details = [Detail(loc=[*place, *e["loc"]], msg=e["msg"], type=e["type"]) for e in faults]
        raise Invalid(details) from None
    keys = Options.__struct_fields__
    return Options(*[getattr(valid if key in given else defaults, key) for key in keys])
