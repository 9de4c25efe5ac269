"""TensorFlow reads back equal the protocol buffers that Tenon writes."""

import ctypes as c

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework import graph_pb2, op_def_pb2
from tensorflow.python.framework import op_def_registry

from generate_signatures import without_prose
from tfcapi import Buffer, Model


def build_constants():
    for dtype in (tf.half, tf.bfloat16, tf.float64, tf.complex64, tf.int8, tf.uint64):
        tf.constant(3, dtype)
        tf.constant([[1, 2], [3, 4]], dtype)
        tf.constant(1, dtype, shape=[1000])
    tf.constant([b"", b"\x00\xff"])
    tf.constant([True, False])
    tf.constant([], shape=[0, 3])


def build_network():
    pixels = tf.compat.v1.placeholder(tf.float32, [None, 8, 8, 3])
    weights = tf.compat.v1.get_variable("weights", [3, 3, 3, 4])
    with tf.device("/cpu:0"):
        loss = tf.reduce_mean(tf.nn.leaky_relu(tf.nn.conv2d(pixels, weights, 2, "SAME"))[:, 1:])
    tf.compat.v1.train.AdamOptimizer().minimize(loss)
    tf.compat.v1.train.Saver()


def build_functions():
    @tf.function
    def step(count, x):
        return count + 1, tf.cond(x > 0, lambda: x * x, lambda: -x)

    x = tf.compat.v1.placeholder(tf.float32, [])
    tf.gradients(tf.while_loop(lambda count, _: count < 3, step, [0, x])[1], x)


def contents(graph_def):
    """Neither nodes nor functions have an order, and importing consumes recorded shapes."""
    for node in graph_def.node:
        node.attr.pop("_output_shapes", None)
    nodes = {node.name: node for node in graph_def.node}
    functions = {function.signature.name: function for function in graph_def.library.function}
    return nodes, functions, graph_def.versions


@pytest.mark.parametrize("build", [build_constants, build_network, build_functions])
def test_graph_def(build, library, tmp_path):
    with tf.Graph().as_default() as graph:
        build()
    original = graph.as_graph_def()
    (tmp_path / "graph.pb").write_bytes(original.SerializeToString())

    model = Model(library, tmp_path / "graph.pb", [])
    exported = Buffer()
    model.tf.TF_GraphToGraphDef(
        c.c_void_p(model.graph), c.byref(exported), c.c_void_p(model.status)
    )
    assert contents(graph_pb2.GraphDef.FromString(exported.read())) == contents(original)


def mapped_batches():
    @tf.function
    def nested(x):
        return tf.cond(x > 3, lambda: x * x, lambda: -x)

    scale = tf.constant([2, 3], tf.int64)
    numbers = tf.data.Dataset.range(9).map(lambda x: nested(x) * scale, num_parallel_calls=2)
    return tf.data.Dataset.zip(numbers, numbers.skip(1)).batch(3).prefetch(1)


def shuffled_words():
    words = tf.data.Dataset.from_tensor_slices([b"a", b"", b"\x00\xff", b"def"])
    twice = words.interleave(lambda w: tf.data.Dataset.from_tensors(w).repeat(2), 2, 1, 2)
    return twice.cache().shuffle(5, seed=3)


def captured_state():
    offset = tf.Variable(10, dtype=tf.int64)
    entries = tf.lookup.KeyValueTensorInitializer([1, 2], [7, 8], tf.int64, tf.int64)
    table = tf.lookup.StaticHashTable(entries, -1)
    return tf.data.Dataset.range(4).map(lambda x: table.lookup(x) + offset)


@pytest.mark.parametrize("build", [mapped_batches, shuffled_words, captured_state])
def test_graph_of_a_dataset(build, library, tmp_path):
    with tf.Graph().as_default() as graph:
        dataset = build()
        variant = tf.data.experimental.to_variant(dataset)
        exported = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=1)
        start = tf.group(
            tf.compat.v1.global_variables_initializer(), tf.compat.v1.tables_initializer()
        )
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    model = Model(library, tmp_path / "graph.pb", [])
    model.run({}, [], [start.name])
    (ours,) = model.run({}, [exported.name], [])
    with tf.compat.v1.Session(graph=graph) as session:
        session.run(start)
        theirs = session.run(exported)

    def elements(graph_def):
        variant = tf.raw_ops.DatasetFromGraph(graph_def=graph_def)
        rebuilt = tf.data.experimental.from_variant(variant, dataset.element_spec)
        return list(rebuilt.as_numpy_iterator())

    assert len(elements(theirs)) > 2
    np.testing.assert_equal(elements(ours.item()), elements(theirs))


def test_op_list(library):
    get_op_list = c.CDLL(library).TF_GetAllOpList
    get_op_list.restype = c.POINTER(Buffer)
    ops = op_def_pb2.OpList.FromString(get_op_list().contents.read()).op
    assert len(ops) > 1400
    for op in ops:
        expected = op_def_pb2.OpDef()
        expected.CopyFrom(op_def_registry.get(op.name))
        assert op == op_def_pb2.OpDef.FromString(without_prose(expected))
