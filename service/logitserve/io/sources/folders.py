"""Which of a folder's files hold its rows, and the columns that folders' names stand for."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from os import PathLike
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.inputs import Input, is_hidden, plain_name
from logitserve.io.sources.base import Batch, LazyBatch, Source
from logitserve.model.names import listed, match_names

TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".jsonl", ".ndjson", ".arff"),
    *(".parquet", ".pq", ".arrow", ".feather", ".orc", ".xlsx", ".xls", ".ods"),
}
ABOUT = re.compile(r"(?i)(readme|licen[cs]e|notice|changelog)\b|.*\.(md|pdf|html|names)$")
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def data_files(folder: Input) -> tuple[list[Input], list[str]]:
    """The files with a table's suffix, or else those named like the largest. Also the others."""
    _refuse_lake_table(folder)
    files, skipped = [], []
    for file in folder.all_files():
        relative = file.path.relative_to(folder.path)
        if "_delta_log" in relative.parts:
            table = file.name.partition("/_delta_log/")[0]
            raise InputError(f"{folder.name} holds the Delta table {table}; name that itself")
        if re.search(r"(^|/)metadata/.*\.metadata\.json(\.gz)?$", str(relative)):
            raise InputError(f"{folder.name} is an Iceberg table; export its rows as Parquet")
        if not is_hidden(relative):
            files.append(file)
        elif _suffix(file) in TABLE_SUFFIXES and not file.path.name.startswith((".", "~$")):
            skipped.append(str(relative))
    if not files:
        raise InputError(f"{folder.name} holds no files")
    suffixes = TABLE_SUFFIXES.intersection(map(_suffix, files))
    candidates = [file for file in files if not ABOUT.match(file.path.name)] or files
    suffixes = suffixes or {_suffix(max(candidates, key=lambda file: file.size() or 0))}
    # Spark and Hive write an empty file for a task that had no rows.
    chosen = {
        file: None
        for file in (files if suffixes <= TABLE_SUFFIXES else candidates)
        if _suffix(file) in suffixes and file.size() != 0
    }
    if not chosen:
        raise InputError(f"the files in {folder.name} are empty")
    skipped += [str(file.path.relative_to(folder.path)) for file in files if file not in chosen]
    return list(chosen), skipped


def skipped_note(folder: Input, skipped: Collection[str]) -> str:
    return f"Not read, in {folder.name}: {listed(skipped)}. To read one, name it."


def with_folder_columns(
    source: Source, file: Input, below: PurePath, wanted: Collection[str]
) -> Source:
    """Each folder `key=value` in `below` is a column. One further up is if it is wanted."""
    values = _values(file.path.parent)
    keys = {*_values(below), *match_names(wanted, values).values()}
    own = match_names(keys, source.columns)
    added = {key: value for key, value in values.items() if key in keys and key not in own}
    return _WithConstants(source, added) if added and source.columns else source


class _WithConstants(Source):
    def __init__(self, source: Source, values: dict[str, str | None]) -> None:
        added = [pa.field(name, pa.string()) for name in values]
        super().__init__(source.name, pa.schema([*source.schema, *added]), source.files)
        self.source, self.values = source, values
        self.delimiter, self.target, self.kinds = source.delimiter, source.target, source.kinds
        self.takes_query, self.notes = source.takes_query, source.notes

    def find_file(self, name: str) -> PathLike[str]:
        return self.source.find_file(name)

    def partitions(self) -> Iterable[Any]:
        return self.source.partitions()

    def batches(self, partition: Any = None) -> Iterator[LazyBatch]:
        return (partial(self._extended, load) for load in self.source.batches(partition))

    def _extended(self, load: LazyBatch) -> Batch:
        batch = load().without_filler()
        rows = batch.rows
        for name, value in self.values.items():
            rows = rows.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
        return Batch(self, rows, batch.place)


def _values(folders: PurePath) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folders.parts if "=" in part[1:])
    return {unquote(key): None if value == NO_VALUE else unquote(value) for key, value in pairs}


def _suffix(file: Input) -> str:
    """Such as part.0001 and part.0002 have none."""
    suffix = plain_name(file.path.name).suffix.lower()
    return "" if suffix[1:].isdigit() else suffix


def _refuse_lake_table(folder: Input) -> None:
    """Its files hold rows that were since deleted or overwritten."""
    if folder.has(".hoodie"):
        raise InputError(f"{folder.name} is a Hudi table; export its rows as Parquet")
    while "=" in folder.path.name:
        if (folder := folder.parent()).has("_delta_log"):
            raise InputError(f"name the whole Delta table {folder.address}, not a partition of it")
