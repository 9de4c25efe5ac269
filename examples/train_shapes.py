#!/usr/bin/env python3
"""Train the small classifier in examples/shapes, on pictures that this script draws.

python examples/train_shapes.py examples/shapes
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image, ImageDraw

# The distances of each outline's corners from its centre, at equal angles.
OUTLINES = {"circle": [0.85] * 48, "square": [1.0] * 4, "star": [1, 0.45] * 5, "triangle": [1] * 3}
DRAWN_SIDE, SIDE = 128, 32
CHANNELS = (3, 8, 16, 24)
PICTURES, HELD_OUT, BATCH, STEPS = 6000, 1000, 32, 3000

rng = np.random.default_rng(1)


def draw(shape: str) -> Image.Image:
    """A dark shape on a light ground, in any colour, size, place and rotation."""
    radii = np.array(OUTLINES[shape]) * rng.uniform(0.28, 0.45) * DRAWN_SIDE
    angles = np.linspace(0, 2 * np.pi, radii.size, endpoint=False) + rng.uniform(0, 2 * np.pi)
    x, y = rng.uniform(radii.max(), DRAWN_SIDE - radii.max(), 2)
    picture = Image.new("RGB", (DRAWN_SIDE, DRAWN_SIDE), tuple(rng.integers(190, 256, 3).tolist()))
    corners = zip(x + radii * np.cos(angles), y + radii * np.sin(angles), strict=True)
    ImageDraw.Draw(picture).polygon(list(corners), tuple(rng.integers(0, 170, 3).tolist()))
    return picture


def examples(count: int) -> tuple[tf.Tensor, NDArray[np.int64]]:
    labels = rng.integers(len(OUTLINES), size=count)
    pictures = np.stack([np.asarray(draw(list(OUTLINES)[label])) for label in labels])
    return tf.image.resize(pictures, (SIDE, SIDE)), labels


def new_layer(*shape: int) -> list[tf.Variable]:
    spread = np.sqrt(2 / np.prod(shape[:-1]))
    values = rng.normal(0, spread, shape), np.zeros(shape[-1])
    return [tf.Variable(each.astype(np.float32)) for each in values]


def logits(layers: list[list[tf.Variable]], pixels: tf.Tensor) -> tf.Tensor:
    h = pixels / 127.5 - 1
    for kernel, bias in layers[:-1]:
        h = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(h, kernel, 1, "SAME"), bias))
        h = tf.nn.max_pool2d(h, 2, 2, "VALID")
    kernel, bias = layers[-1]
    return tf.nn.bias_add(tf.matmul(tf.reduce_mean(h, axis=(1, 2)), kernel), bias)


def train(layers: list[list[tf.Variable]]) -> None:
    pixels, labels = examples(PICTURES)
    variables = tf.nest.flatten(layers)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, STEPS))

    def step(chosen: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            scores = logits(layers, tf.gather(pixels, chosen))
            loss = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.gather(labels, chosen), scores)
        optimizer.apply(tape.gradient(loss, variables), variables)

    traced_step = tf.function(step, autograph=False)
    for _ in range(STEPS):
        traced_step(rng.integers(PICTURES, size=BATCH))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    layers = [new_layer(3, 3, *CHANNELS[i : i + 2]) for i in range(len(CHANNELS) - 1)]
    layers.append(new_layer(CHANNELS[-1], len(OUTLINES)))
    train(layers)
    pixels, labels = examples(HELD_OUT)
    print(
        f"accuracy on new pictures: {np.mean(np.argmax(logits(layers, pixels), 1) == labels):.1%}"
    )

    module = tf.Module()
    module.layers = layers
    serve = tf.function(
        lambda pixels: {"probabilities": tf.nn.softmax(logits(layers, pixels))},
        input_signature=[tf.TensorSpec([None, SIDE, SIDE, 3], tf.float32, "pixels")],
        autograph=False,
    )
    tf.saved_model.save(module, str(folder / "model"), signatures=serve)
    (folder / "labels.txt").write_text("".join(f"{shape}\n" for shape in OUTLINES))
    draw("star").save(folder / "picture.png")


if __name__ == "__main__":
    main()
