"""The graphs of the ready-made pipelines, exported, do the same on TensorFlow and on Tenon."""

import numpy as np
import pytest
import tensorflow as tf
from pipeline_files import encoded, example, write_imagenet, write_mnist, write_records

from tfcapi import Model, StatusError, export_pipeline

MEANS, DEVIATIONS = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
BOTH = ["IteratorGetNext:0", "IteratorGetNext:1"]


@pytest.fixture(params=["tensorflow", "tenon"])
def start(request, library, tmp_path):
    """Exports a pipeline, and gives a function that fetches from it on one of the engines."""

    def load(*arguments):
        graph_def = export_pipeline(library, *arguments)
        if request.param == "tenon":
            (tmp_path / "graph.pb").write_bytes(graph_def)
            model = Model(library, tmp_path / "graph.pb", [])
            return lambda fetches: model.run({}, fetches, [])
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def), name="")
        return tf.compat.v1.Session(graph=graph).run

    return load


def levels(pictures):
    return (pictures * DEVIATIONS + MEANS) * 255


def test_fake(start):
    fetch = start()
    assert [fetch(BOTH[:1])[0] for _ in range(3)] == [42, 43, 44]
    with pytest.raises((tf.errors.OutOfRangeError, StatusError), match="End of sequence|status 11"):
        fetch(BOTH[:1])


def test_imagenet(start, tmp_path):
    write_imagenet(tmp_path)
    pictures, labels = start(tmp_path / "train-*", 12, False)(BOTH)
    assert (pictures.shape, pictures.dtype) == ((12, 224, 224, 3), np.float32)
    assert labels.dtype == np.int32
    assert sorted(labels[:6]) == sorted(labels[6:]) == list(range(6))
    assert np.abs(levels(pictures) - 30 * (labels + 1)[:, None, None, None]).max() < 0.01


def test_empty_file_is_named(start, tmp_path):
    (tmp_path / "hollow").write_bytes(b"")
    with pytest.raises((tf.errors.InvalidArgumentError, StatusError), match="hollow"):
        start(tmp_path / "hollow", 2, False)(BOTH)


def crops_of_a_ramp(start, path, kind, height, width, count):
    """Red is the column and green the row, so a picture shows which window it came from."""
    rows, columns = np.mgrid[:height, :width]
    file = encoded(np.dstack([columns, rows, 0 * rows]), kind)
    write_records(path, [example(file, 1)])
    return file, levels(start(path, count, False)(BOTH)[0])


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_crops_and_flips(start, tmp_path, kind):
    _, pictures = crops_of_a_ramp(start, tmp_path / "ramp", kind, 200, 250, 200)
    left, right = (pictures[:, :, edge, 0].mean(axis=1) for edge in (0, -1))
    top, bottom = (pictures[:, edge, :, 1].mean(axis=1) for edge in (0, -1))
    width, height = abs(right - left) + 1, bottom - top + 1
    area, aspect = width * height / (200 * 250), width / height
    # The bounds allow for the JPEG's error of a level or two.
    assert 0.07 < area.min() < 0.25 and 0.7 < area.max() < 1.03
    assert 0.7 < aspect.min() < 0.85 and 1.2 < aspect.max() < 1.42
    assert np.minimum(left, right).std() > 10 and top.std() > 10
    assert 55 < (left > right).sum() < 145  # Over six standard deviations.


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_centre_square_stands_in_for_the_whole_picture(start, tmp_path, kind):
    """No crop of this picture has both the area and the aspect."""
    file, pictures = crops_of_a_ramp(start, tmp_path / "ramp", kind, 10, 250, 4)
    square = tf.io.decode_image(file)[None, :, 120:130]
    expected = tf.raw_ops.ResizeBicubic(images=square, size=[224, 224]).numpy()[0]
    for picture in pictures:
        assert min(np.abs(each - expected).max() for each in (picture, picture[:, ::-1])) < 1e-3


@pytest.mark.parametrize("variant", ["plain", "gzipped"])
def test_mnist(start, tmp_path, variant):
    write_mnist(tmp_path)
    digits, labels = start(tmp_path / variant, 20, True)(BOTH)
    assert sorted(labels[:10]) == sorted(labels[10:]) == list(range(10))
    expected = (np.arange(784) + 20 * labels[:, None]) % 256 / 255
    assert (digits.dtype, labels.dtype) == (np.float32, np.int32)
    np.testing.assert_allclose(digits, expected, rtol=1e-6)
