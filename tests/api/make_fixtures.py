"""Has TensorFlow write the graphs, checkpoints and SavedModels that the C API tests read.

Usage: make_fixtures.py FOLDER
"""

import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import tensorflow as tf
from pipeline_files import write_imagenet, write_mnist
from google.protobuf import text_format

v1 = tf.compat.v1


def node(name: str, op: str, *inputs: str, device: str = "", **attrs: str) -> str:
    """A NodeDef in text format. Each attr is the text of an AttrValue."""
    fields = [f"name: '{name}' op: '{op}' device: '{device}'"]
    fields += [f"input: '{source}'" for source in inputs]
    fields += [f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in attrs.items()]
    return f"node {{ {' '.join(fields)} }}"


FLOAT = "type: DT_FLOAT"
X = node("x", "Placeholder", dtype=FLOAT)
MODERN = "versions { producer: 1000 }"


def const(name: str, dims: list[int], values: str) -> str:
    shape = " ".join(f"dim {{ size: {dim} }}" for dim in dims)
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {shape} }} {values} }}"
    return node(name, "Const", dtype=FLOAT, value=tensor)


GRAPHS = {
    # No versions, consumers first, default attrs left out, short constants and old device names.
    "ancient": [
        node("y", "Add", "product:0", "zeros", "^first", device="/cpu:0", T=FLOAT),
        node("product", "MatMul", "x", "weights", T=FLOAT),
        const("weights", [2, 2], "float_val: [1, 2]"),
        const("zeros", [2], ""),
        node("first", "NoOp"),
        node("x", "Placeholder", dtype=FLOAT, shape="shape {}"),
    ],
    "annotated": [
        node(
            "x",
            "Placeholder",
            dtype=FLOAT,
            _output_shapes="list { shape { dim { size: -1 } dim { size: 7 } } }",
        ),
        node("y", "Neg", "x", T=FLOAT),
        MODERN,
    ],
    "retired_op": [X, node("y", "BatchCholesky", "x", T=FLOAT), MODERN],
    "from_the_future": [X, "versions { producer: 99999 min_consumer: 99999 }"],
    "unknown_op": [X, node("y", "Frobnicate", "x")],
    "unknown_input": [X, node("y", "Neg", "absent", T=FLOAT)],
    "unknown_control_input": [X, node("y", "Neg", "x", "^absent", T=FLOAT)],
    "unknown_output": [X, node("y", "Neg", "x:1", T=FLOAT)],
    "unknown_colocation": [X, node("y", "Neg", "x", T=FLOAT, _class="list { s: 'loc:@absent' }")],
    "unknown_attr": [X, node("y", "Neg", "x", T=FLOAT, novelty="i: 1"), MODERN],
    "duplicate_name": [X, X],
    "invalid_name": [X, node("a b", "NoOp")],
    "cycle": [X, node("a", "Neg", "b", T=FLOAT), node("b", "Neg", "a", T=FLOAT)],
    "missing_attr": [X, node("y", "Neg", "x")],
    "missing_input": [X, node("y", "Add", "x", T=FLOAT)],
    "control_input_first": [X, node("y", "Neg", "^x", "x", T=FLOAT)],
    "wrong_dtype": [X, node("y", "Neg", "x", T="type: DT_INT32")],
    "wrong_shapes": [const("a", [2], ""), const("b", [3], ""), node("y", "Add", "a", "b", T=FLOAT)],
}


def write_graphs(folder: Path) -> None:
    for name, parts in GRAPHS.items():
        graph_def = text_format.Parse("\n".join(parts), v1.GraphDef())
        (folder / f"{name}.pb").write_bytes(graph_def.SerializeToString())


def write_checkpoints(folder: Path) -> None:
    with tf.Graph().as_default(), v1.Session() as session:
        v1.Variable([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], name="layer/weights")
        v1.Variable(42, dtype=tf.int64, name="step")
        v1.Variable(["short", "a string too long to be stored inline"], name="words")
        v1.get_variable(
            "sliced",
            initializer=tf.range(5.0),
            partitioner=v1.fixed_size_partitioner(2),
        )
        session.run(v1.global_variables_initializer())
        for version in (1, 2):
            saver = v1.train.Saver(write_version=version)
            saver.save(session, str(folder / f"v{version}.ckpt"), write_meta_graph=False)


def build_affine_model(vocabulary: Path) -> Any:
    """y = x * scale + 1 with a signature that changes the scale, and one that reads an asset."""
    model = tf.Module()
    model.scale = tf.Variable([2.0, 3.0])
    model.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1), -1
    )
    model.apply = tf.function(
        lambda x: {"y": x * model.scale + 1.0},
        input_signature=[tf.TensorSpec([None, 2], name="x")],
    )
    model.rescale = tf.function(
        lambda scale: {"scale": model.scale.assign(scale)},
        input_signature=[tf.TensorSpec([2], name="scale")],
    )
    model.look_up = tf.function(
        lambda word: {"id": model.table.lookup(word)},
        input_signature=[tf.TensorSpec([], tf.string, name="word")],
    )
    return model


def write_function_model(folder: Path, vocabulary: Path) -> None:
    model = build_affine_model(vocabulary)
    # One signature to a model keeps the names of its tensors predictable.
    tf.saved_model.save(model, str(folder / "vocabulary"), {"serving_default": model.look_up})
    del model.table, model.look_up
    signatures = {"serving_default": model.apply, "rescale": model.rescale}
    tf.saved_model.save(model, str(folder / "affine"), signatures)


def write_graph_model(path: Path, as_text: bool) -> None:
    """y = x * weight, where an init op adds 1 to the saved weight. Tagged {serve} and {a, b}."""
    builder = v1.saved_model.Builder(str(path))
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.Variable(4.0, name="weight", use_resource=False)
        tf.multiply(v1.placeholder(tf.float32, name="x"), weight, name="y")
        session.run(weight.initializer)
        builder.add_meta_graph_and_variables(
            session, ["serve"], main_op=v1.assign_add(weight, 1.0).op
        )
        v1.get_collection_ref("saved_model_main_op").clear()
        builder.add_meta_graph(["a", "b"])
    builder.save(as_text=as_text)


def write_stateless_model(path: Path) -> None:
    builder = v1.saved_model.Builder(str(path))
    with tf.Graph().as_default(), v1.Session() as session:
        tf.negative(v1.placeholder(tf.float32, name="x"), name="y")
        builder.add_meta_graph_and_variables(session, ["serve"])
    builder.save()


def write_damaged_models(folder: Path) -> None:
    """Copies of a good model, each with one file removed, cut short or altered."""
    files = {
        "graph": "saved_model.pb",
        "index": "variables/variables.index",
        "data": "variables/variables.data-00000-of-00001",
    }
    for part, name in files.items():
        good = (folder / "affine" / name).read_bytes()
        damaged = {
            "missing": None,
            "truncated": good[: len(good) // 2 if part != "data" else 3],
            "corrupt": bytes(byte ^ 0xFF for byte in good[:6]) + good[6:],
        }
        for damage, content in damaged.items():
            path = shutil.copytree(folder / "affine", folder / f"{damage}_{part}") / name
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content)


def write_networks(folder: Path) -> None:
    """Small models with the layers that have fused kernels, and with a loop."""
    layers = tf.keras.layers
    picture = tf.keras.Input((16, 16, 3))
    h = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(32, 3)(picture)))
    h = layers.DepthwiseConv2D(3, padding="same", activation="swish")(layers.MaxPool2D()(h))
    h = layers.Reshape((49, 32))(h)
    h = layers.LayerNormalization()(h + layers.MultiHeadAttention(2, 8)(h, h))
    h = layers.Dense(4, "softmax")(layers.GlobalAveragePooling1D()(h))
    tf.keras.Model(picture, h).export(str(folder / "convolutional"), verbose=False)
    steps = tf.keras.Input((30, 64))
    tf.keras.Model(steps, layers.LSTM(128)(steps)).export(str(folder / "recurrent"), verbose=False)


def write_keras_files(folder: Path) -> None:
    """Files with the names and leading bytes of Keras's two formats."""
    with zipfile.ZipFile(folder / "model.keras", "w") as archive:
        archive.writestr("config.json", "{}")
    (folder / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(88))


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for model in folder.glob("*/variables"):
        shutil.rmtree(model.parent)
    vocabulary = folder / "words.txt"
    vocabulary.write_text("apple\nbanana\ncherry\n")
    write_graphs(folder)
    write_checkpoints(folder)
    write_function_model(folder, vocabulary)
    vocabulary.unlink()  # The model must find its own copy.
    write_graph_model(folder / "classic", as_text=False)
    write_graph_model(folder / "classic_text", as_text=True)
    write_stateless_model(folder / "stateless")
    write_damaged_models(folder)
    write_networks(folder)
    write_keras_files(folder)
    write_imagenet(folder / "imagenet")
    write_mnist(folder / "mnist")


if __name__ == "__main__":
    main()
