"""What training needs to know of its input, whatever the source."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import DTypeLike

from logitserve.execution.memory import MOST_SOLVER_MEMORY
from logitserve.execution.shards import Shards
from logitserve.model.design import Design
from logitserve.model.schema import Schema
from logitserve.types import Label


@dataclass(frozen=True)
class Dataset:
    """Labelled rows that have been checked and profiled.

    class_rows: how many rows each class has.
    design: the plain term of each field.
    encode: makes blocks of any design's columns, in the float type that training asks for.
    notes: what the user should hear: columns left out, spellings merged, rows with no label.
    memory: the bytes that the solver may use beside the blocks.
    """

    schema: Schema
    design: Design
    classes: tuple[Label, ...]
    class_rows: tuple[int, ...]
    encode: Callable[[Design, DTypeLike], Shards]
    target: str | None = None
    notes: tuple[str, ...] = ()
    memory: int = MOST_SOLVER_MEMORY

    @property
    def rows(self) -> int:
        return sum(self.class_rows)
