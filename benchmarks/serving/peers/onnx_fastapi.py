"""FastAPI tuned by hand: no validation, no thread pool, orjson both ways."""

from operator import itemgetter

import orjson
from fastapi import FastAPI, Request, Response
from onnx_model import predict

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
by_name = itemgetter(*(f"feature_{index}" for index in range(20)))


@app.post("/predict")
async def answer(request: Request):
    rows = orjson.loads(await request.body())["instances"]
    labels, probabilities = predict(list(map(by_name, rows)) if type(rows[0]) is dict else rows)
    reply = {"argmax": labels, "probabilities": probabilities}
    body = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


@app.get("/health")
async def health():
    return Response(b'{"status": "ok"}', media_type="application/json")
