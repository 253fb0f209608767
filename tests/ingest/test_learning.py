"""From a table's columns to fields, classes and notes."""

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import logitserve
from logitserve.errors import InputError
from logitserve.execution.threads import total
from logitserve.ingest.cells import Values
from logitserve.ingest.parsing import Parsed
from logitserve.ingest.profile import Profile, counts
from logitserve.ingest.scoring import read_batches
from logitserve.io.options import Reading
from tests.tables import (
    INPUTS,
    dataset_of,
    scored,
    tickets,
    train_on,
    training_matrix,
    write_columns,
)

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=40).round(2)


def kinds(dataset):
    return {field.name: field.kind for field in dataset.schema.fields}


def test_each_kind_is_inferred(tmp_path):
    tickets().to_csv(tmp_path / "t.csv")
    dataset = dataset_of(tmp_path / "t.csv")
    assert list(kinds(dataset).values()) == [
        "number",
        "number",
        "category",
        "boolean",
        "date",
        "text",
    ]
    assert dataset.schema.ignored == ("Unnamed: 0", "ticket", "grade")
    assert dataset.notes[0].startswith("Left out as ids: 'Unnamed: 0', 'ticket'.")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["1", "0"] * 20, "number"),
        ("x", ["Y", "n"] * 20, "boolean"),
        ("x", ["M", "F"] * 20, "category"),
        ("x", ["12.5%", "7%"] * 20, "number"),
        ("x", ["36 months", "60 months"] * 20, "category"),
        ("x", ["New York", "San Luis Obispo"] * 20, "category"),
        ("x", [f"please refund my order {n % 8}" for n in range(40)], "text"),
        ("x", ["1.2.10", "1.3.11"] * 20, "category"),
        ("x", ["10001"] * 39 + ["02134"], "category"),
        ("x", ["1.5"] * 39 + ["05"], "number"),
        ("x", [f"请给我退款{chr(0x4E00 + n)}谢谢" for n in range(40)], "text"),
        ("x", [7 * n for n in range(40)], "number"),
        ("x", RNG.permutation(40) + 100, None),
        ("x", [""] * 40, None),
        ("store_id", [3, 17] * 20, "category"),
        ("customerId", [7 * n for n in range(40)], None),
        ("paid", [3, 17] * 20, "number"),
    ],
)
def test_kind_comes_from_all_the_values(name, cells, kind, tmp_path):
    path = write_columns(tmp_path / "t.csv", noise=NOISE, **{name: cells})
    assert kinds(dataset_of(path)).get(name) == kind


def test_options_choose_kinds_and_drop_columns(tmp_path):
    path = write_columns(tmp_path / "t.csv", a=range(40), b=[1, 2] * 20, c=NOISE)
    dataset = dataset_of(path, kinds={"A": "number", "b": "category"}, drop=("c",))
    assert kinds(dataset) == {"a": "number", "b": "category"}
    with pytest.raises(InputError, match="no column 'cc'"):
        dataset_of(path, drop=("cc",))


def test_an_id_is_kept_when_it_is_the_only_feature(tmp_path):
    path = write_columns(tmp_path / "t.csv", x=range(40), constant=[0.1] * 40)
    assert kinds(dataset_of(path)) == {"x": "number", "constant": "number"}


def test_constant_and_empty_columns_change_no_prediction(tmp_path):
    columns = {"x": [0, 1, 5, 6, 10, 11], "grade": [7, 7, -1, -1, 300, 300]}
    plain = write_columns(tmp_path / "plain.csv", **columns)
    padded = write_columns(tmp_path / "padded.csv", constant=[0.1] * 6, empty=[""] * 6, **columns)
    model = train_on(padded)
    assert model.classes == (-1, 7, 300)
    assert not model.coef[:, 0].any()
    np.testing.assert_allclose(scored(model, padded), scored(train_on(plain), plain), atol=1e-6)


def test_rare_categories_share_a_column(tmp_path):
    path = write_columns(tmp_path / "t.csv", x=["a"] * 20 + ["b"] * 17 + ["c", "d", "NA"])
    (field,) = dataset_of(path).schema.fields
    assert (field.levels, field.rare, field.codes) == (("a", "b"), ("c", "d"), 4)


def test_many_categories_stay_sparse(tmp_path):
    path = write_columns(tmp_path / "t.csv", x=[f"c{n // 3}" for n in range(900)])
    dataset = dataset_of(path)
    assert dataset.encode(dataset.design, np.float32).blocks[0].features.nnz == 900


def test_numbers_with_a_unit_are_refused(tmp_path):
    with pytest.raises(InputError, match="'x' holds numbers with a unit"):
        dataset_of(write_columns(tmp_path / "t.csv", x=[f"{x} kg" for x in NOISE]))


def test_a_column_that_gives_the_target_away_is_named(tmp_path):
    leaks = {"word": ["p", "q"] * 20, "figure": NOISE / 9 + [0, 1] * 20}
    (note,) = dataset_of(write_columns(tmp_path / "t.csv", noise=NOISE, **leaks)).notes
    assert "give the target away: 'word', 'figure'." in note


def test_a_file_sorted_by_class_gives_nothing_away(tmp_path):
    path = write_columns(tmp_path / "t.csv", x=[1] * 40, c=["k"] * 40, grade=[0] * 20 + [1] * 20)
    assert dataset_of(path).notes == ()


def test_merged_spellings_are_named():
    assert "merged 'Low' into 'low'" in dataset_of(INPUTS / "case-and-spaces.csv").notes[0]


def test_a_rare_spelling_with_a_final_mark_joins_the_common_one(tmp_path):
    clean = {"x": ["red", "Jr.", "Jr", "red"] * 4, "grade": ["mid", "low"] * 8}
    slipped = {name: [f"{cells[0]}.", *cells[1:]] for name, cells in clean.items()}
    paths = [write_columns(tmp_path / f"{n}.csv", **t) for n, t in enumerate((clean, slipped))]
    expected, model = map(train_on, paths)
    assert (model.classes, len(model.schema.fields[0].levels)) == (("low", "mid"), 3)
    np.testing.assert_allclose(scored(model, paths[1]), scored(expected, paths[0]), atol=1e-9)
    assert "merged 'mid.' into 'mid'" in dataset_of(paths[1]).notes[0]
    [batch] = read_batches(model, paths[1:], Reading(), labelled=True)
    assert batch.labels.tolist() == [1, 0] * 8
    assert dataset_of(paths[1], case="keep").classes == ("low", "mid", "mid.")


@pytest.mark.parametrize("column", ["x", "grade"])
def test_common_spellings_are_never_merged_silently(column, tmp_path):
    path = write_columns(
        tmp_path / "t.csv", noise=NOISE[:16], **{column: ["AA", "Aa", "aa", "b"] * 4}
    )
    with pytest.raises(InputError, match="case='keep'"):
        dataset_of(path)
    for case, names in (("keep", 4), ("merge", 2)):
        dataset = dataset_of(path, case=case)
        assert (
            len(dataset.classes if column == "grade" else dataset.schema.fields[1].levels) == names
        )


def test_missing_marks():
    dataset = dataset_of(INPUTS / "missing-marks.csv")
    assert (dataset.rows, dataset.notes) == (11, ("Left out 1 row with no label.",))
    assert training_matrix(dataset)[:, 1].sum() == 2


def test_na_in_a_text_target_is_a_question():
    path = INPUTS / "labels-na.csv"
    with pytest.raises(InputError, match="na_label="):
        dataset_of(path)
    assert dataset_of(path, na_label="class").classes == ("EU", "NA", "None")
    assert dataset_of(path, na_label="missing").classes == ("EU", "None")


def test_labels_keep_their_identity(tmp_path):
    assert dataset_of(INPUTS / "labels-decimal.csv").classes == ("1.1", "1.10", "1.2")
    path = write_columns(
        tmp_path / "t.csv", x=NOISE[:6], grade=["1", "1.0", "+1", "-1.00e+00", "NA", "10"]
    )
    dataset = dataset_of(path)
    assert (dataset.classes, dataset.class_rows) == ((-1, 1, 10), (1, 3, 1))


def test_postcodes_keep_their_zeros():
    assert "02134" in dataset_of(INPUTS / "postcodes.csv").schema.fields[1].levels


def test_an_id_is_no_target(tmp_path):
    with pytest.raises(InputError, match="looks like an id"):
        dataset_of(write_columns(tmp_path / "t.csv", x=range(2000), grade=range(2000)))


def test_row_weights(tmp_path):
    path = write_columns(tmp_path / "t.csv", x=NOISE[:4], w=[2, 0, 0.5, 1])
    dataset = dataset_of(path, weight="w")
    assert list(kinds(dataset)) == ["x"]
    assert dataset.encode(dataset.design, np.float64).blocks[0].weights.tolist() == [2, 0.5, 1]
    for bad in (-1, "", "heavy"):
        with pytest.raises(InputError, match="line 3, column 'w'"):
            dataset_of(write_columns(path, x=NOISE[:4], w=[1, bad, 1, 1]), weight="w")


@pytest.mark.parametrize(
    ("delimiter", "cells", "option", "plain", "evidence"),
    [
        (",", ["1,234", "5,678"], {"decimal": "point"}, [1234, 5678], "1,5"),
        (";", ["1.234", "5.678"], {"decimal": "comma"}, [1234, 5678], "1.5"),
        (
            ",",
            ["01/02/2024", "03/04/2024"],
            {"dates": "dmy"},
            ["2024-02-01", "2024-04-03"],
            "1/31/2024",
        ),
    ],
)
def test_ambiguous_values_need_a_choice_which_is_remembered(
    delimiter, cells, option, plain, evidence, tmp_path
):
    path = write_columns(tmp_path / "t.csv", delimiter, x=cells)
    with pytest.raises(InputError, match=f"line 2, column 'x'.*{next(iter(option))}="):
        dataset_of(path)
    model = train_on(path, reading=Reading(**option))
    expected = model.predict_proba([[value] for value in plain])
    np.testing.assert_allclose(scored(model, path), expected)
    # A later file's own cells outrank what was remembered.
    other = write_columns(tmp_path / "other.csv", delimiter, x=[*cells, evidence])
    assert not np.allclose(scored(model, other)[:2], expected)


def test_a_late_cell_settles_the_early_ones(tmp_path):
    days = ["01/02/2024"] * 50 + ["13/02/2024"]
    pd.DataFrame({"x": days, "grade": [0, 1, 2] * 17}).to_parquet(tmp_path / "t", row_group_size=9)
    (field,) = dataset_of(tmp_path / "t").schema.fields
    assert (field.order, field.high - field.low) == ("dmy", 12 * 86400)


@pytest.mark.parametrize("group_rows", [1, 7, 50])
def test_the_schema_does_not_depend_on_partitions(group_rows, tmp_path):
    table = tickets(60).assign(code=["1", "2"] * 12 + ["A", "B", "C"] * 12).sort_values("grade")
    table.to_parquet(tmp_path / "whole", index=False)
    table.to_parquet(tmp_path / "parts", index=False, row_group_size=group_rows)
    whole, parts = dataset_of(tmp_path / "whole"), dataset_of(tmp_path / "parts")
    for one, other in zip(whole.schema.fields, parts.schema.fields, strict=True):
        for pair in zip(*map(msgspec.structs.astuple, (one, other)), strict=True):
            assert pair[0] == (pytest.approx(pair[1]) if hasattr(pair[1], "real") else pair[1])
    np.testing.assert_allclose(training_matrix(parts), training_matrix(whole), atol=1e-12)
    blocks = parts.encode(parts.design, np.float32).blocks
    assert [block.start for block in blocks] == list(range(0, 60, group_rows))


def test_counts_stay_bounded_and_keep_what_is_common(monkeypatch):
    monkeypatch.setattr(counts, "MOST_TEXTS", 50)
    cells = [text for n in range(1000) for text in (f"id{n}", "common")]

    def counted(step):
        parts = (pa.array(cells[start : start + step]) for start in range(0, 2000, step))
        return total(counts.Counts.of(Values.of(part)) for part in parts)

    assert sum(len(texts) for texts, _ in counted(20).parts) <= 100
    assert counted(20).items() == counted(2000).items()
    assert (counted(20).items()[0], counted(20).forgotten) == (("common", 1000), 951)


def test_counts_keep_to_the_room_that_they_are_given(monkeypatch):
    monkeypatch.setattr(counts, "FEWEST_BYTES", 0)
    parts = (pa.array([f"{part}-{n:07}" for n in range(100)]) for part in range(10, 99))
    kept = total(counts.Counts.of(Values.of(part), room=2000) for part in parts)
    assert sum(texts.nbytes for texts, _ in kept.parts) <= 4000
    assert (len(kept.items()), kept.forgotten) == (90, 8810)


def test_columns_share_the_room_for_values_and_a_small_one_loses_none(monkeypatch):
    monkeypatch.setattr(counts, "FEWEST_BYTES", 0)

    def profile(part):
        ids = {f"id{n}": [f"{n}-{part}-{row:05}" for row in range(100)] for n in range(8)}
        columns = {**ids, "shop": [f"shop{(part + row) % 150}" for row in range(100)]}
        columns = {name: Values.of(pa.array(cells)) for name, cells in columns.items()}
        return Profile.of(Parsed(columns, {}, {}, columns["shop"], None, 0, 0), room=40_000)

    summed = total(map(profile, range(10, 99)))
    kept = {name: column.summaries["values"] for name, column in summed.columns.items()}
    assert sum(each.nbytes for each in kept.values()) <= 2 * 40_000
    assert (len(kept["shop"].items()), kept.pop("shop").forgotten) == (150, 0)
    assert all(150 < len(each.items()) < 300 for each in kept.values())


def test_a_list_column_is_a_vector(tmp_path):
    vectors = [None, *RNG.normal(size=(39, 3)).tolist()]
    table = pd.DataFrame({"e": vectors, "tags": [["a"]] * 40, "grade": [0, 1] * 20})
    table.to_parquet(tmp_path / "t.parquet")
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True, double_precision=15)
    model = train_on(tmp_path / "t.parquet")
    assert [(field.kind, field.width) for field in model.schema.fields] == [("vector", 3)]
    expected = model.predict_proba([{"e": vector} for vector in vectors])
    np.testing.assert_allclose(scored(model, tmp_path / "t.jsonl"), expected)
    np.testing.assert_allclose(model.predict_proba(table), expected)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"region": "category", "opened": "datetime64[ns]"}),
        lambda frame: frame.assign(size=frame["size"].astype(object).fillna("?")),
        pl.from_pandas,
        pa.table,
    ],
)
def test_a_frame_trains_and_scores_like_its_file(convert, tmp_path):
    table = tickets()
    table.to_csv(tmp_path / "t.csv", index=False)
    model = logitserve.fit(convert(table.drop(columns="grade")), table["grade"], C=1.0)
    expected = scored(train_on(tmp_path / "t.csv"), tmp_path / "t.csv")
    assert (model.target.name, model.classes) == ("grade", ("high", "low", "mid"))
    np.testing.assert_allclose(
        model.predict_proba(convert(table.iloc[:, ::-1])), expected, atol=1e-6
    )


def test_dates_written_both_ways_are_refused(tmp_path):
    days = ["13/02/2024", "01/02/2024", "02/14/2024", "01/02/2024"]
    pd.DataFrame({"x": days, "grade": [0, 1] * 2}).to_parquet(tmp_path / "t", row_group_size=2)
    with pytest.raises(InputError, match=r"row 4, column 'x'.*dates="):
        dataset_of(tmp_path / "t")


def test_a_spreadsheets_serial_dates_are_pointed_out(tmp_path):
    path = write_columns(tmp_path / "t.csv", x=[45322, 45400])
    assert "kinds={'COLUMN': 'date'}" in dataset_of(path).notes[0]
    assert dataset_of(path, kinds={"x": "date"}).schema.fields[0].example() == "2024-03-10"
