"""Formats beside CSV and Parquet, packed in any way, and those that are refused by name."""

import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from logitserve.errors import InputError
from logitserve.io.sources import json_lines
from tests.tables import assert_same, cells_of, dataset_of, tickets, written

TICKETS = tickets(40)
TABLE = pa.Table.from_pandas(TICKETS)
RECORDS = json.loads(TICKETS.to_json(orient="records"))


def arrow(new, table=TABLE):
    def write(file):
        with new(file, table.schema) as writer:
            writer.write_table(table, 7)

    return written(write)


def arff():
    def cell(value):
        return "?" if value is None else repr(value)

    head = "".join(f"@ATTRIBUTE '{name}' string\n" for name in TICKETS)
    rows = "".join(", ".join(map(cell, row.values())) + "\n" for row in RECORDS)
    return f"% Tickets\n\n@relation t\n{head}@data\n% It's a comment\n{rows}".encode()


def zipped(content, name="rows"):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"top/{name}", content)
            archive.writestr("__MACOSX/top/._rows", b"\0\5")

    return written(write)


def tarred(content, name="rows"):
    def write(file):
        with tarfile.open(fileobj=file, mode="w:gz") as archive:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

    return written(write)


VIEWS = pa.schema(
    (f.name, pa.string_view() if "string" in str(f.type) else f.type) for f in TABLE.schema
)
FORMATS = {
    "csv": TICKETS.to_csv(index=False).encode(),
    "parquet": TICKETS.to_parquet(),
    "arrow": arrow(pa.ipc.new_file),
    "xlsx": written(lambda file: TICKETS.to_excel(file, index=False)),
    "json array": json.dumps(RECORDS).encode(),
    "arff": arff(),
}
OTHERS = {
    "arrow stream": arrow(pa.ipc.new_stream),
    "string views": arrow(pa.ipc.new_file, TABLE.cast(VIEWS)),
    "feather": written(TICKETS.to_feather),
    "orc": written(lambda file: pyarrow.orc.write_table(TABLE, file)),
    "indented json with NaN": json.dumps(TICKETS.to_dict("records"), indent=2).encode(),
    "json objects": "".join(json.dumps(row, indent=1) for row in RECORDS).encode(),
    "json reply": json.dumps({"count": 40, "results": RECORDS}).encode(),
    "json lists": json.dumps(TICKETS.to_dict("list")).encode(),
    **{way: TICKETS.to_json(orient=way).encode() for way in ("columns", "index", "split")},
}
PACKINGS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
    "tar": tarred,
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="data"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", FORMATS | OTHERS)
def test_each_format_gives_the_same_rows(form, save):
    expected = dataset_of(save(FORMATS["csv"], "clean.csv"))
    assert_same(dataset_of(save((FORMATS | OTHERS)[form])), expected)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("form", FORMATS)
def test_each_format_can_be_packed_and_is_refused_if_cut_off(
    form, packing, save, monkeypatch, tmp_path
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    packed = PACKINGS[packing](FORMATS[form])
    assert cells_of(save(packed))["ticket"] == TICKETS["ticket"].tolist()
    with pytest.raises(InputError, match="damaged or cut off"):
        cells_of(save(packed[:-5]))
    assert not list(scratch.iterdir())


def test_an_archive_cannot_write_outside_its_folder(save, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert cells_of(save(zipped("x\n1\n", "../../../out.csv"))) == {"x": ["1"]}
    with pytest.raises(InputError, match="outside"):
        cells_of(save(tarred(b"x\n1\n", "../../out.csv")))
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\x9a\1\2\3\4\5\6\7DUCK@\0\0\0\0\0\0\0", "DuckDB"),
        (b"Obj\x01\x04\x14avro.codec", "Avro"),
        (pickle.dumps([1]), "pickle"),
        (written(lambda file: np.save(file, [1])), r"\.npy"),
        (written(TICKETS[["size"]].to_stata), "Stata"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3", mtime=0), "R data"),
        (b"\n<!DOCTYPE html>\n<html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"7z\xbc\xaf\x27\x1c\0\4", "7z"),
        (b"[[1, 2], [3, 4]]", "JSON array of lists"),
        (bytes(range(256)), "nor in a format that is read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_called_by_its_name(content, name, save):
    with pytest.raises(InputError, match=name):
        cells_of(save(content))


@pytest.mark.parametrize("name", ["BZh9", "PAR1", "ORCID", "ARROW1", "FEA1", "TOY RED DUCK"])
def test_a_header_like_a_signature_is_a_header(name, save):
    assert cells_of(save(f"{name},y\n1,2\n")) == {name: ["1"], "y": ["2"]}


@pytest.mark.parametrize("chunk_bytes", [1, 7, 2**20])
def test_a_json_array_is_cut_only_between_its_objects(chunk_bytes, save, monkeypatch):
    monkeypatch.setattr(json_lines, "CHUNK_BYTES", chunk_bytes)
    texts = ['"},{"', "\\", '\\"}', "]\n["]
    whole = json.dumps([{"t": text, "o": {"k": [{"z": 1}]}} for text in texts], indent=1)
    assert cells_of(save(whole))["t"] == texts
    for length in range(7, len(whole)):
        with pytest.raises(InputError, match=r"line \d+: expected whole JSON objects"):
            cells_of(save(whole[:length]))
    with pytest.raises(InputError, match="line 2"):
        cells_of(save('[{"a": 1},\n 5, {"a": 2}]'))


@pytest.mark.parametrize("first", [1, 2**63, 2**64, 10**30])
@pytest.mark.parametrize("padding", [0, 2000])
def test_long_ids_in_json_stay_exact(first, padding, save):
    ids = [7] * padding + [first, 2**63 + 1, 2**63 + 2]
    lines = "".join(f'{{"id": {each}}}\n' for each in ids)
    assert cells_of(save(lines))["id"] == list(map(str, ids))


def test_json_whose_keys_are_data_takes_little_memory(save):
    rows = [{"x": n % 7, "seen": {f"key {n}": 1}, "grade": "ab"[n % 2]} for n in range(5000)]
    dataset = dataset_of(save("\n".join(map(json.dumps, rows))))
    assert "no kind of field takes their type: 'seen'" in " ".join(dataset.notes)
    with pytest.raises(InputError, match="different keys"):
        cells_of(save("\n".join(json.dumps(row["seen"]) for row in rows)))


@pytest.mark.parametrize("line", [1, 3000])
@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_deep_nesting_is_refused_by_line(line, opening, save):
    deep = opening * 5000 + "1" + ("]" if opening == "[" else "}") * 5000
    with pytest.raises(InputError, match=f"line {line}: .* nested over"):
        cells_of(save('{"y": 1}\n' * (line - 1) + f'{{"x": {deep}}}\n{{"y": 1}}'))


def test_arff_has_sparse_rows_escapes_and_coded_levels(save):
    head = (
        "@relation r\n@attribute n real\n@attribute 'a b'{3,1,2}\n@attribute grade {a,b}\n@data\n"
    )
    rows = "{0 2.5, 2 b}\n{}\n?,'1','it\\'s, 5%' % why\n1\t2\ta\n"
    assert cells_of(save(head + rows)) == {
        "n": ["2.5", "0", None, "1"],
        "a b": ["3", "3", "1", "2"],
        "grade": ["b", "a", "it's, 5%", "a"],
    }
    fields = dataset_of(save(head + "1,1,a\n2,2,b\n4,3,a\n" * 2)).schema.fields
    assert [type(field).__name__ for field in fields] == ["Number", "Category"]
    for bad in ("1,1", "1,1,'a", "1,1,a,{5}", "{3 1}"):
        with pytest.raises(InputError, match="line 7: expected a value for each of the 3"):
            cells_of(save(f"{head}1,1,a\n{bad}\n"))


def test_fasttext_labels_may_be_anywhere_and_several(save):
    lines = '__label__a it "broke\n\n__label__b , works, well\nlate\t__label__a\nno label\n'
    assert cells_of(save(lines)) == {
        "label": ["a", "b", "a", None],
        "text": ['it "broke', "works, well", "late", "no label"],
    }
    assert dataset_of(save(lines), target=None).classes == ("a", "b")
    assert cells_of(save("__label__a __label__b hi\n"))["label"] == [["a", "b"]]


def test_parquet_keeps_far_dates_and_string_views(save):
    far = [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 1), None]
    labels = pa.array(["a", "b", None], pa.string_view())
    table = pa.table({"until": far, "grade": labels})
    path = save(
        written(lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True))
    )
    assert cells_of(path)["until"] == far
    assert dataset_of(path).class_rows == (1, 1)


def test_nanoseconds_need_no_pandas(cli, tmp_path):
    times = pa.array(10**18 + 1 + np.arange(20) * 10**14, pa.timestamp("ns"))
    clock = pa.array(1 + np.arange(20) % 2, pa.time64("ns"))
    nested = pa.ListArray.from_arrays(np.arange(21), times)
    table = {"at": times, "clock": clock, "nested": nested, "y": np.arange(20) % 2}
    pq.write_table(pa.table(table), tmp_path / "t.parquet")
    cli("train", "t.parquet", "--target", "y", "--C", 1)
    scored = cli("predict", "t", "t.parquet", "--format", "jsonl", "--version", 1).stdout
    assert json.loads(scored.splitlines()[0])["at"] == "2001-09-09 01:46:40.000000001"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('```json\n[{"x": 1}]\n```', "line 1: .* but found '```json'"),
        ('[\n{"x": 1},\n// note\n{"x": 2}]', "but found '// note'"),
        ('{"x": 1}\n{"x": 2},\n', "line 2: .* but found ','"),
        ('[{"x": 1},\n{"x": ', "line 2: .*is it cut off"),
        ('{"x": %s, "y": [1]}' % ("[" * 99 + "]" * 99), "nested over 50 deep"),
        (
            '{"x": 1, "grade": 1}\n{"x": Infinity, "grade": 2}',
            "line 2, column 'x' holds 'Infinity'",
        ),
    ],
)
def test_what_is_not_json_is_quoted(content, message, tmp_path):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=message):
        dataset_of(tmp_path / "a.json", kinds={"x": "number"})


def test_arff_may_have_old_line_ends_and_an_array_a_last_comma(tmp_path):
    for content in (b"% A\r@relation r\r@attribute x string\r@data\ra\r", b'[{"x": "a"},\n]'):
        (tmp_path / "data").write_bytes(content)
        assert cells_of(tmp_path / "data") == {"x": ["a"]}


def test_a_json_table_with_a_column_twice_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"columns": ["x", "x"], "data": [[1, 2]]}')
    with pytest.raises(InputError, match="two columns named 'x'"):
        cells_of(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("last", "labels"),
    [
        ("__label__c , z", ["a,1", "a,2", "c"]),
        ("__label__c,__label__d z", [["a,1"], ["a,2"], ["c", "d"]]),
    ],
)
def test_a_comma_within_a_fasttext_label_is_part_of_it(last, labels, tmp_path):
    (tmp_path / "a").write_text(f"__label__a,1 x\n__label__a,2, y\n{last}\n")
    assert cells_of(tmp_path / "a") == {"label": labels, "text": ["x", "y", "z"]}
