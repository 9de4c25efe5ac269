#!/usr/bin/env python3
"""Export microsoft/resnet-50 (Apache-2.0) as a SavedModel that takes pictures of any size.

pip install tensorflow-cpu huggingface_hub safetensors
python examples/export_resnet50.py resnet50
tenon run resnet50 pixels=photo.jpg --top 5 --labels resnet50/labels.txt
"""

import argparse
import json
from pathlib import Path
from typing import Any

import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "microsoft/resnet-50"
SIDE, CROP_FRACTION = 224, 0.875
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Weights = dict[str, Any]


def load_weights() -> Weights:
    """The published weights as variables, in TensorFlow's layouts."""
    weights = {}
    for name, values in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        if values.ndim:  # The scalars only count training steps.
            axes = (2, 3, 1, 0) if values.ndim == 4 else None
            weights[name] = tf.Variable(values.transpose(axes), trainable=False)
    return weights


def preprocess(pixels: tf.Tensor) -> tf.Tensor:
    """The central square, scaled and normalized. The original scales bicubically."""
    size = tf.shape(pixels)[1:3]
    side = tf.cast(tf.cast(tf.reduce_min(size), tf.float32) * CROP_FRACTION, tf.int32)
    top, left = tf.unstack((size - side) // 2)
    square = tf.image.resize(pixels[:, top : top + side, left : left + side], (SIDE, SIDE))
    return (square / 255 - MEAN) / DEVIATION


def pad(x: tf.Tensor, margin: int) -> tf.Tensor:
    """Pads both sides alike, which "SAME" does not at a stride of 2."""
    return tf.pad(x, [[0, 0], [margin, margin], [margin, margin], [0, 0]]) if margin else x


def convolve(weights: Weights, layer: str, x: tf.Tensor, stride: int = 1) -> tf.Tensor:
    kernel = weights[f"{layer}.convolution.weight"]
    if stride == 1:
        x = tf.nn.conv2d(x, kernel, 1, "SAME")
    else:
        x = tf.nn.conv2d(pad(x, kernel.shape[0] // 2), kernel, stride, "VALID")
    parts = ("weight", "bias", "running_mean", "running_var")
    statistics = (weights[f"{layer}.normalization.{part}"] for part in parts)
    return tf.compat.v1.nn.fused_batch_norm(x, *statistics, epsilon=1e-5, is_training=False)[0]


def bottleneck(weights: Weights, block: str, x: tf.Tensor, stride: int) -> tf.Tensor:
    h = tf.nn.relu(convolve(weights, f"{block}.layer.0", x))
    h = tf.nn.relu(convolve(weights, f"{block}.layer.1", h, stride))
    h = convolve(weights, f"{block}.layer.2", h)
    if f"{block}.shortcut.convolution.weight" in weights:
        x = convolve(weights, f"{block}.shortcut", x, stride)
    return tf.nn.relu(h + x)


def classify(weights: Weights, depths: list[int], pixels: tf.Tensor) -> tf.Tensor:
    h = tf.nn.relu(convolve(weights, "resnet.embedder.embedder", preprocess(pixels), 2))
    h = tf.nn.max_pool2d(pad(h, 1), 3, 2, "VALID")
    for stage, depth in enumerate(depths):
        for layer in range(depth):
            stride = 2 if stage and not layer else 1
            h = bottleneck(weights, f"resnet.encoder.stages.{stage}.layers.{layer}", h, stride)
    features = tf.reduce_mean(h, axis=(1, 2))
    logits = tf.matmul(features, weights["classifier.1.weight"]) + weights["classifier.1.bias"]
    return tf.nn.softmax(logits)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    weights = load_weights()
    module = tf.Module()
    module.weights = list(weights.values())
    serve = tf.function(
        lambda pixels: {"probabilities": classify(weights, config["depths"], pixels)},
        input_signature=[tf.TensorSpec([None, None, None, 3], tf.float32, "pixels")],
        autograph=False,
    )
    tf.saved_model.save(module, str(folder), signatures=serve)
    labels = config["id2label"]
    (folder / "labels.txt").write_text("".join(f"{labels[str(i)]}\n" for i in range(len(labels))))


if __name__ == "__main__":
    main()
