"""Small ImageNet and MNIST files, sound and damaged, for the tests of the ready-made pipelines."""

import gzip
import io
import struct

import numpy as np
import tensorflow as tf
from PIL import Image

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
DIGIT_COUNT = 10


def encoded(pixels, kind="JPEG"):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, kind, quality=100, subsampling=0)
    return file.getvalue()


def example(picture, label):
    message = tf.train.Example()
    message.features.feature["image/encoded"].bytes_list.value.append(picture)
    message.features.feature["image/class/label"].int64_list.value.append(label)
    return message.SerializeToString()


def write_records(path, records):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            writer.write(record)
    return path.read_bytes()


def plain_picture(label):
    """Every sample is 30 times the label; the format and the channels vary."""
    shape = (40, 50) if label % 3 == 0 else (50 + label, 60, 3)
    kind = {2: "PNG", 5: "BMP"}.get(label, "JPEG")
    return example(encoded(np.full(shape, 30 * label), kind), label)


def write_imagenet(folder):
    folder.mkdir(exist_ok=True)
    sound = write_records(folder / "train-0", map(plain_picture, (1, 2, 3)))
    write_records(folder / "train-1", map(plain_picture, (4, 5, 6)))

    # The second record of each file below starts at offset 2000.
    first = plain_picture(1)
    padding = 2000 - 16 - len(first) - 3
    first += b"\x7a" + bytes([padding & 0x7F | 0x80, padding >> 7]) + bytes(padding)
    two = write_records(folder / "corrupt", [first, plain_picture(4)])
    (folder / "corrupt").write_bytes(two[:-9] + bytes([two[-9] ^ 1]) + two[-8:])
    (folder / "truncated").write_bytes(two[:-9])
    (folder / "truncated_header").write_bytes(two[:2005])
    (folder / "gzipped").write_bytes(gzip.compress(sound))
    (folder / "empty").write_bytes(b"")
    jpeg = encoded(np.zeros((8, 8, 3)))
    size_at = jpeg.index(b"\xff\xc0") + 5
    absurd = jpeg[:size_at] + struct.pack(">HH", 65000, 65000) + jpeg[size_at + 4 :]
    write_records(folder / "absurd_picture", [first, example(absurd, 1)])
    write_records(folder / "broken_picture", [first, example(jpeg[:100], 1)])
    write_records(folder / "not_a_picture", [first, example(b"", 1)])
    write_records(folder / "not_an_example", [first, b"text"])


def write_mnist(folder):
    """Pixel i of the digit with label n is (i + 20 * n) % 256."""
    labels = np.arange(DIGIT_COUNT)
    pixels = (np.arange(784) + 20 * labels[:, None]).astype(np.uint8)
    images = struct.pack(">4I", 0x803, DIGIT_COUNT, 28, 28) + pixels.tobytes()
    labels = struct.pack(">2I", 0x801, DIGIT_COUNT) + bytes(labels.tolist())
    variants = {
        "plain": {IMAGES: images, LABELS: labels},
        "gzipped": {IMAGES + ".gz": gzip.compress(images), LABELS: gzip.compress(labels)},
        "truncated": {IMAGES: images[:-784], LABELS: labels},
        "truncated_gzip": {IMAGES + ".gz": gzip.compress(images, 0)[:-900], LABELS: labels},
        "empty": {IMAGES: b"", LABELS: b""},
        "swapped": {IMAGES: labels, LABELS: images},
        "fewer_labels": {IMAGES: images, LABELS: struct.pack(">2I", 0x801, 1) + b"\0"},
        "no_labels": {IMAGES: images},
    }
    for variant, files in variants.items():
        (folder / variant).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / variant / name).write_bytes(content)
