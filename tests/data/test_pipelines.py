"""Pipelines that Python's tf.data builds give the same elements on Tenon, in the same order."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from pipelines import PIPELINES, World, write_files
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfcapi import Model, StatusError

LIBRARY = str(Path(os.environ.get("TENON_BUILD", "build")).resolve() / "lib/libtensorflow.so.2")
OUT_OF_RANGE = 11
v1 = tf.compat.v1


@tf.autograph.experimental.do_not_convert  # Converting the lambdas would only cost time.
def build(name, world):
    return PIPELINES[name](world)


def components(element):
    return tf.nest.flatten(element, expand_composites=True)


def spelled(arrays):
    return [(array.dtype, array.shape, array.tolist()) for array in arrays]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    write_files(folder)
    return folder


def elements_from_tensorflow(graph, starts, element):
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # It only costs time.
    with v1.Session(graph=graph, config=config) as session, suppress(tf.errors.OutOfRangeError):
        for start in starts:
            session.run(start)
        while True:
            parts = session.run(element)
            yield spelled(np.array(x, object if isinstance(x, bytes) else None) for x in parts)


def elements_from_tenon(path, starts, element):
    model = Model(LIBRARY, path, [])
    for start in starts:
        model.run({}, [], [start.name])
    try:
        while True:
            yield spelled(model.run({}, [part.name for part in element], []))
    except StatusError as error:
        if error.code != OUT_OF_RANGE:
            raise


@pytest.mark.parametrize("name", PIPELINES)
def test_in_a_graph(folder, name):
    with tf.Graph().as_default() as graph:
        iterator = v1.data.make_initializable_iterator(build(name, World(folder)))
        element = components(iterator.get_next())
        setup = tf.group(v1.global_variables_initializer(), v1.tables_initializer())
    starts = setup, iterator.initializer
    path = folder / f"{name}.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())

    expected = list(elements_from_tensorflow(graph, starts, element))
    assert bool(expected) == (name != "empty")
    assert list(elements_from_tenon(path, starts, element)) == expected


def collector(name, world):
    """A signature that loops over a pipeline, and gives every component, serialized."""

    @tf.function(input_signature=[], autograph=False)
    def collect():
        def step(_, texts):
            element = iterator.get_next_as_optional()

            def extended():
                parts = [tf.io.serialize_tensor(x) for x in components(element.get_value())]
                return tf.concat([texts, parts], 0)

            return element.has_value(), tf.cond(element.has_value(), extended, lambda: texts)

        iterator = iter(build(name, world))
        start = True, tf.constant([], tf.string)
        shapes = tf.TensorShape([]), tf.TensorShape([None])
        return {"texts": tf.while_loop(lambda more, _: more, step, start, shapes)[1]}

    return collect


@pytest.fixture(scope="module")
def saved(folder):
    """The signatures as TensorFlow's functions, their outputs' names, and Tenon's model."""
    world = World(folder)
    functions = {name: collector(name, world) for name in PIPELINES}
    tf.saved_model.save(world, str(folder / "model"), functions)
    meta_graph = SavedModel.FromString((folder / "model/saved_model.pb").read_bytes()).meta_graphs[
        0
    ]
    outputs = {name: meta_graph.signature_def[name].outputs["texts"].name for name in PIPELINES}
    return functions, outputs, Model(LIBRARY, folder / "model", ["serve"])


@pytest.mark.parametrize("name", PIPELINES)
def test_in_a_saved_model(saved, name):
    functions, outputs, tenon = saved
    expected = functions[name]()["texts"].numpy().tolist()
    assert bool(expected) == (name != "empty")
    assert tenon.run({}, [outputs[name]], [])[0].tolist() == expected


def test_a_function_that_flat_maps_itself_is_stopped(tmp_path):
    def again(x):
        return tf.data.Dataset.from_tensors(x).flat_map(tf.data.Dataset.from_tensors)

    with tf.Graph().as_default() as graph:
        first = tf.data.Dataset.range(1).flat_map(again).get_single_element().name
    graph_def = graph.as_graph_def()
    for function in graph_def.library.function:
        for node in function.node_def:
            if node.op == "FlatMapDataset":
                node.attr["f"].func.name = function.signature.name
    (tmp_path / "graph.pb").write_bytes(graph_def.SerializeToString())
    with pytest.raises(StatusError, match="status 8"):
        Model(LIBRARY, tmp_path / "graph.pb", []).run({}, [first], [])
