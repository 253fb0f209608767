"""Which spellings in a column are one name."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from logitserve.errors import InputError
from logitserve.model.fields.spelling import as_text, shown
from logitserve.model.names import listed
from logitserve.options import spell

MOST_MERGES_SHOWN = 5
FINAL_MARKS = ".,;"


@dataclass(frozen=True)
class Names:
    """
    of: each spelling's name, which is the commonest of the spellings that were merged.
    rows: each name's count, commonest first.
    slips: those merged for a final mark, each with its name.
    """

    of: dict[str, str]
    rows: dict[str, int]
    keep_case: bool
    notes: list[str]
    slips: tuple[tuple[str, str], ...] = ()


def merge_spellings(column: str, spellings: Iterable[tuple[str, int]], case: str | None) -> Names:
    groups: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    total = 0
    for spelling, count in sorted(spellings, key=lambda pair: (-pair[1], pair[0])):
        text = as_text(spelling)
        groups[text if case == "keep" else text.casefold()].append((spelling, count))
        total += count
    names: dict[str, str] = {}
    rows, merges = {}, []
    for group in groups.values():
        name = " ".join(unicodedata.normalize("NFC", group[0][0]).split())
        names |= {spelling: name for spelling, _ in group}
        rows[name] = sum(count for _, count in group)
        if len(group) > 1:
            if case is None:
                _refuse_rivals(column, group, total)
            merges.append(f"{listed([s for s, _ in group if s != name])} into {shown(name)}")
    slips = {} if case == "keep" else _slips(rows)
    for slip, name in slips.items():
        rows[name] += rows.pop(slip)
        merges.append(f"{shown(slip)} into {shown(name)}")
    names = {spelling: slips.get(name, name) for spelling, name in names.items()}
    more = len(merges) - MOST_MERGES_SHOWN
    said = "; ".join(merges[:MOST_MERGES_SHOWN]) + (f"; and {more:,} more" if more > 0 else "")
    notes = [f"In {shown(column)}, merged {said}."] if merges else []
    ranked = dict(sorted(rows.items(), key=lambda pair: (-pair[1], pair[0])))
    return Names(names, ranked, case == "keep", notes, tuple(slips.items()))


def _slips(rows: dict[str, int]) -> dict[str, str]:
    """From a rare word to the common one that it is, but for a final mark: "mid." to "mid"."""
    if not any(name.endswith(tuple(FINAL_MARKS)) for name in rows):
        return {}
    usual: dict[str, str] = {}
    slips = {}
    for name in sorted(rows, key=lambda name: -rows[name]):
        if (stem := name.rstrip(FINAL_MARKS).casefold())[-1:].isalpha():
            common = usual.setdefault(stem, name)
            if rows[common] >= (3 if rows[name] == 1 else 10) * rows[name]:
                slips[name] = common
    return slips


def _refuse_rivals(column: str, group: list[tuple[str, int]], total: int) -> None:
    cases: Counter[str] = Counter()
    for spelling, count in group:
        cases[as_text(spelling)] += count
    usual, *others = cases.most_common()
    floor = max(2, cases.total() / 20, total / 100)
    rivals = [
        text for text, count in others if count >= floor and (count >= 5 or 2 * count > usual[1])
    ]
    if rivals:
        raise InputError(
            f"column {shown(column)} often has each of {listed([usual[0], *rivals])}; pass "
            f"{spell('case', 'keep')} if they are different things, or "
            f"{spell('case', 'merge')} if they are the same"
        )
