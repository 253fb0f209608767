"""A damaged file is read or refused, and never ends in a traceback.

FUZZ_SECONDS=60 gives each parser that much CPU time, in place of a few rounds.
"""

import os
import random
import time
import zipfile
from contextlib import suppress
from itertools import chain, count

import pytest

from logitserve.errors import InputError
from logitserve.ingest.files import open_dataset
from logitserve.io.options import Reading, Roles
from logitserve.io.sources.registry import open_sources

ROUNDS, SECONDS = 60, float(os.environ.get("FUZZ_SECONDS", 0))
LOG_LINE = b'{"id": "a", "row": 0, "time": "2024", "model": "m", "input": %b}\n'
SEEDS = {
    "delimited": [
        b'Title\n\nx,t,grade,\n1,"a, ""b""\nc",a\n2,5" nail,b\n',
        b'x\tt\tgrade\n1\t"great\ta\n2\tok\tb\n3\t27"\ta\n4\t"p\nq"\tb\n',
        b'"x" "t" "grade"\n"1" 1.5 "say \\"hi\\"" "a"\n"2"  2 "p q"  "b"\n',
    ],
    "json": [
        b'{"x": 1, "o": {"k": [1, 2]}, "grade": "a"}\n{"x": "b", "o": null}\n{"x": NaN}\n',
        b'[{"x": [1, 2.5], "t": "}\\"{"},\n {"x": [], "grade": {"a": 18446744073709551617}}]',
        b'{"x": {"0": 1, "1": [2]}, "grade": {"0": "a", "1": null}}',
        b'{"columns": ["x", "grade"], "data": [[1, "a"], [2.5, {"b": 1}]]}',
    ],
    "arff": [
        b"@relation r\n@attribute 'x' real\n@attribute grade {a,'b c'}\n"
        b"@data\n1,a\n?,'b c'\n{0 2}\n"
    ],
    "fasttext": [b"__label__a it broke\n__label__b __label__a , works\n"],
    "log": [LOG_LINE % b'{"x": 1, "v": {"0": 2}}' + LOG_LINE % b'{"X": [1], "p": {"b64": "AA"}}'],
    "libsvm": [b"1 qid:2 1:0.5 3:-2e1 # note\n-1 2:1\n+1\n"],
    "idx": [b"\0\0\x08\x02\0\0\0\x02\0\0\0\x02\1\2\3\4"],
    "xlsx": [
        b'<worksheet><dimension ref="A1:B3"/><sheetData><row r="1"><c r="A1" t="str"><v>x</v></c>'
        b'</row><row r="3"><c r="B3"><v>1</v></c></row></sheetData>'
        b'<mergeCells><mergeCell ref="B3:B4"/></mergeCells></worksheet>'
    ],
    "ods": [
        b'<o xmlns:office="o" xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0">'
        b'<table:table table:name="S"><table:table-row table:number-rows-repeated="2">'
        b'<table:table-cell office:value-type="float" office:value="1" '
        b'table:number-rows-spanned="2"/></table:table-row></table:table></o>'
    ],
    "cells": [
        b'x;v;grade\n1.234,5;[1 2.5];a\n(3%);"array([1., 2e1])";b\nNA;{3,4};a\n',
        b"x\tt\tgrade\n31.01.2024 2:30 PM\t20240131\ta\n2024-02-01T10:00+09:00\t202402\tb\n"
        b"Wed Jan 31 14:30:00 2024\t2024Q1\ta\n",
        b'{"x": [[1, 2], [3, 4]], "t": "1", "grade": 1}\n{"x": null, "t": 2.5, "grade": 2}\n',
    ],
}
# The members of a workbook. None stands for the one that is mutated.
MEMBERS = {
    "xlsx": {
        "_rels/.rels": '<Relationships><Relationship Id="b" Target="xl/workbook.xml" Type='
        '"http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>'
        "</Relationships>",
        "xl/workbook.xml": '<workbook><sheet name="S" r:id="s"/></workbook>',
        "xl/_rels/workbook.xml.rels": '<Relationships><Relationship Id="s" Type='
        '"http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet" '
        'Target="worksheets/s.xml"/></Relationships>',
        "xl/worksheets/s.xml": None,
    },
    "ods": {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": None,
    },
}
# What longer runs have found.
FOUND = {
    "arff": [b"@relation r\n@attribute grade real\n@data\n\x0c"],
    "idx": [b"\0\0\x08\x02\0\x02\0\0\0\0\0\0", b"\0\0\x08\x04\0\0\0\0" + b"\xff" * 12],
    "json": [b'{"x": 1}\n{"\\ud800": NaN}\n'],
    "log": [LOG_LINE % b'{"\xffx": 1}', LOG_LINE % b"[1]"],
}
PARTS = [
    *(bytes([byte]) for byte in b"\"'\\,;\t \r\n{}[]():%?#-.\0\xff01ex"),
    *(b"\\ud800", b"1e999", b"null", b"9" * 25, "\u00a0\u2028\u0663".encode(), b"\x0c"),
]


def mutations(seeds):
    chance, end = random.Random(SECONDS), time.process_time() + SECONDS
    for _ in count() if SECONDS else range(ROUNDS * len(seeds)):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 4)):
            start, other = (chance.randrange(len(data) + 1) for _ in range(2))
            new = chance.choice([b"", chance.choice(PARTS), data[other : other + 9]])
            data[start : start + chance.choice([0, 1, 1, 1, 9, 99])] = new
        yield bytes(data), chance.choice([2**8, 2**30])
        if SECONDS and time.process_time() > end:
            return


def read(parser, data, memory, folder):
    name = {"log": "predictions-20240101T000000-0.jsonl", "libsvm": "a.svm", "idx": "a.idx"}
    (path := folder / name.get(parser, "data")).write_bytes(data)
    if parser in MEMBERS:
        with zipfile.ZipFile(path, "w") as archive:
            for member, content in MEMBERS[parser].items():
                archive.writestr(member, content or data)
    reading = Reading(batch_memory=memory, logged_model="m")
    if parser == "cells":
        with open_dataset([path], reading, Roles(target="grade")) as dataset:
            blocks = dataset.encode(dataset.design, "float64").blocks
            assert sum(map(len, blocks)) == dataset.rows
        return
    with open_sources([path], reading, ["x"]) as [source]:
        if not source.columns:
            assert source.load(labelled=False)[0].shape[0] <= len(data)
            return
        for load in source.batches():
            batch = load()
            assert batch.rows.column_names == source.columns
            assert not len(batch) or batch.place(len(batch) - 1).startswith(source.name)


@pytest.mark.parametrize("parser", SEEDS)
def test_no_mutation_crashes_a_parser(parser, tmp_path):
    read(parser, SEEDS[parser][0], 2**30, tmp_path)
    found = [(data, 2**30) for data in FOUND.get(parser, ())]
    for data, memory in chain(found, mutations(SEEDS[parser])):
        with suppress(InputError):
            read(parser, data, memory, tmp_path)
