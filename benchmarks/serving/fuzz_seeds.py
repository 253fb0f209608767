"""Small models, and sound requests to each parser for the fuzzer to start from."""

import base64
import gzip
import io
import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

import logitserve
from benchmarks.serving.requests import JSON_LENGTH, request
from logitserve.serving.codecs.sagemaker import SageMakerCodec
from logitserve.serving.routes import NATIVE, V1, V2

SIDE = 8
SAGEMAKER = SageMakerCodec()
FORMATS = "PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF"


class Way(NamedTuple):
    model: str
    codec: Any
    seeds: list[bytes]
    media_type: bytes = b"application/json"
    encoding: bytes = b"identity"
    is_scanlines: bool = False

    @property
    def headers(self):
        return {b"content-type": self.media_type, b"content-encoding": self.encoding}


def models():
    """By name, each model and two of its rows."""
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    numbers = pd.DataFrame((rng.normal(size=(60, 3)) + y[:, None]).round(2), columns=list("abc"))
    mixed = numbers[["a"]].assign(
        kind=np.array(["x", "y y", "z"])[y],
        flag=y > 0,
        day=[f"2024-0{1 + n % 9}-1{n % 7}" for n in range(60)],
        note=[f"some words {n % 3} and {n}" for n in range(60)],
        vector=numbers[["b", "c"]].to_numpy().tolist(),
    )
    pixels = (rng.integers(4, size=(60, SIDE, SIDE)) * (1 + y[:, None, None]) * 20).astype(np.uint8)
    scans = numbers[["a"]].assign(scan=[saved(each, "PNG") for each in pixels], kind=mixed.kind)
    tables = {"numbers": numbers, "mixed": mixed, "scans": scans, "image": scans[["scan"]]}
    kinds = {"mixed": {"note": "text"}}
    fitted = {
        name: (logitserve.fit(X, y, C=1.0, kinds=kinds.get(name, {})), X[:2])
        for name, X in tables.items()
    }
    return fitted | {"array": (logitserve.fit(pixels, y, C=1.0), pixels[:2])}


def saved(pixels, file_format):
    Image.fromarray(pixels).save(file := io.BytesIO(), file_format)
    return file.getvalue()


def parsers(trained):
    tables = {name: trained[name][1] for name in ("numbers", "mixed")}
    numbers, pixels = tables["numbers"], trained["array"][1][0]
    files = [saved(pixels, each) for each in FORMATS]
    coded = [base64.b64encode(file).decode() for file in files]
    in_json = [{"b64": each} for each in coded] + [f"data:image/png;base64,{coded[0]}", coded[0]]
    lines = np.pad(pixels, [(0, 0), (1, 0)]).tobytes()
    scan = b'name="scan"; filename="a.png"', files[0]
    binary = request("v2-binary", numbers)
    end = int(binary.headers[JSON_LENGTH])
    plain = [request(form, numbers).body for form in ("lists", "named", "top_k", "explain")]

    def each_table(codec, write, *media_type):
        return [Way(name, codec, write(rows), *media_type) for name, rows in tables.items()]

    def forms(model, *parts):
        return Way(
            model, NATIVE, [form(*parts), form(*parts * 2)], b"multipart/form-data; boundary=B"
        )

    return {
        "json": [
            Way("numbers", NATIVE, plain),
            Way("mixed", NATIVE, [request("named", tables["mixed"]).body]),
            Way("numbers", NATIVE, [request("npy", numbers).body], b"application/x-npy"),
            Way("numbers", NATIVE, [gzip.compress(plain[0])], encoding=b"gzip"),
        ],
        "v2": [
            Way("numbers", V2, [request("v2", numbers).body]),
            Way("numbers", V2, [binary.body[:end] + b"\0" + binary.body[end:]]),
            *each_table(V2, tensors),
        ],
        "multipart": [
            forms("scans", scan, (b'name="a"', b"1.5"), (b"name*=utf-8''kind", b"x")),
            *(forms(model, scan) for model in ("image", "array")),
        ],
        "uploads": [
            *(Way(model, NATIVE, files, b"image/png") for model in ("image", "array")),
            *(Way(model, NATIVE, list(map(instances, in_json))) for model in ("image", "array")),
            Way("scans", NATIVE, [instances({"a": 1, "scan": in_json[0], "kind": "x"})]),
        ],
        "png": [Way("image", NATIVE, [lines, b"x" + files[0][41:-16]], is_scanlines=True)],
        "csv": each_table(SAGEMAKER, as_csv, b"text/csv"),
        "v1": each_table(V1, as_v1),
        "sagemaker": [
            *each_table(SAGEMAKER, lambda rows: [rows.to_json(orient="values").encode()]),
            *each_table(SAGEMAKER, as_lines, b"application/jsonlines"),
        ],
    }


def instances(row):
    return json.dumps({"instances": [row]}).encode()


def form(*parts):
    part = b"--B\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n"
    return b"".join(part % each for each in parts) + b"--B--\r\n"


def as_csv(rows):
    return [rows.to_csv(index=False, header=header).encode() for header in (True, False)]


def as_lines(rows):
    return [rows.to_json(orient="records", lines=True).encode()]


def as_v1(rows):
    columns, records = rows.to_dict("list"), rows.to_dict("records")
    bodies = [
        {"inputs": [columns], "parameters": {"top_k": 1}},
        {"inputs": columns, "signature_name": ""},
        {"instances": [records, records[0]], "strict": ["blank"]},
    ]
    return [json.dumps(each).encode() for each in bodies]


def tensors(rows):
    inputs = [
        {"name": name, "datatype": "FP64", "shape": np.shape(values), "data": values}
        for name, values in rows.to_dict("list").items()
    ]
    text = json.dumps({"inputs": inputs}).encode()
    inputs[1] |= {"datatype": "BYTES", "parameters": {"binary_data_size": 10}}
    return [text, json.dumps({"inputs": inputs}).encode() + b"\0" + b"\1\0\0\0x" * 2]
