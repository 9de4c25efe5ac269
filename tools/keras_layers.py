"""How to make a small model of each built-in layer, for Keras 3 and for tf-keras alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tensorflow import keras

from tfcapi import Array

layers = keras.layers
RANDOM = np.random.default_rng(1)


def noise(*shape: int) -> Array:
    return RANDOM.normal(size=shape).astype("float32")


def signal(rank: int) -> Array:
    """A batch of two, with `rank` spatial axes and four channels."""
    return noise(2, *(9, 8, 7)[:rank], 4)


ROWS = noise(2, 6)
STEPS = signal(1)
PICTURES = RANDOM.uniform(0, 255, (2, 16, 16, 3)).astype("float32")
SOUND = noise(2, 1024)
NUMBERS = np.array([[1, 3, 0, 7], [2, 2, 9, 0]], "int64")
WORDS = np.array([[b"ash", b"oak"], [b"elm", b"yew"]], object)
SENTENCES = np.array([[b"The Oak, and the ash!"], [b"an elm  and a yew"]], object)


@dataclass
class Recipe:
    """The class `layer` is made from the arguments, and called on inputs like the feeds."""

    layer: str
    feeds: list[Array]
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    call: Callable[[Any, list[Any]], Any] | None = None

    def apply(self, inputs: list[Any]) -> Any:
        """An argument that is a function stands for its result, such as a layer to wrap."""
        arguments = [item() if callable(item) else item for item in self.arguments]
        layer = getattr(layers, self.layer)(*arguments, **self.options)
        if self.call:
            return self.call(layer, inputs)
        return layer(inputs if len(inputs) > 1 else inputs[0])


RECIPES: dict[str, Recipe] = {}

# Built-in classes that no model here is made of, and why.
LEFT_OUT = {
    "abstract": "Layer InputLayer Wrapper AbstractRNNCell",
    "for other frameworks": "FlaxLayer JaxLayer TorchModuleWrapper",
    "loads another SavedModel": "TFSMLayer",
    "takes feature columns": "DenseFeatures",
}


def add(layer: str, feeds: Array | list[Array], *arguments: Any, **options: Any) -> None:
    """The options `form`, which tells a layer's models apart, and `call` are not the layer's."""
    name = "_".join(filter(None, [layer, options.pop("form", "")]))
    call = options.pop("call", None)
    listed = feeds if isinstance(feeds, list) else [feeds]
    RECIPES[name] = Recipe(layer, listed, arguments, options, call)


def spread(layer: Any, inputs: list[Any]) -> Any:
    return layer(*inputs)


def training(layer: Any, inputs: list[Any]) -> Any:
    return layer(inputs[0], training=True)


def in_rnn(cell: Any, inputs: list[Any]) -> Any:
    return layers.RNN(cell, return_sequences=True)(inputs[0])


def in_lambda(layer: Any, inputs: list[Any]) -> Any:
    """For a layer that Keras takes for a cycle, since it gives its symbolic input back."""
    return layers.Lambda(lambda x: layer(x), output_shape=lambda shape: shape)(inputs[0])


def masked(layer: Any, inputs: list[Any]) -> Any:
    return layer(layers.Embedding(10, 4, mask_zero=True)(inputs[0]))


def add_core() -> None:
    for name in ["ActivityRegularization", "ELU", "Flatten", "Identity", "LeakyReLU", "Masking"]:
        add(name, STEPS)
    for name in ["PReLU", "Softmax", "ThresholdedReLU"]:
        add(name, STEPS)
    for name in ["gelu", "mish", "selu", "softplus", "softsign", "swish", "hard_sigmoid"]:
        add("Activation", STEPS, name, form=name)
    add("ReLU", STEPS, max_value=1.0, negative_slope=0.1, threshold=0.2)
    add("Dense", STEPS, 5, "tanh")
    add("TernaryDense", ROWS, 5)
    add("EinsumDense", STEPS, "abc,cde->abde", (None, 3, 2), bias_axes="de")
    add("Embedding", NUMBERS, 10, 4)
    add("ReversibleEmbedding", NUMBERS, 10, 4)
    add("Lambda", STEPS, function=lambda x: x * x + 1)
    add("Permute", STEPS, (2, 1))
    add("RepeatVector", ROWS, 3)
    add("Reshape", STEPS, (-1, 6))
    for name in ["Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract"]:
        add(name, [STEPS, signal(1)])
    add("Dot", [STEPS, signal(1)], axes=2, normalize=True)
    for name in ["AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise"]:
        add(name, STEPS, 0.3)
    for name in ["Batch", "Layer", "RMS", "Unit"]:
        add(name + "Normalization", signal(2))
    add("GroupNormalization", signal(2), 2)
    add("SpectralNormalization", ROWS, lambda: layers.Dense(3))


def add_spatial(rank: int) -> None:
    x, d = signal(rank), f"{rank}D"
    add(f"Conv{d}", x, 6, 3, strides=2, padding="same", activation="relu")
    add(f"Conv{d}", x, 6, 3, dilation_rate=2, form="dilated")
    add(f"Conv{d}", x, 6, 2, data_format="channels_first", form="channels_first")
    add(f"Conv{d}", x, 6, 2, groups=2, form="grouped")
    add(f"Conv{d}Transpose", x, 3, 3, strides=2, padding="same")
    add(f"ConvLSTM{d}", np.stack([x, signal(rank), signal(rank)], 1), 3, 2, padding="same")
    if rank < 3:
        add(f"DepthwiseConv{d}", x, 3, depth_multiplier=2)
        add(f"SeparableConv{d}", x, 5, 3, strides=2, padding="same")
        add(f"LocallyConnected{d}", x, 2, 5)
    for kind in ["Average", "Max"]:
        add(f"{kind}Pooling{d}", x, 3, strides=2, padding="same")
        add(f"Global{kind}Pooling{d}", x)
        add(f"Adaptive{kind}Pooling{d}", x, 3)
    add(f"Cropping{d}", x, 1)
    add(f"SpatialDropout{d}", x, 0.3)
    add(f"UpSampling{d}", x, 2)
    add(f"ZeroPadding{d}", x, 1)


def add_sequences() -> None:
    add("Conv1D", STEPS, 3, 3, padding="causal", form="causal")
    for name in ["GRU", "LSTM", "SimpleRNN"]:
        add(name, STEPS, 5, return_sequences=True)
        add(name, NUMBERS, 5, go_backwards=True, call=masked, form="masked")
        add(name + "Cell", STEPS, 5, call=in_rnn)
    add("RNN", STEPS, lambda: layers.GRUCell(3), unroll=True)
    add("StackedRNNCells", STEPS, lambda: [layers.LSTMCell(3), layers.LSTMCell(2)], call=in_rnn)
    add("Bidirectional", STEPS, lambda: layers.LSTM(3, return_sequences=True))
    add("TimeDistributed", signal(2), lambda: layers.Conv1D(3, 2))
    add("Attention", [STEPS, signal(1)], use_scale=True)
    add("AdditiveAttention", [STEPS, signal(1)])
    add("MultiHeadAttention", [STEPS, signal(1)], 2, 3, call=spread)
    add("GroupQueryAttention", [STEPS, signal(1)], 3, 4, 2, call=spread)


def add_features() -> None:
    add("CategoryEncoding", NUMBERS, 10, "count")
    add("Discretization", ROWS, [-1.0, 0.0, 0.5])
    add("HashedCrossing", [WORDS[:, :1], NUMBERS[:, :1]], 11)
    add("Hashing", WORDS, 7)
    add("Hashing", WORDS, 7, salt=[3, 5], form="salted")
    add("IntegerLookup", NUMBERS, vocabulary=[2, 3, 7], num_oov_indices=2)
    add("StringLookup", WORDS, vocabulary=["oak", "elm"], output_mode="multi_hot")
    add("TextVectorization", SENTENCES, vocabulary=["the", "oak", "and", "the oak"], ngrams=2)
    add("Normalization", ROWS, mean=0.5, variance=2.0)
    add("MelSpectrogram", SOUND, fft_length=256, sequence_stride=128, num_mel_bins=16)
    add("STFTSpectrogram", SOUND[..., None], "magnitude", frame_length=64, window=None)


def add_pictures() -> None:
    for method in ["area", "bicubic", "bilinear", "gaussian", "lanczos3", "nearest"]:
        add("Resizing", PICTURES, 11, 23, interpolation=method, form=method)
    add("UpSampling2D", PICTURES, interpolation="bilinear", form="bilinear")
    add("CenterCrop", PICTURES, 8, 10)
    add("Rescaling", PICTURES, 1 / 255, -0.5)
    add("Pipeline", PICTURES, lambda: [layers.CenterCrop(8, 8), layers.Rescaling(0.5)])
    add("Equalization", PICTURES, call=in_lambda)
    add("MaxNumBoundingBoxes", PICTURES, 3)
    for name in ["AugMix", "AutoContrast", "CutMix", "MixUp", "Mosaic"]:
        add(name, PICTURES)
    for name in ["ContrastLimitedAdaptiveHistogramEqualization", "RandAugment", "Solarization"]:
        add(name, PICTURES)
    for name in ["ColorJitter", "ElasticTransform", "Erasing", "GaussianBlur", "Perspective"]:
        add("Random" + name, PICTURES)
    for name in ["ColorDegeneration", "Grayscale", "Height", "Invert", "Sharpness", "Width"]:
        add("Random" + name, PICTURES, 0.5)
    add("RandomPosterization", PICTURES, 4)
    # At inference these do nothing, so they are also exported as they train, with a seed.
    augmentations: dict[str, tuple[Any, ...]] = {
        "Brightness": (0.3,), "Contrast": (0.3,), "Crop": (8, 10), "Flip": (), "Hue": (0.3,),
        "Rotation": (0.3,), "Saturation": (0.3,), "Shear": (0.3, 0.2), "Translation": (0.3, 0.2),
        "Zoom": (0.3,),
    }  # fmt: skip
    for name, arguments in augmentations.items():
        add("Random" + name, PICTURES, *arguments)
        add("Random" + name, PICTURES, *arguments, seed=1, call=training, form="training")


def without_recipe() -> list[str]:
    """The layers of this Keras that are neither used here nor left out on purpose."""
    names = [recipe.layer for recipe in RECIPES.values()] + " ".join(LEFT_OUT.values()).split()
    known = [getattr(layers, name, None) for name in names]
    members = {name: getattr(layers, name) for name in dir(layers)}
    return [
        name
        for name, member in members.items()
        if isinstance(member, type) and issubclass(member, layers.Layer) and member not in known
    ]


add_core()
for spatial_rank in (1, 2, 3):
    add_spatial(spatial_rank)
add_sequences()
add_features()
add_pictures()
