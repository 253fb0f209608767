"""Python environments for programs whose requirements clash with ours or each other's."""

import shutil
import subprocess
import sys
from importlib.metadata import version

from benchmarks.datasets import CACHE

SKLEARN = f"scikit-learn=={version('scikit-learn')}"


def environment(name, requirements):
    """The environment's folder of programs. It is built on first use."""
    folder = CACHE / name
    record, wanted = folder / "requirements.txt", "\n".join(requirements)
    if not record.exists() or record.read_text() != wanted:
        python = folder / "bin" / "python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install"]
        if uv := shutil.which("uv"):
            install = [uv, "pip", "install", "--system-certs", "--compile-bytecode", "-p", python]
        subprocess.run([*install, "--quiet", *requirements], check=True)
        record.write_text(wanted)
    return folder / "bin"
