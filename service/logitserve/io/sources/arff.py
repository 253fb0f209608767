"""ARFF, the format of Weka and OpenML: declared attributes, then dense or sparse rows."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.csv

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Kind, Reading
from logitserve.io.sources.base import Batch, affordable_rows
from logitserve.io.sources.text import CHUNK_BYTES, TextSource
from logitserve.model.fields.spelling import is_number, shown

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)")
# A value, and the comma, comment or end that follows it. In a sparse row, an index comes first.
VALUE = rf"""\s*+({QUOTED}|(?!['"])(?:[^,%]|(?<=\S)%)*+)\s*+(,|%.*|$)"""
DENSE, SPARSE = re.compile(f"(){VALUE}"), re.compile(rf"\s*+(\d{{1,9}})\s{VALUE}")
SPARSE_ROW = re.compile(rf"\{{((?:{QUOTED}|[^}}])*+)\}}\s*(%.*)?")
COMMENT_LINE = re.compile(rb"(?m)(?:^|(?<=\r))[ \t]*%[^\r\n]*")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Arff(TextSource):
    """`omitted` is each column's value in a sparse row that leaves it out."""

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        self.begin(file, reading.encoding)
        self.chunk_bytes = 2**16
        names = []
        kinds: dict[str, Kind] = {}
        self.omitted: list[str | None] = []
        for line in self._header():
            if not (found := ATTRIBUTE.match(line)):
                continue
            name, declared = _unquoted(found[1]) or "?", found[2]
            if declared.lower().startswith("relational"):
                raise InputError(f"{file.name}: {shown(name)} is relational, which is not read")
            nominal = SPARSE_ROW.match(declared)
            levels = [value for _, value in _values(nominal[1], DENSE) or []] if nominal else []
            if len(levels) > 2 and all(is_number(level or "") for level in levels):
                kinds[name] = "category"
            names.append(name)
            is_text = declared.lower().startswith(("string", "date"))
            self.omitted.append(levels[0] if levels else None if is_text else "0")
        if not names:
            raise InputError(f"{file.name} is an ARFF file that declares no @attribute")
        super().__init__(file.name, pa.schema((name, pa.string()) for name in names), [file])
        self.kinds, self.memory = kinds, reading.batch_memory
        self.chunk_bytes = self._chunk_bytes()

    def parse(self, offset: int, data: bytes) -> Batch:
        self.check_decodes(data, offset)
        data = COMMENT_LINE.sub(b"", data) if b"%" in data else data
        place = partial(self.line_place, offset, data)
        spaced = b" ," in data or b", " in data or len(self.columns) == 1
        if not spaced and not any(mark in data for mark in b'"{%\\\t'):
            with suppress(pa.ArrowInvalid):
                return Batch(self, self._plain_rows(data), place)
        rows = []
        for row, line in enumerate(filter(bytes.strip, data.splitlines())):
            if (cells := self._cells(line.decode().strip())) is None:
                raise InputError(
                    f"{place(row)}: expected a value for each of the {len(self.columns)} attributes"
                    " and no row weight; is it cut off, or is a quote open?"
                )
            rows.append(cells)
        columns = list(zip(*rows, strict=True)) or [()] * len(self.columns)
        return Batch(self, pa.table(columns, schema=self.schema), place)

    def _header(self) -> list[str]:
        """Also moves `start` past it."""
        lines = []
        for offset, data in self.chunks():
            self.check_decodes(data, offset)
            for line in data.splitlines(keepends=True):
                offset += len(line)
                lines.append(line.decode().strip())
                if lines[-1].lower().startswith("@data"):
                    self.start = offset
                    return lines
        raise InputError(f"{self.file.name} is an ARFF file with no @data; is it cut off?")

    def _chunk_bytes(self) -> int:
        """A sparse row is short, but takes as much memory as any other."""
        _, data = next(self.chunks(), (0, b"\n"))
        size, cells = len(data) / len(data.splitlines()), len(self.columns)
        rows = min(affordable_rows(self.memory, cells, size), max(2**22 // cells, 256))
        return min(CHUNK_BYTES, int(size * rows) + 1)

    def _plain_rows(self, data: bytes) -> pa.Table:
        if any(data.count(b"'", *line.span()) % 2 for line in re.finditer(rb"'[^\r\n]*", data)):
            raise pa.ArrowInvalid("a quote is open")
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self.columns
            ),
            pyarrow.csv.ParseOptions(quote_char="'", double_quote=False),
            pyarrow.csv.ConvertOptions(
                column_types=self.schema,
                null_values=["?"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    def _cells(self, line: str) -> list[str | None] | None:
        if sparse := SPARSE_ROW.fullmatch(line):
            cells = list(self.omitted)
            values = _values(sparse[1], SPARSE) if sparse[1].strip() else []
            if values is None or any(int(index) >= len(cells) for index, _ in values):
                return None
            for index, value in values:
                cells[int(index)] = value
            return cells
        if line.startswith("{"):
            return None
        cells = [value for _, value in _values(line, DENSE) or []]
        if len(cells) == len(self.columns) + 1 and cells[-1] == "":
            cells.pop()
        elif len(cells) == 1 < len(self.columns):  # Weka also takes spaces and tabs between values.
            cells = list(map(_unquoted, re.findall(rf"{QUOTED}|\S+", line)))
        return cells if len(cells) == len(self.columns) else None


def _values(text: str, pattern: re.Pattern[str]) -> list[tuple[str, str | None]] | None:
    values, position = [], 0
    while found := pattern.match(text, position):
        values.append((found[1], _unquoted(found[2].strip())))
        if found[3] != ",":
            return values
        position = found.end()
    return None


def _unquoted(word: str) -> str | None:
    if not word.startswith(("'", '"')):
        return None if word == "?" else word
    return re.sub(r"\\(.)", lambda found: ESCAPES.get(found[1], found[1]), word[1:-1])
