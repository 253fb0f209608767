"""However a table was saved, it gives the same rows, or a message that names the cause."""

import csv
import gzip
import io
import pickle

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources import delimited
from logitserve.io.sources.registry import open_sources
from tests.tables import INPUTS, assert_same, dataset_of, tickets

TICKETS = tickets()
PLAIN = TICKETS.to_csv(index=False)
TYPED = TICKETS.assign(opened=pd.to_datetime(TICKETS["opened"]))


def dated(layout):
    return TYPED.to_csv(index=False, date_format=layout).encode()


SAVED = {
    "tabs": TICKETS.to_csv(index=False, sep="\t").encode(),
    "pipes": TICKETS.to_csv(index=False, sep="|").encode(),
    "gzip": gzip.compress(PLAIN.encode()),
    "bom and crlf": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "no final line break": PLAIN.rstrip().encode(),
    "all quoted": TICKETS.to_csv(index=False, quoting=csv.QUOTE_ALL).encode(),
    "decimal commas": TICKETS.to_csv(index=False, sep=";", decimal=",").encode(),
    "thousands": TICKETS.assign(price=TICKETS["price"].map("${:,.2f}".format)).to_csv().encode(),
    "missing marks": TICKETS.to_csv(index=False, na_rep=" N/A").encode(),
    "title": f"Tickets\nTarget,grade\n\n{PLAIN}   \n,,,,,,,\n".encode(),
    "joined": (TICKETS[:9].to_csv(index=False) + TICKETS[9:].to_csv(index=False)).encode(),
    "spaced": TICKETS.to_csv(index=False, sep="|", quoting=csv.QUOTE_ALL)
    .replace("|", ", ")
    .encode(),
    "total row": f"{PLAIN}Total,12,about 40,,,,,\n".encode(),
    "yes and no": TICKETS.replace({"urgent": {True: "Yes", False: "no "}}).to_csv().encode(),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month name": dated("%d %b %Y"),
    "midnights": dated("%Y-%m-%dT%H:%M:%SZ"),
    "parquet": TYPED.astype({"region": "category"}).to_parquet(row_group_size=50),
    "json lines": TICKETS.to_json(orient="records", lines=True).encode(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.csv"
    path.write_text(PLAIN, "utf-8")
    return dataset_of(path)


def saved(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    return tmp_path / "data"


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(form, clean, tmp_path):
    assert_same(dataset_of(saved(tmp_path, SAVED[form])), clean)


@pytest.mark.parametrize("name", ["semicolons", "title-and-blanks", "case-and-spaces", "name[1]"])
def test_untidy_inputs_match_the_clean_one(name):
    assert_same(dataset_of(INPUTS / f"{name}.csv"), dataset_of(INPUTS / "clean.csv"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cut-off", "line 13: the header has 3 cells"),
        ("unclosed-quote", "line 11: a quote"),
        ("word-in-numbers", "line 8, column 'size' holds 'about 5.75'"),
    ],
)
def test_broken_inputs_are_refused_by_line(name, message):
    with pytest.raises(InputError, match=message):
        dataset_of(INPUTS / f"{name}.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"x,grade\n", "has no rows"),
        (b"x,x,grade\n1,2,a\n", "two columns named 'x'"),
        (b"x,grades\n1,a\n", "no column 'grade'; the nearest is 'grades'"),
        (b'x,grade\n1,"a\n2,b\n3,"a"\n', "line 2: a quote"),
        (b'x,grade\n"1\n",a\n\n2,b,c\n', "line 5: the header has 2 cells, but this row has 3"),
        (b"x,grade\n1,a\n2,caf\xe9\n", "line 3: this is not utf-8 text.*encoding="),
        (PLAIN.encode("utf-16"), "encoding="),
        (SAVED["gzip"][:-20], "damaged or cut off"),
        (SAVED["parquet"][:-20], "damaged or cut off"),
        (b"PK\x03\x04 and no more", "damaged or cut off"),
        (b'{"x": 1, "grade": "a"}\n\n{"x": 2, "gra', "line 3: expected one whole JSON object"),
        (b'{"x": [1, 2], "grade": 1}\n' * 2 + b'{"x": [1], "grade": 2}\n', "line 3.*of 2 numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        dataset_of(saved(tmp_path, content))


def test_another_encoding_is_read_when_named(clean, tmp_path):
    path = saved(tmp_path, PLAIN.encode("utf-16"))
    assert_same(dataset_of(path, reading=Reading(encoding="utf-16")), clean)
    with pytest.raises(InputError, match="names no text encoding"):
        dataset_of(path, reading=Reading(encoding="nonesuch"))


def test_columns_are_numbered_when_there_is_no_header(clean, tmp_path):
    path = saved(tmp_path, TICKETS.to_csv(index=False, header=False).encode())
    assert_same(dataset_of(path, reading=Reading(header=False), target="8"), clean)


def test_a_header_may_be_very_long(tmp_path):
    name = "x" * 2**21
    dataset = dataset_of(saved(tmp_path, f"{name},grade\n1,a\n5,b\n".encode()))
    assert dataset.schema.fields[0].name == name


def test_a_label_spelt_like_the_target_is_no_header(tmp_path):
    path = saved(tmp_path, b",x,spam\n0,1.5,ham\n1,2.5,spam\n2,3.5,spam\n")
    assert dataset_of(path, target="spam").class_rows == (1, 2)


def test_a_workbook_gives_the_sheet_that_has_the_target(clean, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="About")
        TYPED.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
    assert_same(dataset_of(path), clean)

    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book["Rows"])["C100"] = "about 3"
    book.save(path)
    with pytest.raises(InputError, match="'Rows', 'Rows Copy'; choose one with sheet="):
        dataset_of(path)
    assert_same(dataset_of(path, reading=Reading(sheet="rows")), clean)
    with pytest.raises(InputError, match="row 100, column 'size' holds 'about 3'"):
        dataset_of(path, reading=Reading(sheet="Rows Copy"))


def test_a_folder_may_mix_formats_and_layouts(clean, tmp_path):
    TICKETS[:40].to_csv(tmp_path / "1.csv.gz", index=False, sep=";", decimal=",")
    TYPED[40:80].iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "2.parquet")
    TICKETS[:0].to_csv(tmp_path / "3.csv", index=False)
    TICKETS[80:].to_json(tmp_path / "4.jsonl", orient="records", lines=True)
    (tmp_path / "._1.csv").write_bytes(b"\xff")
    assert_same(dataset_of(tmp_path), clean)

    TICKETS.drop(columns="price").to_csv(tmp_path / "5.csv", index=False)
    with pytest.raises(InputError, match=r"5\.csv has no column 'price'"):
        dataset_of(tmp_path)


@pytest.mark.parametrize("form", ["tabs", "gzip", "parquet", "json lines"])
def test_partitions_can_be_read_elsewhere(form, tmp_path):
    with open_sources([saved(tmp_path, SAVED[form])], Reading(), ["grade"]) as [source]:
        source, keys = pickle.loads(pickle.dumps((source, list(source.partitions()))))
        batches = [load() for key in keys for load in source.batches(key)]
    found = [ticket for batch in batches for ticket in batch.rows["ticket"].to_pylist()]
    assert found == TICKETS["ticket"].tolist()


@settings(max_examples=150)
@given(
    cells=st.lists(st.text('a", \n', max_size=6), min_size=1, max_size=8),
    chunk_bytes=st.integers(1, 24),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_chunks_end_only_between_rows(cells, chunk_bytes, line_end, tmp_path_factory):
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows([cell, 1] for cell in ["x", *cells])
    path = tmp_path_factory.getbasetemp() / "runs.csv"
    path.write_bytes(f'{text.getvalue()}5" nail,2{line_end}'.encode())
    table = delimited.Delimited(Input("f", path, path.parent), Reading(), ["x"])
    table.chunk_bytes = chunk_bytes
    batches = [load() for load in table.batches()]
    assert [x for batch in batches for x in batch.rows["x"].to_pylist()] == [*cells, '5" nail']
    last_line = text.getvalue().count("\n") + 1
    assert batches[-1].place(len(batches[-1]) - 1) == f"f, line {last_line}"
