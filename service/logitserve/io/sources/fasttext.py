"""fastText's format: each line is a text and its labels, which start with `__label__`."""

import re
from collections.abc import Collection
from functools import partial
from types import MappingProxyType

import pyarrow as pa
import pyarrow.compute as pc

from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.io.sources.text import CHUNK_BYTES, TextSource

PREFIX = "__label__"
# fastText's own examples put a comma after the label. One within it is part of it.
LABEL = rf"{PREFIX}(?P<label>(?:[^\s,]|,[^\s_])*)\s*,?\s*"
TWO_LABELS = re.compile(rf"{PREFIX}[^\r\n]*{PREFIX}".encode())


class FastText(TextSource):
    """If any line has several labels, `label` is a column of lists."""

    target = "label"
    kinds = MappingProxyType({"text": "text"})

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        self.begin(file, reading.encoding)
        self.chunk_bytes = min(CHUNK_BYTES, reading.batch_memory // 32)
        self.several = any(TWO_LABELS.search(data) for _, data in self.chunks())
        label = pa.list_(pa.string()) if self.several else pa.string()
        super().__init__(file.name, pa.schema({"label": label, "text": pa.string()}), [file])

    def parse(self, offset: int, data: bytes) -> Batch:
        self.check_decodes(data, offset)
        lines = pa.array([line for line in data.splitlines() if line.strip()], pa.string())
        lines = pc.replace_substring(lines, "\N{NO-BREAK SPACE}", " ")
        if self.several:
            labels = pa.array([re.findall(LABEL, line) or None for line in lines.to_pylist()])
        else:
            labels = pc.struct_field(pc.extract_regex(lines, LABEL), "label")
        texts = pc.ascii_trim_whitespace(pc.replace_substring_regex(lines, LABEL, ""))
        rows = pa.table([labels, texts], schema=self.schema)
        return Batch(self, rows, partial(self.line_place, offset, data))
