"""A table in a text file, which is cut into runs of whole rows."""

from collections.abc import Iterator
from functools import partial

from logitserve.io.sources.base import Batch, Piece, Table
from logitserve.io.sources.text_file import Run, TextFile, last_line_end


class TextTable(Table):
    """Its rows begin at the byte `start`. A file that cannot seek is one part, None."""

    file: TextFile
    start: int
    run_bytes: int

    def pieces(self, part: Run | None) -> Iterator[Piece]:
        if part is None:
            yield from (partial(self._parse, *run) for run in self._runs())
        else:
            yield lambda: self._parse(part.offset, self.file.read(part))

    def _runs(self) -> Iterator[tuple[int, bytes]]:
        return self.file.runs(self.start, self.run_bytes, self._cut)

    def _cut(self, data: bytes, offset: int, final: bool) -> int:
        """Where the last whole row in `data` ends."""
        return len(data) if final else last_line_end(data)

    def _parse(self, offset: int, data: bytes) -> Batch:
        raise NotImplementedError
