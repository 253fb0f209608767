"""The files of a pretrained encoder, from a folder or from a Hugging Face repository.

Only an ONNX graph and JSON files are read, so no code of the model's is ever run.
"""

import json
import os
from pathlib import Path
from typing import Any

from logitserve.errors import InputError
from logitserve.model.onnx import OnnxModel, StoredFile, from_extra
from logitserve.model.terms.embedding import SentenceEncoder

# The 8-bit graph is a quarter of the size, and several times as fast.
GRAPHS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
MOST_TOKENS = 256


class EncoderFiles:
    def __init__(self, address: str | os.PathLike[str]) -> None:
        self.address = os.fspath(address)
        path = Path(address).expanduser()
        self.graph_file = path if path.is_file() else None
        folder = path.parent if self.graph_file else path
        self.folder = folder if folder.is_dir() else None

    def read(self, name: str) -> bytes | None:
        """None if the encoder has no such file."""
        if self.folder is None:
            path = self._download(name)
        else:
            # An export keeps its graphs in `onnx`, and its other files above that.
            above = [self.folder.parent] if self.folder.name == "onnx" else []
            path = next((f / name for f in (self.folder, *above) if (f / name).is_file()), None)
        return path.read_bytes() if path else None

    def settings(self, name: str) -> dict[str, Any]:
        """A JSON file's object, empty if there is no such file."""
        content = self.read(name) or b"{}"
        try:
            return dict(json.loads(content))
        except (TypeError, ValueError):
            raise InputError(f"{name} of the encoder {self.address} is no JSON object") from None

    def graph(self) -> OnnxModel:
        from_extra("onnxruntime")
        if self.graph_file:
            names = [self.graph_file.name]
        else:
            own = [path.name for path in self.folder.glob("*.onnx")] if self.folder else []
            names = [*GRAPHS, *(own if len(own) == 1 else [])]
        if content := next(filter(None, map(self.read, names)), None):
            name = self.folder.resolve().name if self.folder else self.address
            return OnnxModel(name, StoredFile(content))
        if self.folder:
            raise InputError(f"the folder {self.address} holds no model.onnx or onnx/model.onnx")
        raise self._unknown()

    def _download(self, name: str) -> Path | None:
        hub = from_extra("huggingface_hub")
        try:
            return Path(hub.hf_hub_download(self.address, name))
        except hub.errors.EntryNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise self._unknown(f" ({str(error).strip().splitlines()[0]})") from None

    def _unknown(self, cause: str = "") -> InputError:
        return InputError(
            f"the encoder {self.address!r} is neither a folder nor a Hugging Face repository that "
            f"can be reached and holds onnx/model.onnx{cause}"
        )


def sentence_encoder(address: str | os.PathLike[str]) -> SentenceEncoder | None:
    """None for a model with no tokeniser, such as one for images."""
    files = EncoderFiles(address)
    if (tokenizer := files.read("tokenizer.json")) is None:
        files.graph()  # Says what is wrong with an address that is no model at all.
        return None
    limit = files.settings("tokenizer_config.json").get("model_max_length") or MOST_TOKENS
    positions = files.settings("config.json").get("max_position_embeddings") or MOST_TOKENS
    by_first = files.settings("1_Pooling/config.json").get("pooling_mode_cls_token")
    return SentenceEncoder(
        model=files.graph(),
        tokenizer=StoredFile(tokenizer),
        most_tokens=int(min(MOST_TOKENS, limit, positions)),
        pooling="first" if by_first else "mean",
    )
