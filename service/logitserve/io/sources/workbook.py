"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.header import HEAD_ROWS, Header, find_header
from logitserve.io.sources.memory import MemorySource, cell_text, typed_column
from logitserve.model.names import listed, match_names
from logitserve.options import spell


class Sheet(MemorySource):
    """The sheet that was asked for, or else the only visible one that has the wanted columns."""

    is_sheet = True

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        header, rows = _chosen_sheet(file, reading, wanted)
        columns = [
            typed_column([None if row[place] == "" else row[place] for row in rows[header.rows :]])
            for place in range(len(header.names))
        ]
        super().__init__(file.name, pa.table(columns, names=header.names), header.rows + 1)
        self.files = [file]


def _chosen_sheet(file: Input, reading: Reading, wanted: Collection[str]) -> tuple[Header, Any]:
    with file.open(CalamineError) as stream:
        name, book = file.name, CalamineWorkbook.from_filelike(stream)
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for title in _titles(name, book, reading.sheet)
        }
    headers = {title: _header(rows, wanted, reading) for title, rows in sheets.items()}
    most = max((header.matches for header in headers.values()), default=0)
    titles = [title for title, header in headers.items() if header.names and header.matches == most]
    if not titles:
        raise InputError(f"{name} is empty")
    if len(titles) > 1:
        advice = f"choose one with {spell('sheet')}"
        raise InputError(f"{name} has the sheets {listed(titles)}; {advice}")
    return headers[titles[0]], sheets[titles[0]]


def _titles(name: str, book: CalamineWorkbook, sheet: str | None) -> list[str]:
    if sheet is None:
        return [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if found := match_names([sheet], book.sheet_names):
        return [found[sheet]]
    raise InputError(f"{name} has no sheet {sheet!r}; its sheets are {listed(book.sheet_names)}")


def _header(rows: list[list[Any]], wanted: Collection[str], reading: Reading) -> Header:
    head = [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]]
    return find_header(head, wanted, reading.header)
