"""What training needs to know of its input, whatever the source."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from numpy.typing import DTypeLike

from logitserve.execution.blocks import Block
from logitserve.execution.resources import UNBOUNDED, Resources
from logitserve.execution.shards import Shards
from logitserve.model.design import Design
from logitserve.model.schema import Schema
from logitserve.types import Integers, Label

# From a batch that has Rows for its features, to the keys that its blocks are to carry.
KeyRule: TypeAlias = Callable[[Block], Integers]


class Encoder(Protocol):
    def __call__(self, design: Design, dtype: DTypeLike, keys: KeyRule | None = None) -> Shards: ...


class LabelSets(NamedTuple):
    """Of a multi-label target: what separates labels in a cell, and how many rows have each."""

    separator: str
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Dataset:
    """Labelled rows that have been checked and profiled.

    class_rows: how many rows each class has. With `label_sets`, just how many there are in all.
    design: the plain term of each field.
    encode: makes blocks of any design's columns, in the float type that training asks for.
    draw_sample: gives `sample` within so much memory, and remembers it.
    split: "group" or "time" if the user named such a column, or "rows" to look for no groups.
    notes: what the user should hear: columns left out, spellings merged, rows with no label.
    """

    schema: Schema
    design: Design
    classes: tuple[Label, ...]
    class_rows: tuple[int, ...]
    encode: Encoder
    draw_sample: Callable[[int], Block]
    target: str | None = None
    notes: tuple[str, ...] = ()
    resources: Resources = UNBOUNDED
    split: str | None = None
    label_sets: LabelSets | None = None

    @property
    def memory(self) -> int:
        """The bytes that the solver may use beside the blocks."""
        return self.resources.solver_memory

    @property
    def sample(self) -> Block:
        """Some of the rows, or all if they are few, with Rows for features and any split's keys."""
        return self.draw_sample(self.memory)

    @property
    def rows(self) -> int:
        return sum(self.class_rows)
