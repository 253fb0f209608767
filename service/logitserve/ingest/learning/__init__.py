"""From the profile of a table to its Schema and classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from logitserve.errors import InputError
from logitserve.ingest.casts import LISTS
from logitserve.ingest.cells import CellType
from logitserve.ingest.learning.cell_types import (
    CELL_TYPES,
    choose_type,
    is_blank,
    is_constant,
    is_saved_index,
    may_be_serial_dates,
    outliers,
)
from logitserve.ingest.learning.fields import is_id, make_term
from logitserve.ingest.learning.inheritance import Inheritance
from logitserve.ingest.learning.label_sets import learn_label_sets
from logitserve.ingest.learning.target import Classes, learn_classes, missing_labels
from logitserve.ingest.parsing import ParseOptions
from logitserve.ingest.profile import Profile
from logitserve.ingest.profile.counts import MOST_BYTES, MOST_TEXTS
from logitserve.io.options import Kind, Reading, Roles
from logitserve.io.sources.base import Source
from logitserve.model.design import Design
from logitserve.model.fields import Text
from logitserve.model.fields.spelling import fold, is_number, shown
from logitserve.model.label_sets import LIST_SEPARATOR, refuse_joined_labels
from logitserve.model.names import find_columns, listed
from logitserve.model.schema import Schema
from logitserve.options import spell

LONG_NAME = 50

# A pass over all the rows, wherever they are: the sum of each parsed batch's Profile.
Scan: TypeAlias = Callable[[ParseOptions], Profile]


@dataclass(frozen=True)
class Learned:
    """
    parsing: reads each of the schema's fields in its final type.
    row_bytes: what a row's texts, with their tokens, and its labels take once they are read.
    """

    schema: Schema
    design: Design
    classes: Classes
    parsing: ParseOptions
    notes: tuple[str, ...]
    row_bytes: int


def learn(sources: Sequence[Source], reading: Reading, roles: Roles, scan: Scan) -> Learned:
    """Scans the rows once, and again only if a batch read a column in what proved the wrong type,
    or counted rows that proved to have no label or numbers that proved to mark gaps."""
    columns = _all_columns(sources)
    parsing, kinds = _first_parsing(columns, sources[0].name, reading, roles)
    inherited = Inheritance(roles.live, columns, kinds)
    parsing, wanted = inherited.parsing(parsing), {*kinds, *inherited.fields}
    parsing = replace(parsing, separator=_separator(sources[0], parsing.target, roles))
    parsing, profile, classes, notes = _learn_target(parsing, roles, scan)

    usable = {name: column for name, column in profile.columns.items() if not is_blank(column)}
    unusable = [name for name in profile.columns if name not in usable]
    indexes = [name for name in usable if name not in wanted and is_saved_index(name, usable[name])]
    usable = {name: column for name, column in usable.items() if name not in indexes}
    types: dict[str, CellType] = {
        name: parsing.features[name]
        or inherited.cell_type(name, column)
        or choose_type(name, column)
        for name, column in usable.items()
    }
    numbers = (name for name in types if types[name] == "number" and name not in kinds)
    marks = {name: found for name in numbers if (found := outliers(name, usable[name]))}
    parsing = replace(parsing, missing_values=marks)
    if marks or any(list(column.summaries) != [types[name]] for name, column in usable.items()):
        profile = scan(replace(parsing, features=types))

    ids = {name for name in types if name not in wanted and is_id(name, profile.columns[name])}
    if all(name in ids or is_constant(profile.columns[name]) for name in types):
        ids = set()
    terms = []
    for name in [name for name in types if name not in ids]:
        kind = kinds.get(name) or inherited.kind(name, profile.columns[name])
        term, said = make_term(name, profile, kind, roles.case or inherited.case(name), parsing)
        terms.append(term)
        notes += said
    if not terms:
        raise InputError("beside the target, there is no column with values to train on")
    features = {term.name: types[term.name] for term in terms}
    fields = tuple(term.fields[0] for term in terms)
    schema = Schema(fields, tuple(name for name in columns if name not in features))
    notes += _notes(profile, list(features), indexes + [n for n in types if n in ids], unusable)
    named = {parsing.target, parsing.weight, *roles.drop, *(parsing.split or ())[1:]}
    if left_out := [name for name in columns if name in inherited.ignored and name not in named]:
        notes.append(
            f"Left out, as in the live version: {listed(left_out)}. To use one, give its kind "
            f"with {spell('kinds')}."
        )
    texts = (profile.columns[f.name].summaries["values"] for f in fields if isinstance(f, Text))
    row_bytes = sum(64 + int(8 * counts.mean_bytes) for counts in texts)
    row_bytes += len(classes.labels) if classes.sets else 0
    parsing = replace(parsing, features=features)
    return Learned(schema, Design(terms), classes, parsing, tuple(notes), row_bytes)


def _separator(source: Source, target: str, roles: Roles) -> str | None:
    if roles.multi_label is not None:
        return None if roles.multi_label == "none" else str(roles.multi_label)
    is_list = target in source.columns and isinstance(source.schema.field(target).type, LISTS)
    return LIST_SEPARATOR if is_list else None


def _learn_target(
    parsing: ParseOptions, roles: Roles, scan: Scan
) -> tuple[ParseOptions, Profile, Classes, list[str]]:
    profile = scan(parsing)
    if parsing.separator:
        if profile.labels.forgotten:
            raise InputError(f"the target has over {MOST_TEXTS:,} different sets of labels")
        cells = profile.labels.items()
        return (
            parsing,
            profile,
            *learn_label_sets(parsing.target, cells, parsing.separator, roles.case),
        )
    if roles.multi_label is None:
        refuse_joined_labels(profile.labels.merged[0][:5000].to_pylist())
    if unlabelled := missing_labels(parsing.target, profile.labels, roles.na_label):
        parsing = replace(parsing, unlabelled=unlabelled)
        profile = scan(parsing)
    return parsing, profile, *learn_classes(parsing.target, profile.labels, roles.case)


def _all_columns(sources: Sequence[Source]) -> list[str]:
    """The first table's columns, then any that only others have, for which it will be refused."""
    columns = list(sources[0].columns)
    for source in sources[1:]:
        known = set(map(fold, columns))
        columns += [name for name in source.columns if fold(name) not in known]
    return columns


def _first_parsing(
    columns: list[str], table: str, reading: Reading, roles: Roles
) -> tuple[ParseOptions, Mapping[str, Kind]]:
    if roles.target is None:
        advice = f"name the column to predict with {spell('target')}"
        unnamed = f". If that is a row and not a header, add {spell('header', value=False)}"
        unnamed *= reading.header and any(is_number(c) or len(c) > LONG_NAME for c in columns)
        raise InputError(f"{advice}; {table} has {listed(columns)}{unnamed}")

    def column(name: str) -> str:
        return find_columns([name], columns, table)[0]

    target, weight = column(roles.target), roles.weight and column(roles.weight)
    if weight == target:
        raise InputError(f"{shown(target)} cannot be both the target and the weight")
    kinds = {column(name): kind for name, kind in roles.kinds.items()}
    others = {target, weight, *map(column, roles.drop)}
    split = (
        None if roles.split_column is None else (str(roles.split), column(str(roles.split_column)))
    )
    others.add(split[1] if split and split[0] == "group" else None)
    features = {
        name: CELL_TYPES[kinds[name]] if name in kinds else None
        for name in columns
        if name not in others
    }
    return ParseOptions(features, target, weight, reading, split=split), kinds


def _notes(profile: Profile, features: list[str], ids: list[str], unusable: list[str]) -> list[str]:
    nested = [name for name in unusable if profile.columns[name].unreadable]
    empty = [name for name in unusable if name not in nested and not name.startswith("Unnamed: ")]
    leaks = [name for name in features if profile.columns[name].leakage.gives_away]
    serials = [name for name in features if may_be_serial_dates(name, profile.columns[name])]
    values = {name: profile.columns[name].summaries.get("values") for name in features}
    sampled = [n for n, it in values.items() if it and it.most_bytes < MOST_BYTES and it.forgotten]
    notes = {
        f"Left out {_rows(profile.unlabelled)} with no label.": profile.unlabelled,
        f"Left out {_rows(profile.weightless)} of weight 0.": profile.weightless,
        f"Left out as ids: {listed(ids)}. To keep one, give its kind with {spell('kinds')}.": ids,
        f"Left out as empty: {listed(empty)}.": empty,
        f"Left out, since no kind of field takes their type: {listed(nested)}.": nested,
        f"Memory is short, so these were learned from a sample of their values: {listed(sampled)}. "
        f"To use more, raise {spell('memory')}.": sampled,
        f"These alone give the target away: {listed(leaks)}. If one is not known until the "
        f"target is, leave it out with {spell('drop')}.": leaks,
        f"Read as numbers, but like a spreadsheet's dates: {listed(serials)}. If one is, pass "
        f"{spell('kinds', {'COLUMN': 'date'})}.": serials,
    }
    return [note for note, applies in notes.items() if applies]


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
