"""Graphs that the planner fuses into layers, and near misses that it must leave their meaning."""

from itertools import product

import numpy as np
from harness import array, const, f32, f64, i32, program, rand, unknown, variant

ONES = [1, 1, 1, 1]
CHANNELS = 19


def weights(shape, terms):
    """Scaled so that sums stay near 1, as a trained layer's do."""
    return const(rand(shape) / np.float32(2 * terms**0.5))


def variable(g, value, name):
    handle = g.VarHandleOp(dtype=f32, shape=None, shared_name=name)
    g.run(g.AssignVariableOp(handle, const(value)))
    return handle


def conv(g, x, shape, op="Conv2D", stride=1, padding="SAME", **attrs):
    w = weights(shape, np.prod(shape[:-1]))
    return getattr(g, op)(x, w, strides=[1, stride, stride, 1], padding=padding, **attrs)


def transposed_conv(g, taps, stride):
    sizes = [2, 3 * stride, 3 * stride, CHANNELS]
    w = weights((taps, taps, CHANNELS, 4), 16)
    strides = [1, stride, stride, 1]
    return g.Conv2DBackpropInput(sizes, w, rand((2, 3, 3, 4)), strides=strides, padding="SAME")


# Each gives a value of shape [2, 6, 6, CHANNELS].
IMAGES = {
    "pointwise": lambda g: conv(g, rand((2, 6, 6, 5)), (1, 1, 5, CHANNELS)),
    "strided": lambda g: conv(g, rand((2, 11, 12, 3)), (3, 3, 3, CHANNELS), stride=2),
    "winograd": lambda g: conv(g, rand((2, 6, 6, 17)), (3, 3, 17, CHANNELS)),
    "depthwise": lambda g: conv(
        g, rand((2, 6, 6, CHANNELS)), (3, 3, CHANNELS, 1), "DepthwiseConv2dNative"
    ),
    "transposed": lambda g: transposed_conv(g, 3, 2),
    "batched": lambda g: g.BatchMatMulV2(rand((2, 6, 6, 7)), weights((7, CHANNELS), 7)),
    "einsum": lambda g: g.Einsum(
        (rand((2, 6, 6, 2, 3)), weights((2, 3, CHANNELS), 6)), equation="...ab,abc->...c"
    ),
    "stacked_weights": lambda g: g.BatchMatMulV2(rand((2, 6, 6, 7)), weights((6, 7, CHANNELS), 7)),
}
IMAGE = (2, 6, 6, CHANNELS)


def channel(shape=CHANNELS):
    return const(rand(shape, f32, 0.5, 1.5))


def scalar(value):
    return const(array(value, f32))


def gelu_by_erfc(g, x):
    return g.Mul(g.Mul(scalar(0.5), x), g.Erfc(g.Mul(g.Neg(x), scalar(0.5**0.5))))


def gelu_by_erf(g, x, one=1):
    erf = g.Erf(g.RealDiv(x, scalar(2**0.5)))
    return g.Mul(x, g.Mul(scalar(0.5), g.AddV2(scalar(one), erf)))


def gelu_by_tanh(g, x, cube=lambda g, x: g.Pow(x, scalar(3)), factor=0.044715):
    inner = g.Mul(scalar((2 / np.pi) ** 0.5), g.AddV2(x, g.Mul(scalar(factor), cube(g, x))))
    return g.Mul(x, g.Mul(scalar(0.5), g.AddV2(scalar(1), g.Tanh(inner))))


ACTIVATIONS = {
    "gelu_by_tanh": gelu_by_tanh,
    "gelu_by_tanh_of_products": lambda g, x: gelu_by_tanh(g, x, lambda g, x: g.Mul(g.Square(x), x)),
    "not_gelu_by_tanh": lambda g, x: gelu_by_tanh(g, x, factor=0.05),
    "relu": lambda g, x: g.Relu(x),
    "relu6": lambda g, x: g.Relu6(g.Mul(x, scalar(4))),
    "leaky": lambda g, x: g.LeakyRelu(x, alpha=0.3),
    "tanh": lambda g, x: g.Tanh(x),
    "sigmoid": lambda g, x: g.Sigmoid(x),
    "swish": lambda g, x: g.Mul(g.Sigmoid(x), x),
    "swish_with_beta": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(scalar(1), x))),
    "gelu_by_erfc": gelu_by_erfc,
    "gelu_by_erf": gelu_by_erf,
    "not_swish": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(scalar(1.702), x))),
    "not_gelu": lambda g, x: gelu_by_erf(g, x, 2),
    "swish_of_higher_rank": lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(scalar([[[[[1]]]]]), x))),
}


def batch_norm(g, x, op="FusedBatchNormV3", is_training=False, **attrs):
    statistics = [channel() for _ in range(4)]
    return getattr(g, op)(x, *statistics, is_training=is_training, epsilon=0.01, **attrs)


TAILS = {
    "nothing": lambda g, x: x,
    "keras_batch_norm": lambda g, x: g.AddV2(
        g.Mul(g.BiasAdd(x, channel()), g.Mul(g.Rsqrt(channel((1, 1, 1, CHANNELS))), channel())),
        channel((1, 1, 1, CHANNELS)),
    ),
    "all_steps": lambda g, x: g.Add(
        scalar(1), g.Mul(channel(), g.RealDiv(g.Sub(x, channel()), channel()))
    ),
    "many_steps": lambda g, x: batch_norm(
        g, batch_norm(g, batch_norm(g, batch_norm(g, g.BiasAdd(x, channel()))[0])[0])[0]
    )[0],
    "reversed_steps": lambda g, x: g.Sub(channel(), x),
    "batch_norm": lambda g, x: g.Relu(batch_norm(g, x, "FusedBatchNorm")[0]),
    "training_batch_norm": lambda g, x: batch_norm(g, x, is_training=True)[0],
    "positional": lambda g, x: g.Relu(g.Mul(g.AddV2(x, channel((6, 1))), channel())),
    "higher_rank": lambda g, x: g.Tanh(g.AddV2(x, channel((1, 1, 1, 1, CHANNELS)))),
    "infinite_factor": lambda g, x: g.RealDiv(g.AddV2(x, scalar(9)), scalar(0)),
    "residual": lambda g, x: g.Relu(g.AddV2(g.Neg(rand(IMAGE)), g.BiasAdd(x, channel()))),
    "bias_after_residual": lambda g, x: g.BiasAdd(g.AddV2(x, rand(IMAGE)), channel()),
    "factor_after_residual": lambda g, x: g.Mul(g.AddV2(x, rand(IMAGE)), channel()),
    "small_residual": lambda g, x: g.Relu(g.AddV2(x, rand((6, 1)))),
    "large_residual": lambda g, x: g.Relu(g.AddV2(x, rand((2, *IMAGE)))),
    "doubled": lambda g, x: g.AddV2(x, x),
    "bias_after_activation": lambda g, x: g.BiasAdd(g.Relu(x), channel()),
}


@program(list(product(IMAGES, TAILS)))
def steps_after_a_product(g, image, tail):
    g.run(TAILS[tail](g, IMAGES[image](g)))


@program(list(product(["pointwise", "winograd", "depthwise"], ACTIVATIONS)))
def activation_after_a_product(g, image, activation):
    g.run(ACTIVATIONS[activation](g, g.BiasAdd(IMAGES[image](g), channel())))


@program(list(ACTIVATIONS))
def activation_alone(g, activation):
    g.run(ACTIVATIONS[activation](g, g.input(array([-30, -2, -0.3, 0, 1, 9, np.inf, np.nan], f32))))


@program
def other_dtypes_are_left_alone(g):
    y = g.BiasAdd(g.MatMul(rand((2, 3), f64), const(rand((3, 4), f64))), const(rand(4, f64)))
    g.run(g.Mul(y, g.Sigmoid(y)))


@program(list(product([0, 1, 3, 40], [False, True], [False, True])))
def dense_layer(g, rows, flip_a, flip_b):
    x = rand((33, rows) if flip_a else (rows, 33))
    w = weights((70, 33) if flip_b else (33, 70), 33)
    g.run(g.Relu(g.BiasAdd(g.MatMul(x, w, transpose_a=flip_a, transpose_b=flip_b), channel(70))))


@program(
    [
        ("abc,cde->abde", (3, 5)),
        ("abc,cde->abde", (5,)),
        ("abc,cde->abde", (3, 1)),
        ("abc,cde->abed", (3,)),
    ]
)
def einsum_with_heads(g, equation, bias):
    y = g.Einsum((rand((2, 4, 6)), weights((6, 3, 5), 6)), equation=equation)
    g.run(g.Mul(g.AddV2(y, channel(bias)), scalar(0.125)))


@program([([2, 3, 8], 8), ([2, -1, 4], 4)])
def dense_layer_through_a_reshape(g, shape, bias):
    y = g.Reshape(g.MatMul(rand((6, 5)), weights((5, 8), 5)), shape)
    g.run(gelu_by_erfc(g, g.AddV2(g.BiasAdd(y, channel(bias)), rand((2, 1, bias)))))


@program
def mistakes_are_still_errors(g):
    x = g.input(unknown(rand((6, 5))))
    shape = g.input(unknown([2, 3, 8]))
    y = g.BiasAdd(g.Reshape(g.MatMul(x, weights((5, 8), 5)), shape), channel(8))
    g.run(y, feeds={x: rand((6, 4))}, fails=True)
    g.run(y, feeds={x: rand((1, 6, 5))}, fails=True)
    g.run(y, feeds={shape: array([12, 4], np.int32)}, fails=True)
    g.run(y, feeds={shape: array([7, 8], np.int32)}, fails=True)
    g.run(y)
    g.run(conv(g, x, (3, 3, 16, 16)), fails=True)
    g.run(g.AddV2(y, unknown(rand(3))), fails=True)


@program
def intermediate_values_can_be_fetched_and_fed(g):
    y = IMAGES["pointwise"](g)
    biased = g.BiasAdd(y, channel())
    sigmoid = g.Sigmoid(biased)
    z = g.Mul(biased, sigmoid)
    for also in [y, biased, sigmoid]:
        g.run(z, also)
        g.run(z, feeds={also: rand(IMAGE)})
    g.run(z, targets=[y])


@program
def residual_is_not_overwritten_while_needed(g):
    x = g.Neg(rand((40, 24)))
    y = g.AddV2(g.MatMul(x, weights((24, 24), 24)), x)
    g.run(y)
    g.run(g.AddV2(g.MatMul(y, weights((24, 24), 24)), x), x)


@program
def two_products_are_added(g):
    a, b = (g.MatMul(rand((1, k)), weights((k, 70), k)) for k in (5, 9))
    g.run(g.Sigmoid(g.BiasAdd(g.AddV2(a, b), channel(70))))


@program
def weights_are_used_several_times(g):
    w, bias = weights((6, 6), 6), channel(6)
    h = g.input(rand((3, 6)))
    for flip in [False, True, False]:
        h = g.Tanh(g.BiasAdd(g.MatMul(h, w, transpose_b=flip), bias))
    g.run(g.Mul(g.MatMul(h, w), bias))
    x, w = g.input(rand((1, 8, 8, 16))), weights((3, 3, 16, 16), 144)
    g.run(*[g.Conv2D(x, w, strides=[1, n, n, 1], padding="SAME") for n in (1, 2)])


@program([(1, 1, False), (3, 1, False), (20, 1, False), (1, 2, False), (1, 1, True)])
def loop_over_a_list(g, rows, step, rewrites):
    """With `rewrites`, each turn changes an item that a later one reads."""
    turns, w, bias = 70, weights((130, 260), 130), channel(260)
    dtypes = (i32, variant, f32)

    def body(f, i, items, state):
        x = f.TensorListGetItem(items, i, const([rows, 130]), element_dtype=f32)
        state = f.Tanh(f.AddV2(f.BiasAdd(f.MatMul(x, w), bias), f.Mul(state, scalar(-0.9))))
        if rewrites:
            later = f.Minimum(f.AddV2(i, const(3)), const(turns - 1))
            update = f.Neg(x)
            items = f.TensorListScatterIntoExistingList(
                items, f.ExpandDims(update, const(0)), f.ExpandDims(later, const(0))
            )
        return f.AddV2(i, const(step)), items, state

    sequence, limit = g.input(rand((turns, rows, 130))), g.input(array(turns, i32))
    items = g.TensorListFromTensor(sequence, const([rows, 130]))
    loop = g.While(
        (const(0), items, rand((rows, 260)), limit),
        cond=g.function(lambda f, i, items, state, end: f.Less(i, end), *dtypes, i32),
        body=g.function(
            lambda f, i, items, state, end: (*body(f, i, items, state), end), *dtypes, i32
        ),
    )
    for end in [turns, 7, turns]:
        g.run(loop[2], feeds={sequence: rand((turns, rows, 130)), limit: array(end, i32)})


@program
def weights_follow_their_variables(g):
    w, bias = variable(g, rand((5, 8)), "w"), variable(g, rand(8), "bias")
    y = g.MatMul(rand((3, 5)), g.ReadVariableOp(w, dtype=f32))
    y = g.Relu(g.BiasAdd(y, g.ReadVariableOp(bias, dtype=f32)))
    g.run(y)
    g.run(g.AssignVariableOp(w, rand((5, 8))))
    g.run(y)
    g.run(g.AssignVariableOp(bias, rand(9)))
    g.run(y, nonsense=True)
    g.run(g.AssignVariableOp(w, rand((5, 9))))
    g.run(y)


@program(
    list(
        product(
            ["Conv2D", "DepthwiseConv2dNative"],
            ["VALID", "SAME"],
            [[[0, 0], [0, 1], [2, 1], [0, 0]], [[1, 0], [1, 1], [1, 1], [0, 0]]],
        )
    )
)
def padding_before_a_convolution(g, op, padding, amounts):
    padded = g.Pad(rand((1, 6, 7, 3)), const(amounts))
    g.run(conv(g, padded, (3, 3, 3, 2), op, 2, padding))


@program([(2, 9), (3, 64), (16, 48), (16, 64)])
def grouped_convolution(g, group_inputs, outputs):
    x = rand((1, 5, 5, group_inputs * (3 if outputs % 3 == 0 else 2)))
    g.run(g.Sub(conv(g, x, (3, 3, group_inputs, outputs)), channel(outputs)))


@program([(1, 2), (2, 2), (4, 2), (3, 1)])
def transposed_convolution(g, taps, stride):
    g.run(g.Relu(g.BiasAdd(transposed_conv(g, taps, stride), channel())))


@program
def volume_convolution(g):
    w = weights((3, 3, 3, 2, 5), 54)
    y = g.Conv3D(rand((1, 4, 5, 3, 2)), w, strides=[1, 1, 2, 1, 1], padding="SAME")
    g.run(g.Relu(g.BiasAdd(y, channel(5))))


@program([(1, 1, 16, 16), (0, 5, 16, 16), (3, 29, 32, 40), (1, 7, 260, 270)])
def winograd_sizes(g, batch, side, inputs, outputs):
    x = rand((batch, side, side + 2, inputs))
    g.run(conv(g, x, (3, 3, inputs, outputs)))
    paddings = [0, 0, 2, 0, 0, 3, 0, 0]
    g.run(conv(g, x, (3, 3, inputs, outputs), padding="EXPLICIT", explicit_paddings=paddings))


@program
def winograd_keeps_infinities_in_place(g):
    x = rand((1, 9, 9, 16))
    x[0, 1, 2, 3], x[0, 7, 7, 0] = np.inf, np.nan
    g.run(g.Relu(conv(g, x, (3, 3, 16, 16))))
    w = rand((3, 3, 16, 16)) / np.float32(24)
    w[1, 1, 0, 0] = np.inf
    g.run(g.Conv2D(rand((1, 5, 5, 16)), const(w), strides=ONES, padding="VALID"))


def expansion(g, x, first=(1, 1, 5, CHANNELS), taps=3, stride=1, activation="relu6", **attrs):
    activate = ACTIVATIONS[activation]
    y = activate(g, g.BiasAdd(conv(g, x, first), channel(first[3])))
    y = conv(g, y, (taps, taps, first[3], 1), "DepthwiseConv2dNative", stride, **attrs)
    return activate(g, g.BiasAdd(y, channel(first[3])))


@program(list(product([2, 3, 5], [1, 2, 3], ["relu6", "swish", "sigmoid"])))
def expansion_windows(g, taps, stride, activation):
    x = g.input(rand((2, 31, 20, 5)))
    for padding in ["SAME", "VALID"]:
        g.run(expansion(g, x, taps=taps, stride=stride, activation=activation, padding=padding))


@program([(1, 1, 5, 48), (3, 3, 3, 32), (3, 3, 16, 16)])
def expansion_sizes(g, *first):
    inputs = first[2]
    x = g.input(unknown(rand((1, 9, 9, inputs))))
    y = expansion(g, x, first)
    for shape in [(1, 9, 9), (0, 9, 9), (3, 2, 3), (1, 1, 40), (1, 70, 64)]:
        g.run(y, feeds={x: rand((*shape, inputs))})
    g.run(y, feeds={x: rand((9, 9, inputs))}, fails=True)


@program
def expansion_near_misses(g):
    x = rand((1, 8, 8, 5))
    x[0, 0, 0, 0], x[0, 5, 5, 1] = np.inf, np.nan
    g.run(expansion(g, x))
    y = conv(g, rand((1, 6, 6, 5)), (1, 1, 5, CHANNELS))
    grouped = conv(g, rand((1, 6, 6, 4)), (1, 1, 2, 16))
    g.run(conv(g, grouped, (3, 3, 16, 1), "DepthwiseConv2dNative"))
    g.run(conv(g, y, (3, 3, CHANNELS, 2), "DepthwiseConv2dNative"))
    g.run(conv(g, g.AddV2(y, channel((6, 1))), (3, 3, CHANNELS, 1), "DepthwiseConv2dNative"))
    g.run(conv(g, y, (3, 3, CHANNELS, 1), "DepthwiseConv2dNative"), y)


@program(list(product([(2, 9, 8), (1, 3, 2), (0, 9, 8)], [1, 3], [False, True])))
def squeeze_and_excitation(g, shape, taps, gate_comes_first):
    x = g.input(rand((*shape, 21)))
    gate = g.Sigmoid(conv(g, g.Mean(x, const([1, 2]), keep_dims=True), (1, 1, 21, 21)))
    gated = g.Mul(gate, x) if gate_comes_first else g.Mul(x, gate)
    y = g.BiasAdd(conv(g, gated, (taps, taps, 21, CHANNELS)), channel())
    g.run(y)
    g.run(g.Relu(g.AddV2(y, g.Neg(rand((*shape, CHANNELS))))))
    g.run(conv(g, gated, (taps, taps, 21, 5), stride=2))


@program([(1, 1, 1, 4), (2, 7, 7, 4), (2, 7, 1, 4), (2, 1, 1, 4)])
def other_gates(g, *shape):
    x = g.input(unknown(rand(shape)))
    y = conv(g, g.Mul(rand((2, 7, 7, 4)), conv(g, x, (1, 1, 4, 4))), (1, 1, 4, 3))
    g.run(y)
    g.run(y, feeds={x: np.where(rand(shape) > 1, np.float32(np.inf), np.float32(1))})
    g.run(y, feeds={x: rand((3, 1, 1, 4))}, fails=True)


@program(list(product([3, 2], ["relu6", "swish"], [False, True])))
def mean_of_an_expansion(g, taps, activation, keep_dims):
    x = g.input(unknown(rand((2, 30, 21, 5))))
    y = expansion(g, x, taps=taps, activation=activation)
    mean = g.Mean(y, const([1, 2]), keep_dims=keep_dims)
    g.run(mean)
    g.run(y, mean, g.Mean(y, const([1, 2])), g.Mean(y, const([1, 3])))
    g.run(y, mean, feeds={x: rand((1, 3, 2, 5))})
