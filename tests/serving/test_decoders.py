"""The fast decoders must give exactly what the general one gives, or refuse with it."""

import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitserve.serving.codecs import Request, json_named, json_numbers, json_rows
from logitserve.serving.codecs.instances import InstancesCodec
from logitserve.serving.codecs.json_text import loads
from logitserve.serving.live import LiveModels
from logitserve.serving.refusal import Refusal

seeded = settings(max_examples=300)

NUMBER = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.integers(-(2**65), 2**65).map(str),
    st.sampled_from(["-0", "-0.0", "1E2", "1e-400", "0.1234567890123456789012345", "1", "2"]),
)
ODD = ["null", "true", "NaN", "1e999", "01", "1.", '"1"', '"],"', '"},"', "{}", "[]", "[1]", ""]
SHAPES = [(), (1,), (4,), (2, 2)]


@st.composite
def lists(draw, shape):
    """JSON text for rows of about that shape: some ragged, nested, or not numbers at all."""
    flawed = draw(st.booleans())
    comma = draw(st.sampled_from([",", ", ", " ,\n"]))

    def value(shape):
        if flawed and draw(st.integers(0, 11)) == 0:
            return draw(st.sampled_from(ODD))
        if not shape:
            return draw(NUMBER)
        length = shape[0] + (draw(st.sampled_from([0, 0, 0, -1, 1])) if flawed else 0)
        return f"[{comma.join(value(shape[1:]) for _ in range(length))}]"

    return f"[{comma.join(value(shape) for _ in range(draw(st.integers(0, 5))))}]".encode()


def as_floats(value):
    """Numbers made alike, so that 1 is 1.0 and NaN is itself, but true is not 1."""
    if isinstance(value, list):
        return [as_floats(each) for each in value]
    return repr(value + 0.0) if type(value) in (int, float) else value


@seeded
@given(st.data(), st.sampled_from(SHAPES), st.sampled_from(SHAPES))
def test_numbers_agrees_with_loads_or_declines(data, written, expected):
    text = data.draw(lists(written))
    if (array := json_numbers.numbers(text, expected)) is not None:
        assert as_floats(array.tolist()) == as_floats(loads(text))


@st.composite
def objects(draw):
    """JSON text for rows with the keys a and b, or nearly."""
    keys = st.permutations("ab") | st.lists(st.sampled_from(["a", "b", "A", "\\u0061"]), max_size=3)
    rows = [
        ", ".join(f'"{key}": {draw(NUMBER | NUMBER | st.sampled_from(ODD))}' for key in row)
        for row in draw(st.lists(keys, min_size=1, max_size=2))
    ]
    return f"[{{{'}, {'.join(rows)}}}]".encode()


@seeded
@given(objects())
def test_named_numbers_agrees_with_loads_or_declines(text):
    if (array := json_named.named_numbers(text, ("a", "b"))) is not None:
        rows = loads(text)
        assert all(row.keys() == {"a", "b"} for row in rows)
        assert as_floats(array.tolist()) == as_floats([[row["a"], row["b"]] for row in rows])


@seeded
@given(st.data(), st.permutations(["a", "bb", "c,"]), st.sampled_from([None, 1]))
def test_blanking_keys_agrees_with_loads_or_declines(data, keys, indent):
    rows = [{key: row * 3 + at / 2 for at, key in enumerate(keys)} for row in range(4)]
    text = whole = json.dumps(rows, indent=indent).encode()
    for _ in range(data.draw(st.integers(0, 2))):
        at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 2))
        added = data.draw(st.sampled_from(["", *'{}[],:"a1 \f', '"a":1,', ",2", "},{"]))
        text = text[:at] + added.encode() + text[at + cut :]
    array = json_named._with_keys_blanked(text, ("a", "bb", "c,"))
    assert array is not None or text != whole or json_numbers.simdjson is None
    if array is not None:
        assert [dict(zip(["a", "bb", "c,"], row, strict=True)) for row in array] == loads(text)


def test_named_numbers_takes_any_order_and_declines_odd_names():
    assert json_named.named_numbers(b'[{"b": 1, "a": 2}]', ("a", "b")).tolist() == [[2, 1]]
    assert json_named.named_numbers(b'[{"\\"": 1}]', ('"',)) is None


def test_numbers_does_not_always_decline():
    pytest.importorskip("simdjson")
    assert np.array_equal(json_numbers.numbers(b"[[1, 2], [3, 4.5]]", (2,)), [[1, 2], [3, 4.5]])


@pytest.mark.parametrize(
    "text", [b"[[1,2,3],[4]]", b"[[1,[2]],[3,4]]", b"[[[1,2]]]", b"[[1,2],[]]"]
)
@pytest.mark.parametrize("padding", [0, 4 * json_numbers.LONG_LIST])
def test_numbers_declines_what_flattening_would_hide(text, padding):
    assert json_numbers.numbers(text + b" " * padding, (2,)) is None


@pytest.fixture(scope="module")
def served(models_store):
    return LiveModels(["iris"], models_store).first


def decoded(served, body, *, shortest, batch_bytes=1):
    with (
        patch.object(json_numbers, "SHORTEST", shortest),
        patch.object(json_rows, "BATCH_BYTES", batch_bytes),
    ):
        try:
            runs, options, _ = InstancesCodec().decode(served, Request(body, {}, b""))
            rows = [row for run in runs for row in (run if type(run) is list else run.tolist())]
        except Refusal as refusal:
            return refusal.status_code
    return (as_floats(rows), options) if rows else 422


OBJECTS = st.lists(st.dictionaries(st.text('a},]"', max_size=3), st.text('a},]["\\', max_size=5)))
FRAMES = [
    b'{"instances":%s}',
    b'\xef\xbb\xbf { "top_k": 2, "instances": %s, "explain": true}\n',
    b'{"instances":%s,"other":[1]}',
    b'{"[":1,"instances":%s}',
    b'{"instances":%s,"instances":null}',
    b'{"instances":[%s]}',
    b'{"instances":"%s"}',
    b'{"instances":%s',
    b"%s",
]


@seeded
@given(
    st.one_of(*map(lists, SHAPES), OBJECTS.map(lambda rows: json.dumps(rows).encode())),
    st.sampled_from(FRAMES[:2]) | st.sampled_from(FRAMES),
    st.sampled_from([1, 9, 40, 10**6]),
)
def test_a_body_read_in_batches_is_the_body_read_whole(served, instances, frame, batch_bytes):
    body = frame % instances
    whole = decoded(served, body, shortest=10**9)
    assert decoded(served, body, shortest=0, batch_bytes=batch_bytes) == whole
