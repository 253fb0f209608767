"""Pretrained ONNX models, and the files that come with them."""

import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from logitserve.errors import InputError

# Versions that have the same graph share one session.
_sessions: WeakValueDictionary[str, Any] = WeakValueDictionary()


def from_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"an encoder needs {module}: pip install 'logitserve[encoders]'") from None


class StoredFile:
    """Bytes that a store keeps once, however many versions hold them."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.checksum = hashlib.sha256(content).hexdigest()


class OnnxModel(msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True):
    """`name` is for people. A run takes one core, and several threads may run at once."""

    name: str
    graph: StoredFile

    @cached_property
    def session(self) -> Any:
        if (session := _sessions.get(self.graph.checksum)) is None:
            session = _sessions[self.graph.checksum] = self._open()
        return session

    def run(self, feeds: Mapping[str, np.ndarray], output: str | None = None) -> np.ndarray:
        """One output, by default the first."""
        try:
            result: np.ndarray = self.session.run([output or self._first_output], feeds)[0]
        except InputError:
            raise
        except Exception as error:  # onnxruntime's errors have no closer common base.
            raise InputError(f"the encoder {self.name} cannot be run: {error}") from None
        return result

    @cached_property
    def _first_output(self) -> str:
        return str(self.session.get_outputs()[0].name)

    def _open(self) -> Any:
        runtime = from_extra("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised, so they need not be printed too.
        # A graph may not reach for other files, which the store would lack.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        try:
            return runtime.InferenceSession(self.graph.content, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(
                f"the encoder {self.name} is not a whole ONNX model in one file: {error}"
            ) from None
