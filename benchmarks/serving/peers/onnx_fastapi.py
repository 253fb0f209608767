"""FastAPI tuned by hand: no validation, no thread pool, orjson both ways."""

import orjson
from fastapi import FastAPI, Request, Response
from onnx_model import predict

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})


@app.post("/predict")
async def answer(request: Request):
    labels, probabilities = predict(orjson.loads(await request.body())["instances"])
    reply = {"argmax": labels, "probabilities": probabilities}
    body = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


@app.get("/health")
async def health():
    return Response(b'{"status": "ok"}', media_type="application/json")
