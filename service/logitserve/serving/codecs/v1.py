"""KServe V1, which Vertex AI speaks too: our own format, with that protocol's other spellings."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any

from starlette.exceptions import HTTPException

from logitserve.model.fields import Vector
from logitserve.serving.codecs import Decoded, Request, Rows
from logitserve.serving.codecs.instances import InstancesCodec
from logitserve.serving.refusal import invalid
from logitserve.serving.served import ServedModel

BATCH_CELLS = 2**13


class V1Codec(InstancesCodec):
    name = "v1"
    row_keys = ("instances", "inputs")
    other_keys = ("parameters", "signature_name")

    def decode(self, served: ServedModel, request: Request) -> Decoded:
        batches, options, context = super().decode(served, request)
        return _unpacked(batches, served), options, context

    def refuse(self, error: HTTPException) -> tuple[int, object]:
        return 400 if error.status_code == 422 else error.status_code, {"error": error.detail}


class VertexCodec(V1Codec):
    name = "vertex"


def _unpacked(batches: Iterable[Rows], served: ServedModel) -> Iterator[Rows]:
    """If the first instance is a table of several rows, so may each be."""
    batches = iter(batches)
    first = next(batches)
    batches = chain([first], batches)
    fields = served.model.schema.fields
    if not (isinstance(first, list) and first and _is_table(first[0], fields)):
        yield from batches
        return
    vectors = {field.name for field in fields if isinstance(field, Vector)}
    rows = (
        row
        for instance in chain.from_iterable(batches)
        for row in (_rows(instance, vectors) if _is_table(instance, fields) else [instance])
    )
    yield from iter(lambda: list(islice(rows, 1 + BATCH_CELLS // len(fields))), [])


def _is_table(instance: Any, fields: Iterable[Any]) -> bool:
    """An object with a list for each value, or a list of objects by field name."""
    if type(instance) is list:
        first = instance[0] if instance else None
        return type(first) is dict and any(field.name in first for field in fields)
    return (
        type(instance) is dict
        and list in map(type, instance.values())
        and any(type(instance.get(f.name)) is list and not isinstance(f, Vector) for f in fields)
    )


def _rows(table: Any, vectors: set[str]) -> Iterable[Any]:
    if isinstance(table, list):
        return table
    lengths = {len(v) for key, v in table.items() if type(v) is list and key not in vectors}
    if len(lengths) > 1 or 0 in lengths:
        raise invalid("an instance's lists must have one length, above 0", "instances")
    (count,) = lengths
    if any(type(value) is list and len(value) != count for value in table.values()):
        raise invalid(f"expected a list of {count} vectors, one for each row", "instances")
    columns = [value if type(value) is list else repeat(value, count) for value in table.values()]
    return (dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True))
