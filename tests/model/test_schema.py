"""Rows, arrays and tables as callers send them."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from logitserve.errors import BadRows, InputError
from logitserve.model.design import Design
from logitserve.model.fields import Boolean, Category, Date, Number, Text, Vector
from logitserve.model.row_reader import FEWEST_ROWS_FOR_COLUMNS
from logitserve.model.schema import Schema
from logitserve.model.terms import Calendar, Elements, Levels, Linear, Words
from tests.tables import as_matrix


def number(name, fill=None):
    return Number(name=name, mean=fill or 1, spread=1, low=0, high=9, gaps=fill is not None)


def vector(shape, **options):
    zeros = np.zeros(math.prod(shape))
    summaries = dict.fromkeys(["mean", "spread", "low", "high"], zeros)
    return Vector(name="x", shape=shape, **summaries, **options)


NUMBERS = Schema((number("length"), number("width")), ignored=("id",))
IMAGES = Schema((vector((2, 2)),))
WIDE = Schema((vector((5,), sparse=True),))
WHEN = Date(name="when", mean=1e9, spread=1e8, low=0, high=2e9, timed=True, gaps=True)
MIXED = Schema(
    (
        number("mass", fill=4.0),
        Category(name="island", levels=("Dream", "1"), rare=("Tiny",)),
        Boolean(name="tagged", mostly=True),
        WHEN,
        Text(name="note", common_words=("big", "bird")),
    )
)
ROW = {"mass": 3.0, "island": "Dream", "tagged": True, "when": "2024-01-31", "note": "big bird"}


def term_of(field):
    if field.kind == "text":
        learned = {"words": field.common_words, "pairs": np.array([1]), "rarity": np.ones(3)}
        return Words(fields=(field,), length=1, **learned)
    if field.kind == "vector":
        return Elements(fields=(field,), offset=field.mean)
    return {"category": Levels, "date": Calendar}.get(field.kind, Linear)(fields=(field,))


def design_of(schema):
    return Design(list(map(term_of, schema.fields)))


def encoded(schema, X):
    return as_matrix(design_of(schema), schema.read(X)).tolist()


def scored(schema, rows):
    """Each column as a score of its own, and the warnings."""
    design, warnings = design_of(schema), list(rows.warnings)
    scorers = design.scorers(np.eye(design.width), schema.places)
    return sum(scorer(rows, warnings) for scorer in scorers), warnings


def test_a_row_of_numpy_scalars_reads_as_one_of_plain_values():
    scalars = np.float32(3), np.float32(1), np.True_, np.datetime64("2024-01-31", "ns"), "big bird"
    assert encoded(MIXED, [scalars]) == encoded(MIXED, [ROW | {"island": "1"}])


def test_a_vector_whose_shape_ends_in_one_may_be_nested():
    assert encoded(Schema((vector((2, 1)),)), [[[1], [2]], [3, 4]]) == [[1, 2], [3, 4]]


def faults(schema, X):
    with pytest.raises(BadRows) as caught:
        schema.read(X)
    return caught.value.faults


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e308, 10**400, True, "1_0", "1", [1]])
@pytest.mark.parametrize("good_rows", [0, 1, 100])
def test_a_bad_number_is_named_by_its_cell(bad, good_rows):
    (fault,) = faults(NUMBERS, [[1, 2.5]] * good_rows + [[1, bad]])
    assert fault[:2] == (good_rows, "width")
    (fault,) = faults(IMAGES, [[1, 2, 3, 4]] * good_rows + [[[1, 2], [bad, 4]]])
    assert (fault.row, fault.message[-7:]) == (good_rows, "x[1, 0]")


@pytest.mark.parametrize("rows", [[], [[]], [[1, 2], [1]], [[[1, 2]]], [[1, 2, 3]], [[1, 2], 3]])
def test_a_wrong_shape_says_the_right_one(rows):
    assert "a list of 2 values in the order 'length', 'width'" in faults(NUMBERS, rows)[0].message
    assert "a list of 4 numbers, flat or nested as 2×2" in faults(IMAGES, rows)[-1].message


def test_a_flat_row_is_shown_the_form():
    (fault,) = faults(NUMBERS, [5.1, 3.5])
    assert '{"instances": [[...]]}' in fault.message


def test_fields_are_matched_by_name():
    rows = [{"width": 2, "length": 1}, {"id": "a", "width": 2, " Length": 1}, [1, 2]]
    assert encoded(NUMBERS, rows) == [[1, 2]] * 3


@pytest.mark.parametrize("good_rows", [0, 100])
def test_a_misspelt_or_missing_field_is_named(good_rows):
    unknown, missing = faults(NUMBERS, [[1, 2]] * good_rows + [{"lenght": 1, "width": 2}])
    assert (unknown.row, unknown.field, missing.field) == (good_rows, "lenght", "length")
    assert "did you mean 'length'?" in unknown.message
    (fault,) = faults(MIXED, [ROW] * good_rows + [dict(list(ROW.items())[1:])])
    assert (fault.field, "send null" in fault.message) == ("mass", True)
    assert faults(MIXED, [ROW] * good_rows + [ROW | {"colour": 1}])[0].field == "colour"


def test_faults_are_few_and_do_not_echo_the_rows():
    assert len(faults(NUMBERS, [[None, None]] * 100_000)) == 10
    huge = {f"{key}" * 1000: "secret" for key in range(1000)}
    said = str(faults(NUMBERS, [huge]) + faults(MIXED, [dict.fromkeys(ROW, "secret")]))
    assert len(said) < 3000
    assert "secret" not in said


def test_null_is_a_gap_only_where_training_had_one():
    assert encoded(MIXED, [ROW | {"mass": None}])[0][:2] == [4, 1]
    assert [fault.field for fault in faults(MIXED, [dict.fromkeys(ROW)])] == [
        "island",
        "tagged",
        "note",
    ]


@pytest.mark.parametrize("spellings", [["Dream", "dream", " Dream "], ["1", 1, 1.0, "1.0"]])
def test_spellings_of_a_category_are_alike(spellings):
    first, *others = encoded(MIXED, [ROW | {"island": spelling} for spelling in spellings])
    assert sum(first[design_of(MIXED).spans[1]]) == 1
    assert others == [first] * len(others)


def test_what_was_never_seen_is_no_evidence_and_is_noticed():
    rows = MIXED.read([ROW | {"island": "tiny"}, ROW | {"island": "Mars", "note": "zzz"}])
    columns, warnings = scored(MIXED, rows)
    assert columns[:, design_of(MIXED).spans[1]].tolist() == [[0, 0, 1], [0, 0, 0]]
    assert [(n.row, n.kind) for n in warnings] == [(1, "unseen_category"), (1, "no_known_word")]
    assert "'Mars'" in warnings[0].message


def test_a_date_gives_its_parts():
    term = term_of(WHEN)
    rows = Schema((WHEN,)).read([["2024-01-31T14:30"], ["2999-01-01"], ["2100-01-01"]])
    names = list(map(term.column_name, term.row(rows, 0)[0]))
    assert names == ["when is later", "when in January", "when on a Wednesday", "when at 14:00"]
    assert term.row(rows, 1)[1][0] == term.row(rows, 2)[1][0]


@pytest.mark.parametrize("schema", [NUMBERS, IMAGES, WIDE, MIXED])
def test_the_example_is_a_valid_row(schema):
    assert not schema.read([schema.example()]).warnings


def test_arrays():
    image = np.arange(4, dtype=np.uint8)
    assert encoded(IMAGES, image.reshape(1, 2, 2)) == encoded(IMAGES, image[None]) == [[0, 1, 2, 3]]
    assert "(rows, 4) or (rows, 2, 2), not (4,)" in faults(IMAGES, image)[0].message
    gappy = Schema((number("a", fill=7.0), number("b")))
    assert encoded(gappy, np.array([[np.nan, 1]])) == [[7, 1, 1]]
    assert faults(gappy, np.array([[1, 1], [np.nan, np.nan]]))[0][:2] == (1, "b")
    assert encoded(gappy, np.array([[np.nan, 1]], object)) == [[7, 1, 1]]
    assert encoded(gappy, np.ma.masked_equal([[-99, 1]], -99)) == [[7, 1, 1]]
    assert faults(gappy, np.array([[np.inf, 1]]))[0][:2] == (0, "a")


def test_a_sparse_vector_stays_sparse():
    row = [0, 2.5, 0, 0, 1]
    for X in (sparse.coo_array([row]), np.array([row]), [row], [{"x": {"4": 1, "1": 2.5}}]):
        assert len(WIDE.read(X)["x"].values) == 2
        assert encoded(WIDE, X) == [row]
    assert faults(WIDE, sparse.csr_array([row, [0, 0, np.nan, 0, 0]]))[0].row == 1
    assert "positions from 0 to 4" in faults(WIDE, [{"x": {"5": 1}}])[0].message


def test_a_table_must_have_every_field():
    with pytest.raises(InputError, match="no column 'width'; the nearest is 'widht'"):
        NUMBERS.read(pd.DataFrame({"length": [1], "widht": [2]}))


ODD = st.sampled_from([None, True, 0, 1, 1.0, math.nan, 1e200, 10**400, "", "NA", "1", [], {}])
VALUES = {
    "mass": st.floats(-1e9, 1e9) | st.integers(-5, 5),
    "island": st.sampled_from(["Dream", " dream", "Tiny", "Mars"]),
    "tagged": st.booleans() | st.sampled_from(["yes", "No"]),
    "when": st.datetimes().map(str),
    "note": st.lists(st.sampled_from(["big", "Bird!", "cat"]), max_size=5).map(" ".join),
}


@settings(max_examples=200)
@given(st.fixed_dictionaries(VALUES), st.dictionaries(st.sampled_from(list(ROW)), ODD, max_size=1))
def test_a_row_is_the_same_alone_and_in_a_batch(row, odd):
    def outcome(rows):
        try:
            result = MIXED.read(rows)
        except BadRows as error:
            return [fault[1:] for fault in error.faults]
        columns, warnings = scored(MIXED, result)
        np.testing.assert_allclose(columns, as_matrix(design_of(MIXED), result), atol=1e-12)
        return columns[-1].round(10).tolist(), [warning.kind for warning in warnings]

    assert outcome([row | odd]) == outcome([ROW] * FEWEST_ROWS_FOR_COLUMNS + [row | odd])


@given(st.lists(st.none() | st.datetimes(), min_size=1, max_size=5))
def test_an_array_of_dates_follows_the_rule(moments):
    schema = Schema((WHEN,))
    by_array = schema.read_columns([np.array(moments, "datetime64[us]")])
    assert as_matrix(design_of(schema), by_array).tolist() == encoded(
        schema, [[m] for m in moments]
    )
