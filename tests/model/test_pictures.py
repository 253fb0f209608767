"""The one rule from any picture to a model's pixels."""

import base64
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from logitserve.errors import BadValue
from logitserve.model.pictures.decoding import MOST_PIXELS
from logitserve.model.pictures.pixel_format import PixelFormat
from tests.pictures import b64, digits, file_of

SEVEN = digits()[0][4]
ON_BLACK = PixelFormat(shape=(28, 28, 1), background=(0.0,))
ON_WHITE = PixelFormat(shape=(28, 28, 1), background=(255.0,))
COLOUR = PixelFormat(shape=(28, 28, 3))


def error_of(content, expected=SEVEN, to=ON_BLACK):
    return np.abs(to.decode(content) - expected.ravel().astype(float)).max()


def enlarged(down, across):
    return np.kron(SEVEN, np.ones((down, across), np.uint8))


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        *[("PNG", mode, {}) for mode in ("L", "LA", "P", "RGB", "RGBA")],
        *[("TIFF", mode, {}) for mode in ("L", "P", "RGB", "RGBA", "CMYK")],
        ("TIFF", "L", {"compression": "tiff_lzw"}),
        ("BMP", "L", {}),
        ("BMP", "RGB", {}),
        ("GIF", "L", {}),
        ("GIF", "L", {"save_all": True, "append_images": [Image.new("L", (28, 28), 9)]}),
        ("WEBP", "RGB", {"lossless": True}),
    ],
)
def test_every_lossless_format_and_mode_gives_the_same_pixels(format, mode, options):
    content = file_of(Image.fromarray(SEVEN).convert(mode), format, **options)
    assert error_of(content) == 0
    assert error_of(content, SEVEN.repeat(3), COLOUR) == 0


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_large_jpeg_comes_close(mode, progressive):
    image = Image.fromarray(enlarged(24, 24)).convert(mode)
    assert error_of(file_of(image, "JPEG", quality=95, progressive=progressive)) <= 3


@pytest.mark.parametrize("zoom", [(2, 2), (10, 10), (3, 7)])
def test_other_sizes_are_stretched_to_the_models(zoom):
    assert error_of(file_of(enlarged(*zoom))) == 0


@pytest.mark.parametrize(
    ("format", "values"),
    [
        ("PNG", SEVEN.astype("<u2") * 257),
        ("TIFF", (SEVEN.astype("u2") * 257).astype(">u2")),
        ("TIFF", enlarged(2, 2).astype("<u2") * 257),
        ("TIFF", SEVEN.astype("f4") / 255),
        ("TIFF", SEVEN.astype("f4")),
    ],
)
def test_deep_pixels_are_scaled_and_not_clipped(format, values):
    assert error_of(file_of(values, format)) < 1e-3


def test_twelve_bits_in_sixteen_keep_their_levels():
    ramp = np.arange(784, dtype="<u2").reshape(28, 28)
    assert len(np.unique(ON_BLACK.decode(file_of(ramp)))) == 784


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_orientation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # The turn that undoes it.
    stored = Image.fromarray(enlarged(2, 3))
    stored.info["exif"] = exif.tobytes()
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(stored)))
    exif[0x0112] = orientation
    options = {"JPEG": {"quality": 100}, "WEBP": {"lossless": True}}.get(format, {})
    assert error_of(file_of(stored, format, exif=exif, **options)) <= 2


@pytest.mark.parametrize("ink", [0, 255])
def test_a_shape_on_a_clear_ground_stands_out_from_the_models_background(ink):
    content = file_of(np.dstack([np.full((28, 28, 3), ink, np.uint8), SEVEN]))
    assert error_of(content) == 0
    assert error_of(content, 255 - SEVEN, ON_WHITE) == 0


def test_what_lies_under_clear_pixels_is_ignored():
    under = np.random.default_rng(0).integers(0, 256, (56, 56), np.uint8)
    seven = enlarged(2, 2)
    layers = np.where(seven > 0, seven, under), np.uint8(255) * (seven > 0)
    assert error_of(file_of(np.dstack(layers))) == 0
    marked = Image.fromarray(np.where(SEVEN > 0, SEVEN | 1, 128).astype(np.uint8)).convert("P")
    assert error_of(file_of(marked, "GIF", transparency=128)) <= 1


def test_every_spelling_of_base64_is_read():
    content = file_of(SEVEN)
    plain = base64.b64encode(content).decode()
    for value in (
        b64(content),
        plain,
        f"data:image/png;base64,{plain}",
        {"b64": base64.encodebytes(content).decode()},
        {"b64": base64.urlsafe_b64encode(content).decode().rstrip("=")},
        {"bytes": content, "path": "elsewhere.png"},
        bytearray(content),
        Image.fromarray(SEVEN),
    ):
        assert error_of(value) == 0


def test_only_a_path_object_is_opened(tmp_path):
    (path := tmp_path / "seven.png").write_bytes(file_of(SEVEN))
    assert error_of(path) == 0
    for value in str(path), {"b64": str(path)}, {"bytes": None, "path": str(path)}, path.as_uri():
        with pytest.raises(BadValue, match="never opened"):
            ON_BLACK.decode(value)


@pytest.mark.parametrize("format", ["PPM", "TGA", "ICO", "PCX", "EPS"])
def test_no_other_format_is_opened(format):
    with pytest.raises(BadValue, match="not a picture in PNG, JPEG"):
        ON_BLACK.decode(file_of(SEVEN, format))


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF"])
@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_file_that_is_cut_off_is_refused(format):
    content = file_of(enlarged(3, 3), format)
    for length in 20, len(content) // 2:
        with pytest.raises(BadValue, match="damaged or cut off"):
            ON_BLACK.decode(content[:length])


@pytest.mark.parametrize(
    "size", [(5001, MOST_PIXELS // 5000), (40_000, 1), (10**4,) * 2, (10**5,) * 2]
)
def test_the_size_is_checked_before_any_pixel_is_decoded(size):
    content = file_of(SEVEN)
    header = b"IHDR" + struct.pack(">II", *size) + content[24:29]
    claiming = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    with pytest.raises(BadValue, match=r"too large.*25,000,000 pixels"):
        ON_BLACK.decode(claiming)


def test_inverted_and_blank_pictures_get_a_warning():
    def kind(pixels, to=ON_BLACK):
        return (to.warning(pixels.ravel()) or [None])[0]

    assert {kind(each) for each in digits()[0]} == {None}
    assert {kind(255 - each) for each in digits()[0]} == {"inverted"}
    assert kind(SEVEN, ON_WHITE) == "inverted"
    assert kind(SEVEN // 64 + 250) == kind(SEVEN * 0) == "blank"
    assert kind(np.full((28, 28, 3), [255, 0, 0]), COLOUR) == "blank"
    assert kind(255 - SEVEN.repeat(3), COLOUR) is None


@pytest.mark.parametrize("to", [ON_BLACK, COLOUR])
def test_the_quick_way_through_a_plain_png_agrees_with_pillows_own(to):
    rng, decoder = np.random.default_rng(0), to.decode_file
    content = file_of(np.dstack(digits()[0][: to.shape[2]]).squeeze())
    assert decoder._plain_png(content) is not None
    for _ in range(300):
        changed = bytearray(content)
        changed[rng.integers(len(content))] = rng.integers(256)
        if (quick := decoder._plain_png(bytes(changed))) is not None:
            assert (quick == np.ravel(Image.open(io.BytesIO(changed)))).all()
