"""How people write gaps, names and numbers."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, TypeAlias

import numpy as np

from logitserve.errors import BadValue
from logitserve.options import spell

DecimalMark: TypeAlias = Literal[".", ","]

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "\\n", *SPREADSHEET_ERRORS}
)
# "None" is a real level of many categories, but never a number, a date or a truth value.
MISSING_QUANTITY = MISSING | {"none", "nil", "nat", "-nan", "+nan", "missing", "--", *".-–—"}
LONGEST_SHOWN = 60

WHOLE_WITH_POINT = re.compile(r"(-?[0-9]+)\.0+")
WIDE = str.maketrans("\uff0e\uff0c\uff0d\uff0b", ".,-+")
CURRENCY = "[$€£¥₹]"


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    return re.compile(
        rf"(?P<before>[-+−(]?{CURRENCY}?|{CURRENCY}\s?[-−]?)"
        rf"(?P<whole>\d*|{grouped})(?:{mark}(?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?"
        rf"(?P<after>[-)]?)(?:\s?{CURRENCY}|\s?(?P<percent>%))?"
    )


NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
SIGNS = {
    ("", ""): "",
    ("+", ""): "",
    ("-", ""): "-",
    ("−", ""): "-",
    ("(", ")"): "-",
    ("", "-"): "-",
}


def tidy(text: str) -> str:
    """Without stray spaces, and with one Unicode form for each character."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).split())


def fold(text: str) -> str:
    return tidy(text).casefold()


def as_text(value: object) -> str:
    """One spelling for a scalar, whichever type a file gave it: 1, 1.0 and "1.0" are all "1"."""
    if isinstance(value, str):
        whole = WHOLE_WITH_POINT.fullmatch(text := tidy(value))
        return whole[1] if whole else text
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def shown(text: str) -> str:
    """A user's text for a message: quoted, and never long."""
    return repr(text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}…")


def nearest(name: str, names: Iterable[str]) -> str | None:
    folded = {fold(each[:LONGEST_SHOWN]): each for each in names}
    found = get_close_matches(fold(name[:LONGEST_SHOWN]), folded, n=1)
    return folded[found[0]] if found else None


def number_with(mark: DecimalMark, text: str) -> float | None:
    """The number that the text spells if `mark` is its decimal mark."""
    found = NUMBER[mark].fullmatch(text.strip() if text.isascii() else text.strip().translate(WIDE))
    if found is None or not (found["whole"] or found["fraction"]):
        return None
    sign = SIGNS.get((found["before"].strip(CURRENCY + " \xa0"), found["after"]))
    if sign is None:
        return None
    whole = "".join(filter(str.isdecimal, found["whole"]))
    number = float(f"{sign}{whole}.{found['fraction'] or ''}{found['exponent'] or ''}")
    return number / 100 if found["percent"] else number


def is_number(text: str) -> bool:
    return number_with(".", text) is not None or number_with(",", text) is not None


class Ambiguous(BadValue):
    """A value with two readings, and nothing to choose between them."""


def parse_number(text: str, mark: DecimalMark | None) -> float | None:
    """None for a missing mark. `mark` only settles values with two readings, such as 1,234."""
    point, comma = number_with(".", text), number_with(",", text)
    if point is None and comma is None:
        if fold(text) in MISSING_QUANTITY:
            return None
        raise BadValue("expected a number")
    if point is None or comma is None or point == comma:
        return comma if point is None else point
    if mark is None:
        raise Ambiguous(
            f"could be {point:g} ({spell('decimal', 'point')}) "
            f"or {comma:g} ({spell('decimal', 'comma')})"
        )
    return point if mark == "." else comma
