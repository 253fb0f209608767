"""Python environments for programs whose requirements clash with ours or each other's."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

from benchmarks.datasets import CACHE

SKLEARN = f"scikit-learn=={version('scikit-learn')}"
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
    """The environment's folder of programs. It is built on first use."""
    folder = CACHE / f"serving-{name}"
    record, wanted = folder / "requirements.txt", "\n".join(REQUIREMENTS[name])
    if not record.exists() or record.read_text() != wanted:
        python = folder / "bin" / "python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install"]
        if shutil.which("uv"):
            install = ["uv", "pip", "install", "--compile-bytecode", "--python", python]
        env = os.environ | {"UV_NATIVE_TLS": "1"}  # Trust the system's certificates.
        subprocess.run([*install, "--quiet", *REQUIREMENTS[name]], check=True, env=env)
        record.write_text(wanted)
    return folder / "bin"
