"""Decoding and encoding pictures."""

import io
import struct
import zlib

import numpy as np
from harness import array, case, f32, i64, rand, string, u8, u16
from PIL import Image


def picture(mode, height=37, width=45):
    """Gradients under noise."""
    y, x, channel = np.ogrid[:height, :width, :4]
    pixels = (y * (channel + 2) + x * (5 - channel) + rand((height, width, 4), u8, 0, 40)) % 256
    rgba = Image.fromarray(pixels.astype(u8))
    return rgba.convert(mode) if "A" in mode else rgba.convert("RGB").convert(mode)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decodes(op, file, **attrs):
    case(op, array(file, string), **attrs)


def png(width, height, depth, colors, rows, interlaced=0):
    """For the kinds of file that Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colors, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = [b"IHDR" + header, b"IDAT" + data, b"IEND"]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def noise(*lengths):
    return [rand(length, u8, 0, 256).tobytes() for length in lengths]


JPEG = saved(picture("RGB", 70), "JPEG")
PROGRESSIVE = saved(picture("RGB"), "JPEG", progressive=True)
GREY_JPEG = saved(picture("L"), "JPEG")
for file in (JPEG, PROGRESSIVE, GREY_JPEG, saved(picture("RGB"), "JPEG", subsampling=1)):
    for channels in (0, 1, 3):
        decodes("DecodeJpeg", file, channels=channels)
    for ratio in (2, 8):
        decodes("DecodeJpeg", file, ratio=ratio)
    decodes("DecodeJpeg", file, dct_method="INTEGER_ACCURATE")
    decodes("DecodeJpeg", file, dct_method="INTEGER_FAST", fancy_upscaling=False)
decodes("DecodeJpeg", saved(picture("CMYK"), "JPEG"))
decodes("DecodeJpeg", saved(picture("CMYK"), "JPEG"), channels=1, fails=True)
for file in (JPEG, PROGRESSIVE):
    decodes("DecodeJpeg", file[:-300], fails=True)
    decodes("DecodeJpeg", file[:-40], try_recover_truncated=True)
    decodes("DecodeJpeg", file[:100], try_recover_truncated=True, fails=True)
decodes("DecodeJpeg", JPEG[:-300], acceptable_fraction=0.3)
decodes("DecodeJpeg", JPEG[:-2] + bytes(16), fails=True)
decodes("DecodeJpeg", JPEG[:-2] + bytes(16), try_recover_truncated=True)
for attrs in (
    {"channels": 2},
    {"channels": 4},
    {"channels": -1},
    {"ratio": 3},
    {"dct_method": "x"},
):
    decodes("DecodeJpeg", JPEG, fails=True, **attrs)


def crops(file, window, **attrs):
    case("DecodeAndCropJpeg", array(file, string), window, **attrs)


CMYK_JPEG = saved(picture("CMYK"), "JPEG")
for file in (JPEG, PROGRESSIVE, GREY_JPEG, CMYK_JPEG):
    for window in ([0, 0, 37, 45], [1, 1, 1, 1], [17, 19, 20, 11], [16, 16, 3, 29], [33, 0, 4, 44]):
        crops(file, window)
        crops(file, window, channels=3, fancy_upscaling=False)
    crops(file, [3, 9, 12, 10], ratio=2, dct_method="INTEGER_ACCURATE")
    decodes("ExtractJpegShape", file)
crops(JPEG, [5, 6, 7, 8], channels=1, feed="all")
crops(JPEG[:-300], [0, 5, 10, 10])
crops(JPEG[:-300], [0, 5, 70, 10], fails=True)
crops(JPEG[:-300], [66, 5, 4, 10], fails=True)
for window in ([0, 0, 71, 45], [0, 1, 70, 45], [-1, 0, 2, 2], [0, 0, 0, 2], [0, 0, 2]):
    crops(JPEG, window, fails=True)
crops(JPEG, [2**31 - 1, 0, 2, 2], nonsense=True)
SIZE_AT = JPEG.index(b"\xff\xc0") + 5
ABSURD = JPEG[:SIZE_AT] + struct.pack(">HH", 65000, 65000) + JPEG[SIZE_AT + 4 :]
decodes("DecodeJpeg", ABSURD, fails=True)
crops(ABSURD, [64000, 0, 2, 2], fails=True)
decodes("ExtractJpegShape", ABSURD, output_type=i64)

PNG = saved(picture("RGB"), "PNG")
for file in (PNG, b"", JPEG[:100], [JPEG]):
    crops(file, [0, 0, 2, 2], fails=True)
    decodes("ExtractJpegShape", file, fails=True)
PNGS = [saved(picture(mode, 5, 11), "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
PNGS += [
    saved(picture("P", 5, 11), "PNG", transparency=bytes(range(200))),
    saved(picture("RGB", 5, 11).quantize(4), "PNG"),
    saved(Image.new("RGB", (3, 2), (1, 2, 3)), "PNG", transparency=(1, 2, 3)),
    saved(Image.new("L", (3, 2), 9), "PNG", transparency=9),
    png(4, 2, 4, 0, noise(2, 2)),
    png(3, 2, 16, 0, noise(6, 6)),
    png(3, 2, 16, 2, noise(18, 18)),
    png(3, 2, 16, 6, noise(24, 24)),
    png(2, 2, 8, 2, noise(3, 3, 6), interlaced=1),
]
for file in PNGS:
    for channels in (0, 1, 3, 4):
        for t in (u8, u16):
            decodes("DecodePng", file, channels=channels, dtype=t)
for file in (
    PNG[:20],
    PNG[:-100],
    PNG[:-12],
    PNG[:99] + b"x" + PNG[100:],
    png(10**6, 10**6, 8, 6, []),
):
    decodes("DecodePng", file, fails=True)

GIF = saved(picture("P"), "GIF")
FRAMES = [picture("RGB").quantize(16) for _ in range(2)]
FRAMES.append(FRAMES[-1].copy())
FRAMES[-1].paste(3, (5, 6, 20, 11))  # Is stored as a part of the canvas.
ANIMATION = saved(FRAMES[0], "GIF", save_all=True, append_images=FRAMES[1:])
CLEAR = saved(FRAMES[0], "GIF", save_all=True, append_images=FRAMES[1:], transparency=2, disposal=2)
for file in (GIF, saved(picture("L"), "GIF", interlace=False), ANIMATION, CLEAR, ANIMATION[:-1]):
    decodes("DecodeGif", file)
decodes("DecodeGif", GIF[:20], fails=True)
decodes("DecodeGif", GIF[:-100], nonsense=True)
decodes("DecodePng", ANIMATION, fails=True)
decodes("DecodeImage", GIF, channels=1, fails=True)

BMP = saved(picture("RGB"), "BMP")
TOP_DOWN = BMP[:22] + struct.pack("<i", -37) + BMP[26:]
for file in (BMP, TOP_DOWN, saved(picture("L"), "BMP"), saved(picture("RGBA"), "BMP")):
    for channels in (0, 3, 4):
        decodes("DecodeBmp", file, channels=channels)
HUGE = BMP[:18] + struct.pack("<ii", 2**31 - 1, -(2**31)) + BMP[26:]
for file in (BMP[:30], BMP[:-9], HUGE, saved(picture("1"), "BMP"), JPEG, PNG, GIF):
    decodes("DecodeBmp", file, fails=True)
decodes("DecodeBmp", BMP, channels=1, fails=True)

for file in (JPEG, PNG, ANIMATION, BMP):
    for t in (u8, u16, f32):
        decodes("DecodeImage", file, dtype=t, exact=True)
    decodes("DecodeImage", file, channels=3, expand_animations=False)
for op in ("DecodeJpeg", "DecodePng", "DecodeGif"):
    for file in (JPEG, GREY_JPEG, PNG, PNGS[5], GIF):
        decodes(op, file)
    for file in (BMP, b"", b"not a picture", [PNG]):
        decodes(op, file, fails=True)

for channels in (1, 2, 3, 4):
    for t in (u8, u16):
        case("EncodePng", rand((6, 7, channels), t, 0, 256))
case("EncodePng", rand((2, 3, 4, 5, 3), u8), compression=9, feed="all")
case("EncodePng", np.asarray(picture("RGB")), compression=0)
case("EncodePng", rand((0, 2, 2, 3), u8))
case("EncodePng", rand((2, 2, 3), u8), compression=10, fails=True)
for shape in ((2, 2), (2, 2, 5), (2, 2, 0), (0, 2, 3)):
    case("EncodePng", rand(shape, u8), fails=True)

for attrs in (
    {},
    {"quality": 0, "format": "rgb"},
    {"progressive": True},
    {"optimize_size": True, "chroma_downsampling": False},
    {"density_unit": "cm", "x_density": 7, "y_density": 9, "xmp_metadata": "<x/>"},
):
    case("EncodeJpeg", np.asarray(picture("RGB", 90, 130)), **attrs)
case("EncodeJpeg", rand((9, 9, 1), u8))
case("EncodeJpeg", rand((9, 9, 3), u8), format="grayscale", fails=True)
case("EncodeJpeg", rand((9, 9, 3), u8), quality=101, fails=True)
for shape in ((2, 2), (2, 2, 4), (0, 2, 3)):
    case("EncodeJpeg", rand(shape, u8), fails=True)
    case("EncodeJpegVariableQuality", rand(shape, u8), 50, fails=True)
for quality in (0, 75, 100):
    case("EncodeJpegVariableQuality", np.asarray(picture("RGB")), quality)
case("EncodeJpegVariableQuality", rand((9, 9, 1), u8), 50, feed="all")
for quality in (-1, 101, [50]):
    case("EncodeJpegVariableQuality", rand((9, 9, 3), u8), quality, fails=True)
