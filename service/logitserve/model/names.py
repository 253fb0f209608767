"""Matching the names that a caller used to the ones that are wanted."""

from collections import Counter
from collections.abc import Collection, Iterable

from logitserve.errors import InputError
from logitserve.model.fields.spelling import fold, nearest, shown

MOST_LISTED = 12


def match_names(wanted: Collection[str], given: Iterable[str]) -> dict[str, str]:
    """From wanted names to given ones: the same, or else alike but for case and spaces."""
    spare = list(given)
    matches = {name: name for name in set(wanted).intersection(spare)}
    if len(matches) < len(wanted):
        spare = [name for name in spare if name not in matches]
        unmatched = {fold(name): name for name in wanted if name not in matches}
        folded = list(map(fold, spare))
        uses = Counter(folded)
        for key, name in zip(folded, spare, strict=True):
            if key in unmatched and uses[key] == 1:
                matches[unmatched[key]] = name
    return matches


def find_columns(wanted: Collection[str], given: Collection[str], table: str) -> list[str]:
    """The given name for each wanted one."""
    matches = match_names(wanted, given)
    if missing := [name for name in wanted if name not in matches]:
        near = nearest(missing[0], set(given) - set(matches.values()))
        hint = f"the nearest is {shown(near)}" if near else f"its columns are {listed(given)}"
        raise InputError(f"{table} has no column {listed(missing)}; {hint}")
    return [matches[name] for name in wanted]


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(shown, list(names)[:MOST_LISTED])) + more
