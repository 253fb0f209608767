"""The CNN in onnxruntime, behind FastAPI tuned by hand: no validation, no thread pool, orjson."""

import io

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Request, Response
from PIL import Image

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession("cnn.onnx", options)
app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})


@app.post("/predict")
async def answer(request: Request):
    image = Image.open(io.BytesIO(await request.body()))
    if (image.mode, image.size) != ("L", (28, 28)):
        image = image.convert("L").resize((28, 28))
    pixels = np.asarray(image, np.float32)[None, None] / 255
    (probabilities,) = session.run(None, {"X": pixels})
    reply = {"predictions": probabilities.argmax(axis=1), "probabilities": probabilities}
    body = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
