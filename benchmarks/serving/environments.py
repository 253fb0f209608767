"""What each peer and outside client needs."""

from benchmarks.environments import SKLEARN, environment

FAST_HTTP = ["httptools", "uvloop"]
ONNX = ["onnxruntime", "skl2onnx"]
REQUIREMENTS = {
    "onnx": ["fastapi", "uvicorn", *FAST_HTTP, "orjson", *ONNX, "mosec==0.9.*", SKLEARN, "pandas"],
    "mlserver": ["mlserver==1.7.*", "mlserver-sklearn", *FAST_HTTP, SKLEARN],
    "bentoml": ["bentoml==1.4.*", *FAST_HTTP, SKLEARN],
    "clients": ["kserve==0.21.*", "tritonclient[http]"],
    "fuzz": ["schemathesis==4.*"],
}


def programs(name):
    return environment(f"serving-{name}", REQUIREMENTS[name])
