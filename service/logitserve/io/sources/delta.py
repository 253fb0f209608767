"""A Delta table's current rows."""

from collections.abc import Collection
from itertools import chain

import pyarrow as pa

from logitserve import s3
from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.arrow import Snapshot, as_schema, plain_schema

# With one partition, the engine gives the rows in the same order each time.
IN_ORDER = {"datafusion.execution.target_partitions": "1"}


class Delta(Snapshot):
    """Delta's own engine reads it, since only that follows deletion vectors and renamed columns."""

    def __init__(self, folder: Input, reading: Reading, wanted: Collection[str]) -> None:
        try:
            from deltalake import DeltaTable
            from deltalake.exceptions import DeltaError
        except ModuleNotFoundError:
            raise InputError(
                f"{folder.name} is a Delta table, which needs: pip install 'logitserve[delta]'"
            ) from None
        options = None
        if s3.is_s3(folder.address):
            settings = s3.connect(folder.address)[0].client_options or {}
            options = {"allow_http": str(settings.get("allow_http", False)).lower()}
        try:
            table = DeltaTable(folder.address, storage_options=options)
            reader = pa.RecordBatchReader.from_stream(table.scan(session_config=IN_ORDER))
            schema = plain_schema(reader.schema)
            parts = chain([schema.empty_table()], as_schema(reader, schema))
            super().__init__(folder, parts, reading.batch_memory)
        except (DeltaError, pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            # A server's reply can quote the key's id and the session's token.
            reason = " ".join(str(error).partition("<")[0].split())
            raise InputError(f"cannot read the Delta table {folder.name}: {reason}") from None
        self.notes = (f"Read version {table.version()} of the Delta table {folder.name}.",)
