"""A damaged file is read or refused, and never ends in a traceback."""

import os
import random
from contextlib import suppress

import pytest

from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.io.sources.registry import open_sources

# Raise it to fuzz for longer.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 100))
SEEDS = {
    "csv": b'Title\n\nx,t,grade,\n1,"a, ""b""\nc",a\n2,5" nail,b\n',
    "tsv": b'x\tt\tgrade\n1\t"great\ta\n2\tok\tb\n3\t27"\ta\n4\t"p\nq"\tb\n',
    "spaces": b'"x" "t" "grade"\n"1" 1.5 "say \\"hi\\"" "a"\n"2"  2 "p q"  "b"\n',
    "json lines": b'{"x": 1, "o": {"k": [1, 2]}, "grade": "a"}\n{"x": "b", "o": null}\n'
    b'{"x": NaN}\n',
    "json array": b'[{"x": [1, 2.5], "t": "}\\"{"},\n'
    b' {"x": [], "grade": {"a": 18446744073709551617}}]',
    "json columns": b'{"x": {"0": 1, "1": [2]}, "grade": {"0": "a", "1": null}}',
    "json split": b'{"columns": ["x", "grade"], "data": [[1, "a"], [2.5, {"b": 1}]]}',
    "arff": b"@relation r\n@attribute 'x' real\n@attribute grade {a,'b c'}\n"
    b"@data\n1,a\n?,'b c'\n{0 2}\n",
    "fasttext": b"__label__a it broke\n__label__b __label__a , works\n",
}
PARTS = [
    *(bytes([byte]) for byte in b"\"'\\,;\t \r\n{}[]:%?#\0\xff1x"),
    *(b"\\ud800", b"1e999", b"null", b"9" * 25, "\u00a0\u2028".encode(), b"\x0c"),
]


@pytest.mark.parametrize("form", SEEDS)
def test_no_mutation_crashes_a_parser(form, tmp_path):
    chance = random.Random(0)
    for _ in range(ROUNDS):
        data = bytearray(SEEDS[form])
        for _ in range(chance.randint(1, 4)):
            start, other = (chance.randrange(len(data) + 1) for _ in range(2))
            new = chance.choice([b"", chance.choice(PARTS), data[other : other + 9]])
            data[start : start + chance.choice([0, 1, 1, 9, 99])] = new
        (tmp_path / "data").write_bytes(data)
        reading = Reading(batch_memory=chance.choice([2**8, 2**30]))
        with suppress(InputError), open_sources([tmp_path / "data"], reading, ["x"]) as [source]:
            for load in source.batches():
                batch = load()
                assert batch.rows.column_names == source.columns
                assert not len(batch) or batch.place(len(batch) - 1).startswith(source.name)
