"""A Dataset from the files that a user names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

from numpy.typing import DTypeLike

from logitserve.data.array_files import array_file_dataset, is_array_file
from logitserve.data.dataset import Dataset
from logitserve.data.encoding import blocks_of
from logitserve.data.learning import Learned, learn
from logitserve.data.options import Reading, Roles
from logitserve.data.parallel import ordered_map
from logitserve.data.parsing import Parsed, Plan, parse
from logitserve.data.profile import Profile
from logitserve.data.shards import LocalShards
from logitserve.data.tables.base import Piece, Table, pieces_of
from logitserve.data.tables.opening import find_inputs, open_table
from logitserve.errors import InputError


@contextmanager
def open_dataset(paths: Sequence[Path], reading: Reading, roles: Roles) -> Iterator[Dataset]:
    """The Dataset can be used until the block ends."""
    with find_inputs(paths) as inputs:
        if all(is_array_file(source.path) for source in inputs):
            if roles != Roles():
                raise InputError(
                    f"{inputs[0].name} has no named columns, so no option can name one"
                )
            files = [source.path for source in inputs]
            yield array_file_dataset(files, reading.labels, reading.first_index)
            return
        if reading.labels:
            raise InputError("--labels is for IDX images; name a table's labels with --target")
        wanted = list(filter(None, [roles.target, roles.weight, *roles.drop, *roles.kinds]))
        yield table_dataset([open_table(each, wanted, reading) for each in inputs], reading, roles)


def table_dataset(tables: Sequence[Table], reading: Reading, roles: Roles) -> Dataset:
    held = HeldRows(tables)
    learned = learn(tables, reading, roles, held.survey)
    classes = learned.classes
    encode = partial(held.encode, learned)
    return Dataset(
        learned.schema, classes.labels, classes.rows, encode, learned.plan.target, learned.notes
    )


class HeldRows:
    """Keeps what the last survey parsed, so that the files are parsed only once."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self.batches: list[Parsed] = []

    def survey(self, plan: Plan) -> Profile:
        def read(piece: Piece) -> tuple[Parsed, Profile]:
            batch = parse(piece(), plan)
            return batch, Profile.of(batch)

        self.batches, total = [], None
        for batch, profile in ordered_map(read, pieces_of(self.tables)):
            self.batches.append(batch)
            total = profile if total is None else total + profile
        if total is None:
            raise InputError(f"{self.tables[0].name} has no rows")
        return total

    def encode(self, learned: Learned, dtype: DTypeLike) -> LocalShards:
        """Each batch is let go as it is encoded, so a second call reads the files again."""
        if not self.batches:
            self.survey(learned.plan)
        batches, self.batches = self.batches, []
        starts = list(accumulate(map(len, batches), initial=0))[:-1]
        encode = partial(blocks_of, schema=learned.schema, classes=learned.classes, dtype=dtype)
        jobs = ((batches.pop(0), start) for start in starts)
        return LocalShards(chain.from_iterable(ordered_map(lambda job: encode(*job), jobs)))
