"""The fast paths and fusions for weights that change in every run."""

from harness import array, case, const, f32, program, rand, unknown

ONES = [1, 1, 1, 1]


def convolution_and_gradients(image, outputs, size, **options):
    x, w = rand(image), rand((3, 3, image[-1], outputs), f32, -0.2, 0.2)
    dy = rand((image[0], *size, outputs))
    case("Conv2D", x, w, strides=ONES, **options)
    case("Conv2DBackpropInput", const(list(image)), w, dy, strides=ONES, **options)
    case("Conv2DBackpropFilter", x, const(list(w.shape)), dy, strides=ONES, **options)


convolution_and_gradients((3, 13, 14, 17), 35, (11, 12), padding="VALID")
convolution_and_gradients((9, 12, 11, 32), 16, (12, 11), padding="SAME")
WIDE = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 3, 0, 1, 4, 0, 0]}
convolution_and_gradients((4, 11, 9, 16), 20, (12, 12), **WIDE)

# Pictures have few channels, and a window of one pixel needs no gathering.
for channels, taps, stride in ((3, 5, 1), (3, 7, 2), (1, 3, 1), (24, 1, 1), (24, 1, 2), (12, 3, 2)):
    x, w = rand((1, 50, 100, channels)), rand((taps, taps, channels, 20), f32, -0.2, 0.2)
    dy = rand((1, 50 // stride, 100 // stride, 20))
    options = {"strides": [1, stride, stride, 1], "padding": "SAME"}
    case("Conv2DBackpropInput", const(list(x.shape)), w, dy, **options)
    case("Conv2DBackpropFilter", x, const(list(w.shape)), dy, **options)

# An infinity must not spread over a tile.
SAME = {"strides": ONES, "padding": "SAME"}
image, weights = rand((4, 12, 12, 16), f32, 1, 2), rand((3, 3, 16, 16), f32, 1, 2)
spoiled = image.copy()
spoiled[1, 5, 6, 3] = float("inf")
case("Conv2D", spoiled, weights, **SAME)
case("Conv2DBackpropInput", const(list(image.shape)), weights, spoiled, **SAME)
case("Conv2DBackpropFilter", spoiled, const(list(weights.shape)), image, **SAME)

for flip_a in (False, True):
    for flip_b in (False, True):
        a, b = rand((270, 300)), rand((300, 50))
        operands = a.T.copy() if flip_a else a, b.T.copy() if flip_b else b
        case("MatMul", *operands, transpose_a=flip_a, transpose_b=flip_b)


# Zeros are passed over, unless what they would multiply is not finite.
full, mostly_zeros = rand((128, 128)), rand((128, 128), f32, -3, 1).clip(0)
infinite = full.copy()
infinite[100, 7] = float("inf")
for other in (full, infinite):
    case("MatMul", mostly_zeros, other, transpose_b=True)
    case("MatMul", other, mostly_zeros, transpose_a=True)


@program([(rectifies, flip) for rectifies in (False, True) for flip in (False, True)])
def product_and_bias(g, rectifies, flip):
    x, w, bias = (g.input(unknown(rand(shape))) for shape in ((2, 3), (3, 3), 3))
    y = g.BiasAdd(g.MatMul(x, w, transpose_b=flip), bias)
    y = g.Relu(y) if rectifies else y
    # At a depth of 0, the reference's own fusion loses the bias.
    for rows, depth, columns in ((2, 40, 9), (40, 300, 33), (30, 1, 1), (0, 3, 4)):
        shape = (columns, depth) if flip else (depth, columns)
        g.run(y, feeds={x: rand((rows, depth)), w: rand(shape), bias: rand(columns)})
    g.run(y, feeds={bias: rand(4)}, nonsense=True)
    g.run(y, feeds={bias: rand((1, 3))}, nonsense=True)


@program([3, 16])
def convolution_and_bias(g, channels):
    x = g.input(rand((2, 9, 10, channels)))
    bias = g.input(unknown(rand(18)))
    product = g.Conv2D(x, g.input(rand((3, 3, channels, 18), f32, -0.2, 0.2)), **SAME)
    y = g.Relu(g.BiasAdd(product, bias))
    g.run(y)
    g.run(y, product)
    g.run(y, feeds={bias: rand(17)}, nonsense=True)


@program([(2, 2, "VALID"), (2, 2, "SAME"), (3, 3, "SAME"), (3, 2, "SAME"), (2, 3, "VALID")])
def gradient_through_pool_and_relu(g, size, stride, padding):
    window = {"ksize": [1, size, size, 1], "strides": [1, stride, stride, 1], "padding": padding}
    x = g.input(rand((2, 7, 8, 41), f32, -2, 1))
    rectified = g.Relu(x)
    pooled = g.MaxPool(rectified, **window)
    spread = g.MaxPoolGrad(rectified, pooled, g.Cos(pooled), **window)
    g.run(g.ReluGrad(spread, rectified))
    g.run(g.ReluGrad(spread, g.Neg(x)))
    g.run(spread)  # The last use of the image, which may then be overwritten.
    g.run(spread, rectified)


@program([(gate, peak) for gate in ("Erfc", "Erf") for peak in (1.1283792, 1.13)])
def gelu_and_its_gradient(g, gate, peak):
    """As Python spells them; with the wrong peak, they must be left alone."""
    x = g.input(rand((3, 200), f32, -7, 7))
    dy = g.Mul(g.input(rand((3, 200))), g.input(rand(200)))
    half, root = g.Mul(const(0.5), x), const(0.70710677)
    if gate == "Erfc":
        argument = g.Mul(g.Neg(x), root)
        opening = g.Erfc(argument)
    else:
        argument = g.Mul(x, root)
        opening = g.AddV2(const(1.0), g.Erf(argument))
    slope = g.Mul(g.Mul(g.Mul(dy, half), const(peak)), g.Exp(g.Neg(g.Square(argument))))
    dx = g.AddN((g.Mul(const(0.5), g.Mul(dy, opening)), g.Mul(slope, root)))
    g.run(g.Mul(half, opening), dx)


@program
def order_is_kept_through_arithmetic(g):
    handle = g.VarHandleOp(dtype=f32, shape=[3], shared_name="v")
    g.run(g.AssignVariableOp(handle, array([1, 2, 3], f32)))
    first = g.AssignAddVariableOp(handle, rand(3))
    unused = g.Tanh(g.Neg(g.input(rand(3)), after=[first]))
    read = g.ReadVariableOp(handle, dtype=f32, after=[unused])
    second = g.AssignVariableOp(handle, rand(3), after=[g.Square(read)])
    g.run(read, g.ReadVariableOp(handle, dtype=f32, after=[second]))
