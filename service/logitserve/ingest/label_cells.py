"""The cells of the column that is to be predicted."""

import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import InputError
from logitserve.ingest.casts import LISTS
from logitserve.ingest.cells import Values, read_values
from logitserve.io.sources.base import Batch
from logitserve.model.label_sets import LIST_SEPARATOR


def read_labels(batch: Batch, name: str, *, several: bool) -> Values:
    """A list becomes one text, which can be split again if there are to be `several` labels."""
    if not isinstance(batch.rows.schema.field(name).type, LISTS):
        return read_values(batch, name)
    try:
        lists = batch.column(name).cast(pa.list_(pa.string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f"each label in the lists of {name!r} must be a text or a number"
        ) from None
    lists = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null(""))
    return Values.of(pc.binary_join(lists, LIST_SEPARATOR if several else ", ").fill_null(""))
