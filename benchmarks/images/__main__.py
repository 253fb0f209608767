"""python -m benchmarks.images [PART...]: mnist, fashion, files and uploads, or all of them."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.datasets import CACHE, idx_files, images
from benchmarks.environments import environment
from benchmarks.serving.load import measure
from benchmarks.serving.requests import Request
from benchmarks.serving.servers import UVICORN, running
from benchmarks.table import markdown

HERE = Path(__file__).parent
PEER = ["torch", "numpy", "onnx", "onnxruntime", "pillow", "fastapi", "uvicorn", "uvloop"]
PEER += ["httptools", "orjson"]
# Moving each batch by a pixel helps the CNN on digits, and in short runs hurts it on clothes.
SHIFTS = {"mnist": 1, "fashion": 0}
CNN_SECONDS = 100


@cache
def arrays(name, part):
    X, y = images(name, part)
    return np.rint(255 * X).astype(np.uint8).reshape(-1, 28, 28), y


@cache
def png_folder(part):
    folder = CACHE / "mnist-png" / part
    if not folder.exists():
        staged = folder.with_suffix(".partial")
        for index, (pixels, label) in enumerate(zip(*arrays("mnist", part), strict=True)):
            (staged / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(staged / str(label) / f"{index}.png")
        staged.rename(folder)
    return folder


def train(scratch, name, *data):
    """The whole command's seconds, and its test accuracy."""
    command = [sys.executable, "-m", "logitserve", "train", *data, "--name", name, "--json"]
    start = time.perf_counter()
    output = subprocess.check_output(command, cwd=scratch, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, json.loads(output)["accuracy"]


@cache
def train_idx(scratch, name):
    (X, y), (test_X, test_y) = idx_files(name), idx_files(name, "t10k")
    return train(scratch, name, X, "--labels", y, "--test", test_X, "--test-labels", test_y)


def train_cnn(scratch, peer, name, epochs, *export):
    np.savez(scratch / "arrays.npz", *arrays(name, "train"), *arrays(name, "t10k"))
    command = [peer / "python", "-W", "ignore", HERE / "cnn.py", "arrays.npz", epochs, SHIFTS[name]]
    return json.loads(subprocess.check_output([*map(str, command), *export], cwd=scratch))


def race(scratch, peer, name, fewest):
    """The CNN starts afresh with one more epoch each time. Only its first good run is counted."""
    seconds, accuracy = train_idx(scratch, name)
    rows = [
        {"Data": name, "Model": "logitserve", "Accuracy": f"{accuracy:.4f}", "Seconds": seconds}
    ]
    for epochs in range(fewest, 100):
        cnn = train_cnn(scratch, peer, name, epochs)
        row = {"Data": name, "Model": f"CNN, {epochs} epochs", "Accuracy": f"{cnn['accuracy']:.4f}"}
        rows.append(row | {"Seconds": cnn["seconds"], "Times ours": cnn["seconds"] / seconds})
        if cnn["accuracy"] >= accuracy or cnn["seconds"] > CNN_SECONDS:
            break
    return rows


def files(scratch):
    folders = png_folder("train"), png_folder("t10k")
    paths = [path for each in folders for path in each.glob("*/*")]
    for path in paths:  # Both sides then read from the page cache.
        path.read_bytes()
    start = time.perf_counter()
    for path in paths:
        with Image.open(path) as image:
            np.asarray(image)
    decoding, (from_idx, _) = time.perf_counter() - start, train_idx(scratch, "mnist")
    seconds, accuracy = train(scratch, "files", folders[0], "--test", folders[1])
    row = {"PNG files": len(paths), "Decoding alone": decoding, "Train from IDX": from_idx}
    return [row | {"Train from the files": seconds, "Accuracy": f"{accuracy:.4f}"}]


def uploads(scratch, peer, network):
    train_idx(scratch, "mnist")
    if network:
        (scratch / "cnn.onnx").write_bytes(network.read_bytes())
    else:
        train_cnn(scratch, peer, "mnist", 1, "cnn.onnx")
    seven = (png_folder("t10k") / "7" / "0.png").read_bytes()
    request = Request("/predict", seven, {"Content-Type": "image/png"})
    app = [peer / "uvicorn", "--app-dir", HERE, "cnn_fastapi:app", *UVICORN]
    servers = {
        "logitserve": lambda at: [sys.executable, "-m", "logitserve", "serve", "mnist", *at],
        "CNN": lambda at: [*app, *at],
    }
    rows = []
    for name, command in servers.items():
        with running(command, scratch, request) as server:
            assert json.loads(server.post(request)[1])["predictions"] == [7]
            best = max((measure(server, request, 32, 2) for _ in range(2)), key=lambda r: r.rate)
        rows.append({"Server": name, "Uploads a second": best.rate, "CPU µs each": best.cpu_us})
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*SHIFTS, "files", "uploads"])
    parser.add_argument(
        "--peer", type=Path, help=f"a bin folder whose Python has {', '.join(PEER)}"
    )
    parser.add_argument("--epochs", type=int, default=1, help="the CNN's shortest run")
    parser.add_argument("--network", type=Path, help="an ONNX file that cnn.py wrote")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            peer = part != "files" and (options.peer or environment("images", PEER))
            if part in SHIFTS:
                markdown(race(Path(folder), peer, part, options.epochs))
            elif part == "files":
                markdown(files(Path(folder)))
            else:
                markdown(uploads(Path(folder), peer, options.network))


main()
