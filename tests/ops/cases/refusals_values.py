"""Shapes, values and attrs that ops without state refuse."""

from harness import array, boolean, case, const, f32, i32, i64, program, rand, u8, u32, u64, unknown


def refuses(op, *rows, **attrs):
    """A failing case for each row of inputs."""
    for inputs in rows:
        case(op, *inputs, **attrs, fails=True)


for op, t in ("LogicalOr", boolean), ("Polygamma", f32), ("Zeta", f32):
    refuses(op, (rand(2, t), rand(3, t)), (rand((2, 0), t), rand((2, 3), t)))
for op in "BatchMatMulV3", "SparseMatMul":
    product = {"Tout": f32} if op == "BatchMatMulV3" else {}
    shapes = ((2, 3), (4, 2)), (3, (3, 2)), ((2, 2, 3), (3, 3, 2))
    refuses(op, *((rand(a), rand(b)) for a, b in shapes), **product)


@program
def accumulated_tensors_must_agree(g):
    g.run(g.AccumulateNV2((unknown(rand(2)), unknown(rand(3))), shape=[2]), fails=True)


PAIR = rand((2, 3)), rand((2, 4))
refuses("Concat", (const(0), PAIR), (const(2), PAIR), ([1, 1], PAIR), (0, (rand(2), rand((2, 1)))))
refuses("ConjugateTranspose", *((rand((2, 3)), order) for order in ([0], [0, 2], [1, 1], [[1, 0]])))
BAD_BANDS = [1, 0], [0, 1, 2], [[0]], 5
refuses("MatrixDiagPartV2", (rand(3), 0, 0.0), *((rand((3, 3)), k, 0.0) for k in BAD_BANDS))
refuses(
    "MatrixDiagV2",
    (rand(()), 0, -1, -1, 0.0),
    (rand(3), 0, 2, 2, 0.0),
    (rand((2, 3)), [1, 0], -1, -1, 0.0),
    (rand((2, 3)), [-1, 1], -1, -1, 0.0),
)
refuses(
    "MatrixSetDiagV2",
    (rand(3), rand(3), 0),
    (rand((3, 3)), rand(2), 0),
    *((rand((3, 3)), rand(3), k) for k in BAD_BANDS),
)
refuses(
    "ScatterNdNonAliasingAdd",
    (rand(3), [[3]], rand(1)),
    (rand(3), [[-1]], rand(1)),
    (rand(3), [[0]], rand(2)),
    (rand(3), [[0, 0]], rand(1)),
)
refuses("ShapeN", [(unknown(rand((0, 2**31))),)])
refuses("PlaceholderWithDefault", [rand(3)], shape=[2])
case("HostConst", value=rand(2), dtype=i32, fails=True)


@program([{"num_bits": 0}, {"num_bits": 63}, {"range_given": True, "input_min": 1.0}])
def first_quantize_and_dequantize_refuses(g, attrs):
    g.old_version(21)
    g.run(g.QuantizeAndDequantize(rand(3), **attrs), fails=True)


@program
def second_placeholder_version_must_be_fed(g):
    g.old_version(20)
    g.run(g.PlaceholderV2(dtype=f32, shape=[2]), fails=True)


@program([([-1.0, 0.0], 1.0, -1), ([-1.0] * 2, [1.0] * 2, 1), ([-1.0] * 3, [1.0] * 3, 2)])
def dequantizing_needs_a_range_for_each_slice(g, low, high, axis):
    quantized = g.Bitcast(rand((2, 3), u8), type=12)  # quint8
    g.run(g.Dequantize(quantized, low, high, axis=axis), fails=True)


refuses("BiasAddV1", (rand((2, 3)), rand(2)), (rand(3), rand(3)), (rand((2, 3)), rand((1, 3))))
FILTER, SLOPES = rand((2, 2, 2, 1, 3)), rand((1, 2, 2, 2, 3))
refuses(
    "Conv3DBackpropInputV2",
    ([1, 3, 3, 3], FILTER, SLOPES),
    ([1, 4, 3, 3, 1], FILTER, SLOPES),
    ([2, 3, 3, 3, 1], FILTER, SLOPES),
    ([1, 3, 3, 3, 1], FILTER[0], SLOPES),
    ([1, 3, 3, 3, 1], FILTER, SLOPES[..., :2]),
    strides=[1] * 5,
    padding="VALID",
)
for op in "FusedBatchNorm", "FusedBatchNormV2":
    refuses(op, (rand((2, 3)), *[rand(3)] * 4))
    for odd in range(4):
        vectors = [rand(2 if i == odd else 3, f32, 1, 2) for i in range(4)]
        refuses(op, (rand((1, 2, 2, 3)), *vectors), is_training=False)
refuses("InTopK", (rand(3), [0]), (rand((2, 3)), [0]), (rand((1, 3)), [[0]]), k=1)

PICTURE, WARP = rand((1, 3, 3, 1)), rand((1, 8))
OP = "ImageProjectiveTransformV2"
refuses(
    OP,
    (PICTURE[0], WARP, [2, 2]),
    (PICTURE, rand((1, 7)), [2, 2]),
    (PICTURE, rand((2, 8)), [2, 2]),
    (PICTURE, WARP, [2]),
    (PICTURE, WARP, [0, 2]),
    interpolation="NEAREST",
)

BAD_SHAPES = [-1], [[2]], [2**31 - 1] * 3
SEED, KEY, COUNTER = [1, 2], array([1], u64), array([2, 3], u64)
for op in "RandomStandardNormal", "TruncatedNormal":
    refuses(op, *([shape] for shape in BAD_SHAPES), dtype=f32)
refuses(
    "StatelessRandomUniformFullInt",
    *((shape, SEED) for shape in BAD_SHAPES),
    ([2], [1]),
    ([2], [SEED]),
    dtype=u32,
)
BAD_STREAMS = [
    *((shape, KEY, COUNTER, 1) for shape in BAD_SHAPES),
    ([2], COUNTER, COUNTER, 1),
    ([2], KEY, COUNTER, [1, 1]),
    ([2], KEY, COUNTER, 9),
]
for op in "StatelessRandomNormalV2", "StatelessTruncatedNormalV2":
    refuses(op, *BAD_STREAMS)
    case(op, [2], KEY, COUNTER[:1], 1, nonsense=True)
refuses("StatelessRandomUniformFullIntV2", *BAD_STREAMS, dtype=u32)
refuses(
    "StatelessRandomUniformIntV2",
    *((*stream, 0, 9) for stream in BAD_STREAMS),
    *(([2], KEY, COUNTER, 1, *bounds) for bounds in ((3, 3), (4, 3), ([0], 9), (0, [9]))),
)


@program([([-1],), ([[2]],)])
def first_poisson_version_refuses(g, shape):
    g.old_version(24)
    g.run(g.RandomPoisson(unknown(shape), 1.0), fails=True)


BOXES, SIZE = array([[[0.1, 0.2, 0.5, 0.9]]], f32), [9, 9, 3]
for op, covered in ("SampleDistortedBoundingBox", []), ("SampleDistortedBoundingBoxV2", [0.1]):
    rows = ([9, 9], BOXES), (SIZE, BOXES[0]), (SIZE, BOXES[:, :0]), (SIZE, BOXES + 1)
    refuses(op, *((*row, *covered) for row in rows))
    for attrs in {"area_range": [0.0, 1.0]}, {"aspect_ratio_range": [1.0]}, {"max_attempts": 0}:
        refuses(op, (SIZE, BOXES, *covered), **attrs)

refuses("StringLength", [["a"]], unit="WORD")
refuses("StringToHashBucket", [["a"]], num_buckets=0)
INDICES, VALUES, SHAPE = array([[0, 1], [1, 0]], i64), rand(2), array([2, 2], i64)
for op in "AddSparseToTensorsMap", "AddManySparseToTensorsMap":
    refuses(
        op,
        (INDICES[0], VALUES, SHAPE),
        (INDICES, VALUES[None], SHAPE),
        (INDICES, VALUES, SHAPE[None]),
        (INDICES, VALUES[:1], SHAPE),
        (INDICES, VALUES, -SHAPE),
    )

# These take any shape and any value, so only a dtype can be wrong.
NUMERIC_OPS = """
Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1
BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Ceil ComplexAbs Conj Cos Cosh Dawsn Digamma
Elu Erf Erfc Erfinv Exp Expint Expm1 Floor FresnelCos FresnelSin Imag Inv Invert IsFinite IsInf
IsNan IsotonicRegression L2Loss LeakyRelu Lgamma Log Log1p LogicalNot Ndtri PopulationCount Real
Reciprocal Rint Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Spence Tan Tanh UnicodeScript
Where
"""
for op in NUMERIC_OPS.split():
    refuses(op, [["text"]])
for op in "EncodeBase64", "StringStrip":
    refuses(op, [rand(2)])
refuses("Size", [rand(2)], out_type=f32)
