#!/usr/bin/env python3
"""Export Keras models with this interpreter's TensorFlow, as recorded cases for replay.py.

    export_keras.py OUT_DIR layers          a model of each built-in layer
    export_keras.py OUT_DIR applications    the smallest architecture of each family

TF_USE_LEGACY_KERAS=1 chooses tf-keras. A model that is in OUT_DIR already is kept. One that
TensorFlow itself cannot export or run gets a refused.txt with the reason, and no case.json.
"""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow import keras

from keras_layers import RECIPES, Recipe, noise, without_recipe
from replay import save
from tfcapi import Array

Built = tuple[Any, list[Array]]

APPLICATIONS = [
    "MobileNet", "MobileNetV2", "MobileNetV3Small", "VGG16", "ConvNeXtTiny", "Xception",
    "ResNet50", "ResNet50V2", "RegNetX002", "RegNetY002", "EfficientNetB0", "EfficientNetV2B0",
    "InceptionV3", "ResNetRS50", "DenseNet121", "InceptionResNetV2", "NASNetMobile",
]  # fmt: skip


def perturb(model: Any) -> None:
    """Leave no bias at zero and no scale at one."""
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign(weight.numpy() + 0.05 * noise(*weight.shape))


def calibrate(model: Any, batch: Array) -> None:
    """Give each batch normalization the batch's statistics, so that the input reaches the end."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
        if norm.center:  # Centred on zero, deep stacks amplify rounding errors.
            norm.beta.assign(norm.beta + 0.5)
    if norms:
        model(batch, training=True)


def application(name: str) -> Built:
    # The last maps are then 3 by 3. Calibrated on single pixels, a model amplifies rounding errors.
    side = 160 if name.startswith("Inception") else 96
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(side, side, 3), classes=10, classifier_activation=None
    )
    tiles = noise(8, side // 32, side // 32, 3).repeat(32, 1).repeat(32, 2)
    batch = 128 + 40 * (tiles + noise(8, side, side, 3))
    perturb(model)
    calibrate(model, batch)
    return model, [batch[:2]]


def layer_model(recipe: Recipe) -> Built:
    dtypes = ["string" if feed.dtype == object else feed.dtype.name for feed in recipe.feeds]
    inputs = [
        keras.Input(feed.shape[1:], dtype=dtype, name=f"x{i}")
        for i, (feed, dtype) in enumerate(zip(recipe.feeds, dtypes, strict=True))
    ]
    model = keras.Model(inputs if len(inputs) > 1 else inputs[0], recipe.apply(inputs))
    perturb(model)
    return model, recipe.feeds


def store(folder: Path, stem: str, arrays: dict[str, Array]) -> dict[str, str]:
    files = {}
    for i, (name, array) in enumerate(arrays.items()):
        files[name] = f"{stem}_{i}" + (".json" if array.dtype == object else ".npy")
        save(folder / files[name], array)
    return files


def record(folder: Path, inputs: list[Array]) -> None:
    """Run the exported model in a session, as the C API would, and write the case."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tf.compat.v1.saved_model.load(session, ["serve"], str(folder / "model"))
        signature = loaded.signature_def["serving_default"]
        names = [signature.inputs[key].name for key in sorted(signature.inputs)]
        feeds = dict(zip(names, inputs, strict=True))
        results = session.run({info.name: info.name for info in signature.outputs.values()}, feeds)
    step = {"feeds": store(folder, "in", feeds), "fetches": store(folder, "out", results)}
    case = {"model": "model", "source": f"TensorFlow {tf.__version__}", "steps": [step]}
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")


def export(folder: Path, build: Callable[[], Built]) -> None:
    if (folder / "case.json").exists() or (folder / "refused.txt").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    keras.backend.clear_session()
    keras.utils.set_random_seed(1)
    try:
        model, inputs = build()
        model.export(str(folder / "model"))
        record(folder, inputs)
    except Exception as error:  # Keras and TensorFlow raise errors of many classes.
        (folder / "refused.txt").write_text(f"{type(error).__name__}: {error}\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("group", choices=["layers", "applications"])
    arguments = parser.parse_args()
    if arguments.group == "applications":
        for name in APPLICATIONS:
            if hasattr(keras.applications, name):
                export(arguments.out / name, partial(application, name))
        return
    for name, recipe in RECIPES.items():
        if hasattr(keras.layers, recipe.layer):
            export(arguments.out / name, partial(layer_model, recipe))
    if missing := without_recipe():
        sys.exit(f"Add these layers to keras_layers.py: {', '.join(missing)}")


if __name__ == "__main__":
    main()
