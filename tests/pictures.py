"""Pictures for the tests: drawn digits, and their files."""

import base64
import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

# Strokes in a unit square, as (across, down).
RING = [(0.5 + 0.33 * np.sin(t), 0.5 - 0.5 * np.cos(t)) for t in np.linspace(0, 2 * np.pi, 17)]
STROKES = {
    0: [RING],
    1: [[(0.55, 0), (0.5, 0.5), (0.45, 1)]],
    2: [[(0.15, 0.2), (0.35, 0), (0.65, 0), (0.8, 0.25), (0.6, 0.6), (0.15, 1), (0.9, 1)]],
    4: [[(0.25, 0), (0.1, 0.58), (0.9, 0.55)], [(0.72, 0), (0.68, 1)]],
    7: [[(0.1, 0), (0.85, 0), (0.6, 0.5), (0.4, 1)]],
}


@cache
def digits(count=200, seed=0):
    """28 × 28 pictures, light on dark and framed as MNIST's are, and their labels."""
    rng, labels, pictures = np.random.default_rng(seed), np.resize(list(STROKES), count), []
    for label in labels:
        image, slant = Image.new("L", (112, 112)), rng.normal(0, 0.2)
        for stroke in STROKES[label]:
            points = np.array(stroke) - 0.5 + rng.normal(0, 0.035, (len(stroke), 2))
            points[:, 0] += slant * points[:, 1]
            line = (56 + 70 * points).ravel().tolist()
            ImageDraw.Draw(image).line(line, 255, int(rng.integers(7, 13)), "curve")
        pictures.append(np.asarray(image.reduce(4)))
    return np.array(pictures), labels


def textures(count, seed, side=16):
    """Colour pictures of speckles or of blots, which only small patterns tell apart."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    dots = rng.random((count, side, side)) < 0.06
    second = np.where(
        labels[:, None, None], np.roll(dots, (2, 2), (1, 2)), np.roll(dots, (2, -2), (1, 2))
    )
    colours = rng.integers(128, 256, (count, 1, 1, 3), np.uint8)
    return (dots | second)[..., None] * colours, labels


def file_of(picture, format="PNG", **options):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def b64(picture):
    content = picture if isinstance(picture, bytes) else file_of(picture)
    return {"b64": base64.b64encode(content).decode()}


def write_classes(folder, pictures, labels):
    """A subfolder for each class. Returns the files' paths."""
    paths = [folder / str(label) / f"{index:04}.png" for index, label in enumerate(labels)]
    for path, picture in zip(paths, pictures, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file_of(picture))
    return paths
