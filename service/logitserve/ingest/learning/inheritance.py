"""How the live version reads each column, which a retrain keeps unless an option says otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from logitserve.ingest.cells import CellType
from logitserve.ingest.parsing import ParseOptions
from logitserve.ingest.profile import ColumnProfile
from logitserve.io.options import Kind, Reading
from logitserve.model.fields import AnyField, Category, Date, Image, Number
from logitserve.model.fields.boolean import TRUTH
from logitserve.model.fields.spelling import MISSING_QUANTITY, as_text
from logitserve.model.pictures.pixel_format import PixelFormat
from logitserve.model.schema import Schema

NAMED_KINDS = ("boolean", "category", "text")


class Inheritance:
    """A kind is kept only where the new values fit it. Otherwise the gate names the change."""

    def __init__(self, live: Schema | None, columns: Sequence[str], kinds: Mapping[str, Kind]):
        present = set(columns)
        self._live = {f.name: f for f in (live.fields if live else ()) if f.name in present}
        self.fields = {name: field for name, field in self._live.items() if name not in kinds}
        ignored = live.ignored if live and self._live else ()
        self.ignored = {name for name in ignored if name not in kinds}

    def parsing(self, parsing: ParseOptions) -> ParseOptions:
        features = {
            name: "values" if self._kind(name) in NAMED_KINDS else cell_type
            for name, cell_type in parsing.features.items()
            if name not in self.ignored
        }
        choices = {name: _choice(field, parsing.reading) for name, field in self._live.items()}
        return replace(parsing, features=features, remembered=choices)

    def cell_type(self, name: str, column: ColumnProfile) -> CellType | None:
        """Numbers stay numbers, though they now look like codes."""
        return "number" if [self._kind(name)] == list(column.summaries) == ["number"] else None

    def kind(self, name: str, column: ColumnProfile) -> Any:
        if (kind := self._kind(name)) == "boolean":
            words = {as_text(text).lower() for text, _ in column.summaries["values"].items()}
            return kind if words <= {*TRUTH, *MISSING_QUANTITY} else None
        return kind if kind in NAMED_KINDS else None

    def case(self, name: str) -> str | None:
        field = self._live.get(name)
        return "keep" if isinstance(field, Category) and field.keep_case else None

    def _kind(self, name: str) -> str | None:
        return self.fields[name].kind if name in self.fields else None


def _choice(field: AnyField, reading: Reading) -> Any:
    if isinstance(field, Number) and field.decimal:
        return {"point": ".", "comma": ",", None: field.decimal}[reading.decimal]
    if isinstance(field, Date):
        return reading.dates or field.order
    # An encoder asks for pictures of its own size.
    if isinstance(field, Image) and field.pixels.resample is None and field.pixels.crop is None:
        return PixelFormat(shape=field.pixels.shape)
    return None
