"""The published record files in ../shared/data read, parse and decode as in TensorFlow."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness.protos import parse

from tfcapi import Model

DATA = Path(__file__).resolve().parents[3] / "shared/data"
DTYPES = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}
PICTURE_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason=f"needs {DATA}")


@pytest.fixture
def agreed(library, tmp_path):
    """Builds a graph, and gives its results once both engines have given the same."""

    def run(build):
        with tf.Graph().as_default() as graph:
            fetches = [each.name for each in tf.nest.flatten(build(), expand_composites=True)]
        (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        expected = tf.compat.v1.Session(graph=graph).run(fetches)
        actual = Model(library, tmp_path / "graph.pb", []).run({}, fetches, [])
        assert len(actual) == len(expected) > 0
        for name, got, wanted in zip(fetches, actual, expected, strict=True):
            np.testing.assert_array_equal(got, wanted, name, strict=got.ndim > 0)
        return actual

    return run


def all_records(path):
    dataset = tf.data.TFRecordDataset(str(path), "GZIP" if path.suffix == ".gz" else "")
    return tf.compat.v1.data.make_one_shot_iterator(dataset.batch(100_000)).get_next()


def specifications(named_features):
    """Each feature as a sparse tensor, as a ragged one, and padded."""
    dtypes = {name: DTYPES[kind] for name, f in named_features if (kind := f.WhichOneof("kind"))}
    assert dtypes
    return [
        {name: tf.io.VarLenFeature(dtype) for name, dtype in dtypes.items()},
        {name: tf.io.RaggedFeature(dtype) for name, dtype in dtypes.items()},
        {name: tf.io.FixedLenSequenceFeature([], dtype, True) for name, dtype in dtypes.items()},
    ]


def check_examples(agreed, records):
    named = [i for r in records for i in tf.train.Example.FromString(r).features.feature.items()]
    agreed(lambda: [tf.io.parse_example(records, each) for each in specifications(named)])
    strings = [value for _, feature in named for value in feature.bytes_list.value]
    if pictures := [value for value in strings if value.startswith(PICTURE_STARTS)]:
        agreed(lambda: [tf.io.decode_image(picture) for picture in pictures])


def check_sequences(agreed, records):
    messages = [tf.train.SequenceExample.FromString(record) for record in records]
    context = specifications(i for m in messages for i in m.context.feature.items())
    lists = [i for m in messages for i in m.feature_lists.feature_list.items()]
    steps = specifications((name, step) for name, each in lists for step in each.feature)
    agreed(lambda: [tf.io.parse_sequence_example(records, context[i], steps[i]) for i in (0, 1)])


@pytest.mark.parametrize("path", sorted(DATA.glob("*.tfrecord*")), ids=lambda path: path.name)
def test_file(agreed, path):
    records = list(agreed(lambda: all_records(path))[0])
    if "sequence" in path.name:
        check_sequences(agreed, records)
    elif "elwc" in path.name:  # Fields 1 and 2 of an ExampleListWithContext hold Examples.
        check_examples(agreed, [e for r in map(parse, records) for e in r[1] + r[2]])
    else:
        check_examples(agreed, records)
