"""python cnn.py ARRAYS.npz EPOCHS SHIFT [MODEL.onnx]: a small CNN in PyTorch, tuned for a CPU.

It prints its test accuracy and the seconds from its start, imports included, as for our command.
"""

import time

STARTED = time.perf_counter()

import json  # noqa: E402
import sys  # noqa: E402

import numpy as np  # noqa: E402
import torch  # noqa: E402
from torch import nn  # noqa: E402

BATCH = 128


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)


def network():
    head = nn.Linear(64 * 7 * 7, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU(inplace=True)
    layers = *block(1, 32), *block(32, 64), nn.Flatten(), nn.Dropout(0.2), *head, nn.Linear(128, 10)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def train(X, y, epochs, shift):
    """One cycle of AdamW. Each batch is moved by up to `shift` pixels."""
    model, padded = network(), nn.functional.pad(X, [shift] * 4)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    steps = len(X) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=epochs * steps)
    for _ in range(epochs):
        for rows in torch.randperm(len(X))[: steps * BATCH].view(steps, BATCH):
            top, left = torch.randint(2 * shift + 1, (2,)).tolist()
            batch = padded[rows, :, top : top + 28, left : left + 28]
            with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
                scores = model(batch.contiguous(memory_format=torch.channels_last))
                loss = nn.functional.cross_entropy(scores, y[rows], label_smoothing=0.05)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return model.eval()


def main(arrays, epochs, shift, export=None):
    torch.manual_seed(0)
    X, y, test_X, test_y = map(torch.from_numpy, np.load(arrays).values())
    X, test_X = X[:, None] / 255, test_X[:, None] / 255
    model = train(X, y.long(), int(epochs), int(shift))
    with torch.no_grad():
        answers = torch.cat([model(batch).argmax(dim=1) for batch in test_X.split(256)])
    accuracy = (answers == test_y).double().mean().item()
    print(json.dumps({"accuracy": accuracy, "seconds": time.perf_counter() - STARTED}))
    if export:
        whole = nn.Sequential(model, nn.Softmax(dim=1))
        torch.onnx.export(whole, test_X[:1], export, input_names=["X"], dynamo=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
