"""The kinds of warning, and the choice of those that are errors."""

from collections.abc import Iterable
from typing import TypeAlias

from logitserve.errors import InputError

KINDS = (
    "unexpected_gap",
    "unseen_category",
    "out_of_range",
    "wrong_scale",
    "blank",
    "no_known_word",
    "unfamiliar",
    "time_zone",
    "inverted",
)

Strict: TypeAlias = bool | str | Iterable[str] | None


def strict_kinds(strict: Strict) -> frozenset[str]:
    """From true or false, or from kinds, which may include `all` and be joined by commas."""
    if not isinstance(strict, Iterable):
        return frozenset(KINDS if strict else ())
    words = strict if isinstance(strict, str) else ",".join(map(str, strict))
    words = {"true": "all", "1": "all", "false": "", "0": ""}.get(words.lower(), words)
    kinds = frozenset(words.replace(",", " ").split())
    for unknown in sorted(kinds.difference(KINDS, ["all"])):
        raise InputError(f"strict takes all, or any of {', '.join(KINDS)}; not {unknown[:40]!r}")
    return frozenset(KINDS) if "all" in kinds else kinds
