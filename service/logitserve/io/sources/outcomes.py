"""What became of logged rows: a table with `id`, `row` if needed, and the target."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.sources.base import Source, batches_of
from logitserve.io.sources.memory import cell_text, typed_column
from logitserve.model.fields.spelling import number_with, shown
from logitserve.model.names import find_columns, listed, match_names


class Outcomes:
    """Held whole. Of its other columns it keeps the target, which comes first in `wanted`.

    The rest are left out unless the user named them: they would tell a model of the future.
    """

    def __init__(self, sources: Sequence[Source], wanted: Sequence[str]) -> None:
        first = sources[0]
        self.name = first.name
        find_columns(["id"], first.columns, self.name)
        keys = match_names(["id", "row"], first.columns)
        self.has_rows = "row" in keys
        others = [name for name in first.columns if name not in keys.values()]
        named = match_names(wanted, others)
        target = others[0] if len(others) == 1 else named.get(next(iter(wanted), ""))
        if target is None:
            raise InputError(
                f"{self.name} needs a column for the target; it has {listed(first.columns)}"
            )
        self.target = target
        names = list(dict.fromkeys([target, *named.values()]))
        self._places: dict[tuple[str, float], int] = {}
        records: list[tuple[Any, ...]] = []
        for load in batches_of(sources):
            batch = load().without_filler()
            given = find_columns(
                ["id", *["row"] * self.has_rows, *names], batch.source.columns, batch.source.name
            )
            for line, cells in enumerate(
                zip(*(batch.column(n).to_pylist() for n in given), strict=True)
            ):
                row = number_with(".", cell_text(cells[1] or 0)) if self.has_rows else 0
                if row is None or row < 0 or row % 1:
                    raise InputError(
                        f"{batch.place(line)}: `row` must be 0, 1, 2..., not {shown(str(cells[1]))}"
                    )
                key, record = (cell_text(cells[0]).strip(), row), cells[-len(names) :]
                if (place := self._places.setdefault(key, len(records))) == len(records):
                    records.append(record)
                elif records[place] != record:
                    advice = "keep one" if self.has_rows else "keep one, or add a column `row`"
                    problem = f"{shown(key[0])} already has another outcome"
                    raise InputError(f"{batch.place(line)}: {problem}; {advice}")
        self.table = pa.table(
            {name: typed_column([each[at] for each in records]) for at, name in enumerate(names)}
        )

    def find(self, request_id: str, row: int) -> int | None:
        """The row of `table` for a logged row."""
        place = self._places.get((request_id, row if self.has_rows else 0))
        if place is not None and row and not self.has_rows:
            raise InputError(
                f"request {shown(request_id)} had several rows, so {self.name} needs a column `row`"
            )
        return place
