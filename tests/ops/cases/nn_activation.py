"""Bias, activations, softmax and the losses."""

from harness import (
    FLOATS, NUMBERS, REALS, SIZES, array, case, distinct, f32, f64, i32, i64, program, rand,
    special, u64, unknown,
)  # fmt: skip

for t in NUMBERS:
    case("BiasAdd", rand((2, 3, 5), t), rand(5, t))
    case("BiasAddGrad", rand((2, 3, 5), t))
for n in SIZES:
    case("BiasAdd", rand((3, n)), rand(n))
    case("BiasAddGrad", rand((3, n)))
for layout, channels in (("NHWC", 5), ("NCHW", 3)):
    for shape in ((2, 3, 5), (2, 3, 4, 5), (2, 3, 1, 2, 5)):
        case("BiasAdd", rand(shape, f64), rand(channels, f64), data_format=layout, grad=True)
        case("BiasAddGrad", rand(shape, f64), data_format=layout, grad=True)
    case("BiasAdd", rand((0, 3, 5)), rand(channels), data_format=layout, feed="all")
    case("BiasAddGrad", rand((0, 3, 5)), data_format=layout, feed="all")
    case("BiasAdd", rand((2, 3, 5)), rand(4), data_format=layout, fails=True)
case("BiasAdd", unknown(rand((2, 3))), rand(3), data_format="NCHW")
case("BiasAdd", unknown(rand((2, 3)), 1), rand(3))
case("BiasAddV1", rand((2, 3), f64), rand(3, f64), grad=True)
case("BiasAdd", rand(3), rand(3), fails=True)
case("BiasAdd", rand((2, 3)), rand(1), fails=True)
case("BiasAdd", rand((2, 3)), rand((1, 3)), fails=True)
case("BiasAddGrad", rand(3), fails=True)

for op in ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"):
    for t in REALS if op.startswith("Relu") else FLOATS:
        case(op, rand(41, t, high=9))
        case(op + "Grad", rand(41, t), rand(41, t, high=9))
    for n in SIZES:
        case(op, rand(n, low=-9, high=9))
        case(op + "Grad", rand(n), rand(n, low=-9, high=9))
    for t in (f32, f64):
        case(op, special(t))
        case(op + "Grad", rand(special(t).shape, t), special(t))
        case(op, rand(200, t, -120, 120))
    case(op, 1.5, feed="all")
    case(op, rand((2, 9), f64, -8, 8), grad=True)
    if op != "Softsign":
        case(op + "Grad", rand(9, f64), rand(9, f64, -8, 8), grad=True)
    case(op + "Grad", rand(3), rand(4), fails=True)
    case(op + "Grad", rand((1, 3)), rand(3), fails=True)
for op in ("Relu", "Relu6"):
    case(op, special(i64))
    case(op, special(u64))
for alpha in (0.0, -0.5, 3.0):
    case("LeakyRelu", rand(19, f64), alpha=alpha, grad=True)
    case("LeakyRelu", special(f32), alpha=alpha)

for op in ("Softmax", "LogSoftmax"):
    for t in FLOATS:
        case(op, rand((2, 3, 11), t))
    for n in SIZES:
        case(op, rand((3, n), low=-20, high=20))
    for t in (f32, f64):
        case(op, array([[0, -1e9, 1], [1e9, 1e9, 0], [-1e9, -1e9, -1e9]], t))
        case(op, array([[float(x), 1, 2] for x in ("nan", "inf", "-inf")], t))
    case(op, rand((5000, 7)))
    case(op, rand((0, 4)))
    case(op, rand(5), feed="all")
    case(op, rand((2, 5), f64), grad=True)
    case(op, 1.0, fails=True)

DENSE, SPARSE = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"


def distributions(shape, t=f32):
    weights = rand(shape, f64, 0.1, 1)
    return (weights / weights.sum(-1, keepdims=True)).astype(t)


for t in FLOATS:
    case(DENSE, rand((3, 7), t), distributions((3, 7), t))
    case(SPARSE, rand((3, 7), t), rand(3, i32, 0, 7))
for shape in ((1, 1), (0, 3), (3, 17), (300, 1000)):
    case(DENSE, rand(shape, low=-30, high=30), distributions(shape))
    case(SPARSE, rand(shape, low=-30, high=30), rand(shape[0], i64, 0, shape[1]))
case(DENSE, rand((3, 4)), rand((3, 4)), feed="all")
case(DENSE, rand((1, 4)), rand((3, 4)))
case(DENSE, rand((3, 1)), rand((3, 4)))
case(DENSE, rand((3, 4)), rand(4))
case(DENSE, rand((3, 4), f64), distributions((3, 4), f64), grad=True)
case(DENSE, rand((3, 4), f64), distributions(4, f64), grad=True, grad_of=[0, 1])
case(DENSE, rand((3, 4)), rand((3, 5)), fails=True)
case(DENSE, rand(4), rand(4), fails=True)
case(DENSE, rand((2, 3, 4)), rand((2, 3, 4)), fails=True)
case(SPARSE, rand((2, 4), f64), [3, 0], grad=True, feed="all")
case(SPARSE, rand((2, 4), f64), [3, 0], grad=True, grad_of=[0, 1])
for labels in ([4, 0], [0, -1], [0], [[0, 1]]):
    case(SPARSE, rand((2, 4)), labels, fails=True)
case(SPARSE, rand((2, 0)), [0, 0], fails=True)

for t in FLOATS:
    case("L2Loss", rand((3, 5), t))
for n in SIZES:
    case("L2Loss", rand(n))
case("L2Loss", 3.0)
case("L2Loss", rand((2, 3), f64), grad=True)


@program(["Relu", "LeakyRelu", "Softmax", "L2Loss"])
def input_that_is_read_again_survives(g, op):
    x = g.Neg(g.input(distinct((3, 20))))
    g.run(g.AddV2(getattr(g, op)(x), x), getattr(g, op)(g.Neg(x)))
