"""Reading many short columns of plain numbers at once, which spares each a fixed cost."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.ingest import casts, conventions
from logitserve.ingest.cells import ZERO_PADDED
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.io.strings import text_bytes
from logitserve.types import Floats

GROUP_COLUMNS = 64
# In longer columns the fixed cost does not tell.
MOST_ROWS = 4096
PLAIN = r"^(-?\d+(\.\d+)?([eE][-+]?\d+)?|NA|NaN|nan|)$"


def plain_columns(batch: Batch, names: Sequence[str], reading: Reading) -> dict[str, Floats]:
    """What a CellReader would make of some columns of text. Any in doubt are left to it."""
    if len(names) < GROUP_COLUMNS or not 0 < len(batch) <= MOST_ROWS or reading.decimal == "comma":
        return {}
    given = dict(zip(batch.rows.column_names, batch.rows.columns, strict=True))
    names = [name for name in names if given[name].type == pa.string()]
    if not names or conventions.may_use_decimal_commas(batch.source):
        return {}
    firsts = pa.array([given[name][0].as_py() or "" for name in names])
    names = np.array(names, object)[np.array(pc.match_substring_regex(firsts, PLAIN))].tolist()
    found: dict[str, Floats] = {}
    for start in range(0, len(names), GROUP_COLUMNS):
        group = names[start : start + GROUP_COLUMNS]
        text = pa.concat_arrays([chunk for name in group for chunk in given[name].chunks])
        text = text.fill_null("") if text.null_count else text
        if (text_bytes(text) == ord(",")).any() or (numbers := casts.to_numbers(text)) is None:
            continue
        if not pc.any(pc.match_substring_regex(text, ZERO_PADDED)).as_py():
            columns = numbers.reshape(len(group), -1)
            filled = np.fmax.reduce(np.abs(columns), axis=1) < 2**53  # Not empty, nor long ids.
            found |= {group[index]: columns[index] for index in np.flatnonzero(filled).tolist()}
    return found
