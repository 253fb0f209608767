"""Free text."""

from typing import Any, Literal

from logitserve.errors import BadValue
from logitserve.model.fields.base import Field, Substitute
from logitserve.model.fields.markup import without_markup
from logitserve.model.fields.spelling import MISSING, as_text

LONGEST_MISSING_MARK = max(map(len, MISSING))


class Text(Field, frozen=True, kw_only=True, tag="text"):
    """Read as a string, which for a gap is None or "". `common_words` make the example.

    tokeniser: 1 is that of format 1 models. With 2, HTML is read as the text that it shows.
    """

    common_words: tuple[str, ...] = ()
    tokeniser: Literal[1, 2] = 1

    @property
    def size(self) -> int:
        return 0

    def read(self, value: object) -> str:
        if value is None:
            raise self.missing()
        if isinstance(value, list | dict):
            raise BadValue("expected text")
        text = value if isinstance(value, str) else as_text(value)
        if len(bare := text.strip()) > LONGEST_MISSING_MARK or bare.lower() not in MISSING:
            return text if self.tokeniser == 1 else without_markup(text)
        raise Substitute("", self.gap_warning, is_gap=True)

    def example(self) -> object:
        return " ".join(sorted(self.common_words))

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string"}
