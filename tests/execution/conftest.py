import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables import tickets

ROWS = 4000


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Awkward shards: sorted by label, one empty, one with no label, one with a region of its own.

    `sparse` has words enough for sparse blocks, in CSV. `dense` has a vector, in Parquet.
    """
    rng = np.random.default_rng(1)
    frame = tickets(ROWS).sort_values("grade", ignore_index=True)
    frame.loc[ROWS - 300 :, "region"] = "east"
    frame["weight"] = rng.integers(4, size=ROWS)
    shards = [frame[:0], frame[:1500], frame[1500:3500], frame[3500:], frame[:50].assign(grade="")]
    sparse, dense = map(tmp_path_factory.mktemp, ["sparse", "dense"])
    for index, shard in enumerate(shards):
        words = [" ".join(map("w{}".format, row)) for row in rng.zipf(1.2, (len(shard), 6)) % 9999]
        shard.assign(body=words).to_csv(sparse / f"{index}.csv", index=False)
        table = pa.Table.from_pandas(shard.drop(columns="body"), preserve_index=False)
        vectors = pa.FixedSizeListArray.from_arrays(rng.normal(size=4 * len(shard)), 4)
        table = table.append_column("embedding", vectors)
        pq.write_table(table, dense / f"{index}.parquet", row_group_size=700)
    return {"sparse": sparse, "dense": dense}
