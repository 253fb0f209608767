"""Data and output on S3."""

import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from logitserve.errors import InputError, LogitserveError
from logitserve.io.addresses import locate
from logitserve.io.options import Reading
from logitserve.io.sources.registry import open_sources
from tests.io.test_more_formats import FORMATS, TICKETS, zipped
from tests.tables import assert_same, cells_of, dataset_of

pytestmark = pytest.mark.external
LONG = b"x,grade\n" + b"1.5,a\n2.5,b\n" * 100_000


def test_each_format_gives_the_rows_of_a_local_file(s3, tmp_path):
    (tmp_path / "a.csv").write_bytes(FORMATS["csv"])
    packed = {"gz": gzip.compress(FORMATS["parquet"]), "zip": zipped(FORMATS["csv"])}
    for name, content in (FORMATS | packed).items():
        s3.files.put(name, content)
        assert_same(dataset_of(f"{s3.address}/{name}"), dataset_of(tmp_path / "a.csv"))
    with pytest.raises(InputError, match="there is no object or folder"):
        cells_of(f"{s3.address}/cs")


def test_a_prefix_has_partitions_and_any_number_of_pages(s3, s3_proxy, tmp_path):
    keys = [f"d/grade={grade}/{n:04}.txt" for grade in ("a", "b%2F c") for n in range(510)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: s3.files.put(key, b""), [*keys, "d/_SUCCESS", "d2/no.csv"]))
    for key, content in {"d/grade=a/z.csv": b"x\n1\n", "d/grade=b%2F c/z.csv": b"x\n2\n"}.items():
        s3.files.put(key, content)
    assert len(locate(f"{s3.address}/d", tmp_path).files()) == 1022
    assert cells_of(f"{s3.address}/d/") == {"x": ["1", "2"], "grade": ["a", "b/ c"]}

    s3_proxy.before = lambda request: setattr(request, "cut", "continuation-token" in request.path)
    with pytest.raises(LogitserveError, match="cannot use s3://"):
        cells_of(f"{s3.address}/d")


def test_a_small_object_is_fetched_once(s3, s3_proxy):
    s3.files.put("a.csv", b"x,grade\n1,a\n")
    assert cells_of(f"{s3.address}/a.csv") == {"x": ["1"], "grade": ["a"]}
    assert [request.method for request in s3_proxy.requests] == ["HEAD", "GET"]


def test_a_download_that_is_cut_is_resumed_or_fails(s3, s3_proxy):
    s3.files.put("a.csv", LONG)
    cuts = iter([True])

    def cut_late(request):
        request.cut = not request.headers.get("range", "bytes=0").startswith("bytes=0") and next(
            cuts, False
        )

    s3_proxy.before = cut_late
    assert len(cells_of(f"{s3.address}/a.csv")["x"]) == 200_000
    assert any(request.cut for request in s3_proxy.requests)
    cuts = iter(lambda: True, None)
    with pytest.raises(LogitserveError, match=r"a\.csv"):
        cells_of(f"{s3.address}/a.csv")


def test_an_object_that_is_replaced_meanwhile_is_refused(s3):
    s3.files.put("a.csv", LONG)
    with open_sources([f"{s3.address}/a.csv"], Reading()) as [source]:
        s3.files.put("a.csv", LONG.replace(b"1.5", b"7.5"))
        with pytest.raises(InputError, match="changed while it was being read"):
            list(source.batches())


def test_a_delta_table(s3):
    path, options = f"{s3.address}/t", {"allow_http": "true"}
    write_deltalake(path, pa.table({"x": [1, 2, 3]}), storage_options=options)
    DeltaTable(path, storage_options=options).delete("x = 2")
    assert cells_of(path) == {"x": [1, 3]}


def test_workers_read_the_bucket_and_scores_go_back_to_it(s3, cli):
    data, output = f"{s3.address}/rows", f"{s3.address}/scored.csv.gz"
    s3.files.put("rows/1.csv", FORMATS["csv"])
    s3.files.put("rows/2.parquet", FORMATS["parquet"])
    s3.files.put("bad.csv", FORMATS["csv"] + b"cut,off")
    cli("train", data, "--target", "grade", "--C", 1, "--test", data, "--cluster", "local")
    cli("predict", "rows", f"{s3.address}/bad.csv", "--version", 1, "--output", output, status=2)
    assert len(s3.files.list().collect()) == 3
    cli("predict", "rows", data, "--version", 1, "--output", output)
    scored = pd.read_csv(io.BytesIO(s3.files.get("scored.csv.gz").bytes()), compression="gzip")
    assert scored["ticket"].tolist() == TICKETS["ticket"].tolist() * 2
    over = cli("predict", "rows", data, "--version", 1, "--output", f"{data}/1.csv", status=2)
    assert "is an input" in over.stderr
