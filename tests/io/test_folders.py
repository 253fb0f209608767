import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.io.sources.registry import open_sources
from logitserve.io.sources.small_files import FEWEST_FILES
from tests.tables import assert_same, cells_of, dataset_of, tickets


def tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def test_partition_folders_are_columns_even_in_a_zip(tmp_path):
    rows = tickets().sort_values(["grade", "region"], na_position="last")
    rows = rows.assign(region=rows.pop("region").replace("Île, de", "west/Île"))
    rows.to_csv(tmp_path / "all.csv", index=False)
    rows.to_parquet(tmp_path / "parts", partition_cols=["grade", "region"], index=False)
    for data in (
        tmp_path / "parts",
        shutil.make_archive(tmp_path / "parts", "zip", tmp_path, "parts"),
    ):
        cells = cells_of(data)
        found = set(zip(cells["ticket"], cells["grade"], cells["region"], strict=True))
        expected = rows[["ticket", "grade", "region"]].astype(object).where(rows.notna(), None)
        assert found == set(expected.itertuples(index=False))
    assert dataset_of(tmp_path / "parts").class_rows == dataset_of(tmp_path / "all.csv").class_rows


def test_a_folder_above_the_named_file_is_a_column_only_if_it_is_wanted(tmp_path):
    tree(
        tmp_path,
        {"run=1/grade=a/rows.csv": "x,y\n1,2\n,\n", "run=1/grade=b/own.csv": "x,grade\n1,c\n"},
    )
    assert cells_of(tmp_path / "run=1/grade=a/rows.csv") == {"x": ["1"], "y": ["2"], "grade": ["a"]}
    assert cells_of(tmp_path / "run=1/grade=b")["grade"] == ["c"]


def test_files_that_are_not_read_are_named(tmp_path):
    rows = "x,grade\n1,a\n5,b\n"
    tree(tmp_path, dict.fromkeys(["a.csv", "a.csv.bak", "b.txt", "_old/c.csv", "_SUCCESS"], rows))
    dataset = dataset_of(tmp_path)
    assert dataset.rows == 2
    assert "'_old/c.csv', 'a.csv.bak', 'b.txt'." in dataset.notes[0]


def test_with_no_known_suffix_the_files_like_the_largest_are_read(tmp_path):
    rows = "x,grade\n1,a\n5,b\n"
    tree(
        tmp_path,
        {"d/part-0": rows, "d/part-1": "", "d/README": "About" * 99, "d/s.yml": "a", "e/p.2": rows},
    )
    (tmp_path / "d/linked").symlink_to(tmp_path / "e")
    (tmp_path / "d/loop").symlink_to(tmp_path / "d")
    dataset = dataset_of(tmp_path / "d")
    assert dataset.rows == 4
    assert "'README', 'part-1', 's.yml'." in dataset.notes[0]


@pytest.mark.parametrize(
    ("marker", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a", "Hudi")]
)
def test_other_lake_tables_are_refused_by_name(marker, name, tmp_path):
    with pytest.raises(InputError, match=name):
        cells_of(tree(tmp_path, {marker: "{}", "data/a.csv": "x\n1\n"}))


def test_a_delta_table_gives_only_its_current_rows(tmp_path, monkeypatch):
    rows, path = tickets(), tmp_path / "lake" / "t"
    write_deltalake(path, pa.table(rows[:10]), partition_by=["urgent"])
    write_deltalake(path, pa.table(rows[10:]), mode="overwrite")
    DeltaTable(path).delete("price > 4000")
    kept = rows[10:].query("price <= 4000").set_index("ticket")
    order = cells_of(path)["ticket"]
    assert sorted(order) == sorted(kept.index)
    kept.loc[order].to_csv(tmp_path / "kept.csv")
    assert_same(dataset_of(path), dataset_of(tmp_path / "kept.csv"))
    for part in (path.parent, path / "urgent=true"):
        with pytest.raises(InputError, match=f"Delta table {path}"):
            cells_of(part)
    for file in path.glob("urgent=true/*"):
        file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot read the Delta table"):
        cells_of(path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"logitserve\[delta\]"):
        cells_of(path)


def test_many_small_files_are_one_table_whose_rows_keep_their_places(tmp_path):
    rows = tickets()
    rows.to_csv(tmp_path / "all.csv", index=False)
    parts = {f"{n:03}.csv": rows[3 * n : 3 * n + 3].to_csv(index=False) for n in range(40)}
    folder = tree(tmp_path / "parts", parts | {"017-empty.csv": rows[:0].to_csv(index=False)})
    with open_sources([folder], Reading()) as [source]:
        assert (len(source.files), len(list(source.batches()))) == (41, 1)
    assert_same(dataset_of(folder), dataset_of(tmp_path / "all.csv"))
    rows[51:54].assign(price=[1, "much", 2]).to_csv(folder / "017.csv", index=False)
    with pytest.raises(InputError, match=r"017\.csv, line 3, column 'price' holds 'much'"):
        dataset_of(folder)


def test_small_files_that_name_pictures_are_read_each_beside_its_own(tmp_path):
    tree(tmp_path, {f"{n}/rows.csv": "x,grade\nseven.png,a\n" for n in range(40)})
    with open_sources([tmp_path], Reading()) as sources:
        assert len({source.find_file("seven.png") for source in sources}) == 40


def test_a_partition_folder_changes_nothing_else_about_its_source(tmp_path):
    (folder := tmp_path / "grade=a").mkdir()
    with closing(sqlite3.connect(folder / "rows.db")) as database:
        database.execute("CREATE TABLE t AS SELECT 1 AS x")
    assert cells_of(tmp_path, query="SELECT * FROM t") == {"x": [1], "grade": ["a"]}
    write_deltalake(folder / "delta", pa.table({"x": [1]}))
    with open_sources([folder / "delta"], Reading(), ["grade"]) as [source]:
        assert source.notes[0].startswith("Read version 0")


def test_no_cell_of_a_log_names_a_file_however_the_log_is_found(tmp_path):
    (picture := tmp_path / "private.png").touch()
    line = '{"id": "a", "row": 0, "time": "2024", "model": "m", "input": {"x": 1}}\n'
    logs = tree(tmp_path / "grade=a/logs", {"predictions-20240101T000000-0.jsonl": line})
    for day in range(FEWEST_FILES):
        shutil.make_archive(tmp_path / "packed" / str(day), "zip", logs)
    for data in (logs, tmp_path / "packed"):
        with open_sources([data], Reading(), ["grade"]) as sources:
            assert not any(os.path.lexists(each.find_file(str(picture))) for each in sources)
