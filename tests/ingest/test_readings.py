"""Cells that are easy to take for something else."""

from datetime import datetime
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

import logitserve
from logitserve.errors import InputError, InputWarning
from logitserve.ingest.scoring import read_batches
from logitserve.io.options import KINDS, Reading
from logitserve.model.schema import Schema
from tests.tables import INPUTS, dataset_of, scored, train_on, write_columns

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.normal(size=(24, 4)).round(3)
NOISE = RANDOM.normal(size=24).round(2)


def field_of(tmp_path, cells, name="x", **roles):
    return dataset_of(write_columns(tmp_path / "t.csv", **{name: cells}), **roles).schema.fields[0]


def typed(model, path):
    (batch,) = read_batches(model, [path], Reading())
    return batch.rows


@pytest.mark.parametrize(
    ("file", "kinds"),
    [
        ("vector-in-cell", ["vector"]),
        ("vector-numpy-style", ["vector"]),
        ("na-is-a-country", ["category"]),
        ("repeated-index", ["number"]),
        ("dates-compact", ["date", "number"]),
        ("dates-months", ["date", "number"]),
        ("dates-year-last", ["date", "number"]),
        ("ranges", ["category", "number"]),
    ],
)
def test_each_column_gets_its_kind_and_each_row_its_label(file, kinds):
    model = train_on(path := INPUTS / f"{file}.csv", target="label")
    assert [field.kind for field in model.schema.fields] == kinds
    predictions = np.array(model.classes)[scored(model, path).argmax(axis=1)]
    assert predictions.tolist() == pd.read_csv(path)["label"].tolist()


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: str(v.tolist()),
        lambda v: str(tuple(v.tolist())),
        lambda v: str(list(v)),
        lambda v: "{" + ",".join(map(str, v)) + "}",
        lambda v: " ".join(map(str, v)),
        lambda v: ";".join(map(str, v)),
        lambda v: f"array({v.tolist()}, dtype=float32)",
        lambda v: "|".join(map(str, v)),
        lambda v: f"c{tuple(v.tolist())}",
        lambda v: f"DenseVector({v.tolist()})",
        lambda v: f"tensor({v.tolist()})",
        lambda v: np.array2string(v, max_line_width=12),
        lambda v: str(v.reshape(2, 2)),
        lambda v: repr(v.reshape(2, 2)),
        str,
    ],
)
def test_a_vector_is_read_however_it_was_printed(spell, tmp_path):
    field = field_of(tmp_path, [*map(spell, VECTORS), ""])
    np.testing.assert_allclose(field.mean, VECTORS.mean(axis=0))


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ([*map(str, VECTORS), "[1 2 3]"], "line 26.*list of 4 numbers"),
        ([*map(str, VECTORS), "[1, 2, 3, 4"], "line 26.*list of numbers"),
        ([f"[{row} 2 ... 3 4]" for row in range(24)], "cut short"),
    ],
)
def test_a_broken_vector_is_refused(cells, why, tmp_path):
    with pytest.raises(InputError, match=why):
        field_of(tmp_path, cells)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["[1, 2]", "[3]", "[4, 5, 6]"], "category"),
        (["(0, 5]", "(5, 10]"], "category"),
        (["020 7946 0958", "020 7946 0959"], "category"),
        (["2010-11", "2011-12", "2012-13"], "category"),
        (["0", "1", "2", "3", "4 or more"], "category"),
        (["2", "3", "4", "5more"], "category"),
        (["<1", "1", "2", "3", ">3"], "category"),
        ([20230114, 20230231, 20230301], "number"),
        ([202301, 202306, 202412], "date"),
        ([2023011409, 2023061523, 2024120100], "date"),
        ([1700000000, 1700086400, 1700172800], "number"),
        ([2**63, 2**63 + 1, 2**63 + 2], "category"),
        ([1700000000 * 10**9, 1700086400 * 10**9], "number"),
    ],
)
def test_near_misses(cells, kind, tmp_path):
    assert field_of(tmp_path, cells * 8).kind == kind


@pytest.mark.parametrize("cells", [[*range(40), "40+"], [0, 1, 2] * 8 + ["oops"]])
def test_a_stray_word_among_numbers_is_still_refused(cells, tmp_path):
    with pytest.raises(InputError, match="expected a number"):
        field_of(tmp_path, cells)


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d %H:%M", "%Y%m", "%Y-%m", "%Y/%m"),
        *("%m/%Y", "%b %Y", "%B %Y", "%b-%Y", "%Y %b", "%YM%m", "%Y-%b-%d", "%b-%d-%Y"),
        *("%b-%y", "%Y_%m_%d"),
        *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0900 %Y", "%a %b %d %H:%M:%S CET %Y"),
        *("%a, %d %b %Y %H:%M:%S -0500", "%d/%b/%Y:%H:%M:%S +0100", "%Y-%m-%d %H:%M:%S UTC"),
        *("%Y-%m-%dT%H:%M:%S+09:00", "%Y-%m-%d %H:%M:%S-03", "%Y-%m-%dT%H:%M:%S.5+0530"),
        *("%a %b %d %Y %H:%M:%S GMT+0900 (Japan Standard Time)", "%m/%d/%Y %I:%M %p EST"),
    ],
)
def test_a_date_is_the_time_on_the_clock_in_a_file_and_in_a_request(layout, tmp_path):
    moments = pd.date_range("2023-01-14 18:30", periods=24, freq="37D")
    texts = list(moments.strftime(layout))
    moments = moments if ("%H" in layout or "%I" in layout) else moments.normalize()
    moments = moments if "%d" in layout else moments.to_period("M").start_time
    model = train_on(path := write_columns(tmp_path / "t.csv", x=texts))
    for rows in (typed(model, path), model.schema.read_rows([[text] for text in texts])):
        assert rows.numbers[:, 0].tolist() == moments.as_unit("s").asi8.tolist()
        assert not rows.warnings


def test_a_zone_that_training_lacked_gets_a_warning_and_the_same_class():
    model = train_on(INPUTS / "local-times.csv", target="label")
    rows = typed(model, INPUTS / "zoned-times.csv")
    assert [(warning.row, warning.kind) for warning in rows.warnings] == [(0, "time_zone")]
    texts = ["2024-03-05T18:00:00+09:00", "2024-03-05 18:00:00-05:00"]
    objects = list(map(datetime.fromisoformat, texts))
    tokyo = pd.DataFrame({"at": pd.to_datetime(texts[:1] * 2).tz_convert("Asia/Tokyo")})
    frames = [
        pd.DataFrame({"at": cells}) for cells in (texts, objects, pd.to_datetime(texts[:1] * 2))
    ]
    for X in (*frames, tokyo, pl.from_pandas(tokyo), [[t] for t in texts], [[t] for t in objects]):
        with pytest.warns(InputWarning, match="2 warnings in all: time_zone"):
            assert model.predict(X).tolist() == ["high", "high"]


def test_format_1_still_reads_a_zone_in_utc():
    field = train_on(INPUTS / "local-times.csv", target="label").schema.fields[0]
    schema = Schema((structs.replace(field, zones="utc"),))
    expected = schema.read([["2024-03-05 09:00"]]).numbers
    for text in ("2024-03-05T18:00:00+09:00", "5 Mar 2024 18:00 +0900"):
        moment = pd.DataFrame({"at": pd.to_datetime([text])})
        for X in ([[text]], pd.DataFrame({"at": [text]}), moment):
            assert (schema.read(X).numbers, list(schema.read(X).warnings)) == (expected, [])


@pytest.mark.parametrize(
    ("cells", "is_level"),
    [
        (["NA", "", "ZA", "BW"], True),
        (["Na", "", "Cl", "Mg"], True),
        (["NA", "ZA", "BW"], False),
        (["NA", "", "north", "south"], False),
    ],
)
def test_na_is_a_level_only_among_codes_and_empty_cells(cells, is_level, tmp_path):
    schema = Schema((field_of(tmp_path, cells * 6),))
    code, gap = schema.read([[f" {cells[0]}"], [None]]).numbers[:, 0]
    assert (code != gap) == is_level


@pytest.mark.parametrize("index", [[*range(12)] * 2, range(0, 72, 3), list("abc") * 8])
def test_a_saved_row_index_is_left_out(index, tmp_path):
    table = pd.DataFrame({"x": NOISE, "grade": [0, 1] * 12}, index=pd.Index(list(index)))
    table.to_parquet(tmp_path / "t.parquet")
    table.to_csv(tmp_path / "once.csv")
    pd.read_csv(tmp_path / "once.csv").to_csv(tmp_path / "twice.csv", index=False)
    for file in tmp_path.iterdir():
        assert list(dataset_of(file).schema.places) == ["x"]


def test_a_hidden_index_is_left_out_whatever_it_holds(tmp_path):
    pd.DataFrame({"x": NOISE, "grade": [0, 1] * 12}, index=NOISE).to_parquet(tmp_path / "t.pq")
    assert list(dataset_of(tmp_path / "t.pq").schema.places) == ["x"]


def test_ids_too_long_for_a_float_stay_apart(tmp_path):
    ids = [2**62 + 1, 2**62 + 2] * 12
    pd.DataFrame({"x": ids, "grade": [0, 1] * 12}).to_parquet(path := tmp_path / "t.pq")
    assert scored(train_on(path), path).argmax(axis=1).tolist() == [0, 1] * 12
    assert field_of(tmp_path, [2**62 + 10**15 * row + 1 for row in range(24)]).kind == "number"


@pytest.mark.parametrize("marks", [[99999999], [-9999] * 30, [1e15, -99999]])
def test_a_huge_value_is_a_gap_and_the_field_still_works(marks, tmp_path):
    x = RANDOM.normal(size=400)
    table = pd.DataFrame({"x": [*marks, *x[len(marks) :]], "grade": (x > 0) + 0})
    table.to_parquet(path := tmp_path / "t.parquet", row_group_size=7)
    assert f"{marks[0]:.15g}" in dataset_of(path).notes[0]
    model = train_on(path)
    assert model.predict([[-1.0], [1.0]]).tolist() == [0, 1]
    for X in ([[marks[0]]], np.array([marks[:1]]), table[:1], [[None]]):
        np.testing.assert_allclose(model.predict_proba(X), scored(model, path)[:1])
    assert dataset_of(path, kinds={"x": "number"}).schema.fields[0].missing_values == ()


@pytest.mark.parametrize(
    "cells", [[0] * 90 + [5000] * 10, np.exp(RANDOM.normal(8, 3, 500)), [1, *range(5000, 5099)]]
)
def test_large_values_that_belong_are_kept(cells, tmp_path):
    assert field_of(tmp_path, cells).missing_values == ()


def test_truth_values_are_the_same_classes_from_every_format(tmp_path):
    table = pd.DataFrame({"x": NOISE, "grade": NOISE > 0})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx", index=False)
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    write_columns(tmp_path / "r.csv", x=NOISE, grade=np.where(NOISE > 0, "TRUE", "FALSE"))
    files = list(tmp_path.iterdir())
    assert {dataset_of(*paths).classes for paths in (*zip(files), files)} == {("false", "true")}
    assert (
        logitserve.fit(
            table[["x"]],
            NOISE > 0,
            C=1e3,
            test=table.assign(grade=NOISE > 0)[["x"]],
            test_labels=table["grade"].map(str),
        ).quality.accuracy
        == 1
    )


def test_pandas_objects_must_be_in_one_order():
    X = pd.DataFrame({"x": NOISE})
    y = X["x"] > 0
    with pytest.raises(InputError, match="index of y"):
        logitserve.fit(X, y.sort_values())
    with pytest.raises(InputError, match="index of sample_weight"):
        logitserve.fit(X.to_numpy(), y, sample_weight=X["x"].abs()[::-1])
    with pytest.raises(InputError, match="index of time"):
        logitserve.fit(X, y, time=X["x"].sort_values())
    model = logitserve.fit(X[4:].reset_index(drop=True), y[4:], C=1e3, sample_weight=2)
    assert model.predict(X[4:]).tolist() == y[4:].tolist()


def test_periods_huge_integers_and_lazy_frames():
    y = [0, 1] * 12
    months = pd.DataFrame({"x": pd.period_range("2023-01", periods=24, freq="M")})
    assert logitserve.fit(months, y, C=1).schema.fields[0].kind == "date"
    huge = pl.DataFrame({"x": pl.Series([2**100, 2**101] * 12, dtype=pl.Int128)})
    for X in (huge, huge.lazy()):
        assert logitserve.fit(X, y, C=1).predict(X).tolist() == y


EMPTY_TYPES = [
    pa.null(),
    pa.string(),
    pa.float64(),
    pa.int64(),
    pa.bool_(),
    pa.timestamp("s", "UTC"),
]
EMPTY_TYPES += [pa.list_(pa.float32()), pa.dictionary(pa.int8(), pa.string()), pa.date32()]


@settings(max_examples=120)
@given(
    st.sampled_from(EMPTY_TYPES),
    st.sampled_from([None, *KINDS]),
    st.sampled_from(["frame", "parquet", "csv", "jsonl", "xlsx"]),
    st.sampled_from(["e", "zip", "Unnamed: 0"]),
    st.sampled_from([None, None, "NA", " ", "-"]),
)
def test_an_empty_column_is_left_out(tmp_path_factory, arrow_type, kind, format, name, mark):
    empty = pa.nulls(24, arrow_type) if mark is None else pa.array([mark, None] * 12)
    X = table = pa.table({name: empty, "x": NOISE, "grade": [0, 1] * 12})
    if format != "frame":
        X, frame = tmp_path_factory.mktemp("empty") / f"t.{format}", pd.DataFrame(table.to_pydict())
        {
            "parquet": lambda: pq.write_table(table, X),
            "csv": lambda: frame.to_csv(X, index=False),
            "jsonl": lambda: frame.to_json(X, orient="records", lines=True),
            "xlsx": lambda: frame.to_excel(X, index=False),
        }[format]()
    model = logitserve.fit(X, target="grade", kinds=kind and {name: kind}, C=1)
    assert list(model.schema.places) == ["x"]


DAYS = pd.date_range("2023-11-01 14:30", periods=40, freq="3D")


@pytest.mark.parametrize("layout", ["%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y %H:%M"])
def test_dates_with_a_short_year(layout, tmp_path):
    texts = DAYS.strftime(layout)
    field = field_of(tmp_path, texts)
    moments = pd.to_datetime(texts, format=layout)
    assert repr(structs.replace(field, order=None)) == repr(field_of(tmp_path, moments))
    assert field.read(texts[0]) == field.read(moments[0].isoformat())


@pytest.mark.parametrize("layout", ["%y.%m.%d", "%y-%m-%d", "%y/%m/%d %H:%M"])
def test_a_short_year_that_comes_first_is_not_taken_for_the_day(layout, tmp_path):
    with pytest.raises(InputError, match="year first"):
        field_of(tmp_path, DAYS.strftime(layout))
    assert field_of(tmp_path, DAYS.strftime(layout), reading=Reading(dates="dmy")).kind == "date"


def test_uuids_are_read_as_their_text(tmp_path):
    keys = [UUID(int=2**127 + row // 2) for row in range(24)]
    rows = {"x": pa.array([key.bytes for key in keys], pa.uuid()), "grade": ["a", "b"] * 12}
    pq.write_table(pa.table(rows), tmp_path / "t.parquet")
    assert dataset_of(tmp_path / "t.parquet").schema.fields[0].levels == tuple(map(str, keys[::2]))


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("grade", pa.array([[{"name": "a"}], [{"name": "b"}]]), "each label in the lists"),
        ("grade", pa.array([[[1]], [[2]]]), "each label in the lists"),
        ("grade", pa.array([0, 1], pa.timestamp("s", "Mars/Base")), "Mars/Base"),
        ("x", pa.array([0, 1], pa.timestamp("s", "Mars/Base")), "Mars/Base"),
    ],
)
def test_a_type_that_cannot_be_read_is_refused(column, cells, message):
    with pytest.raises(InputError, match=message):
        logitserve.fit(pa.table({"x": [1, 2], "grade": [1, 2], column: cells}), target="grade")
