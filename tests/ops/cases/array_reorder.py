"""Transposing, reversing, moving blocks, and diagonals."""

from itertools import permutations

from harness import (
    WIDTHS,
    array,
    boolean,
    c64,
    c128,
    case,
    const,
    f16,
    f32,
    f64,
    i32,
    i64,
    rand,
    u8,
    unknown,
)

for t in WIDTHS:
    for order in permutations(range(3)):
        case("Transpose", rand((5, 9, 3), t), list(order))
    case("Transpose", rand((67, 130), t), [1, 0])
    case("ReverseV2", rand((3, 4, 2), t), [0, 2])
    case("Reverse", rand((3, 4), t), [False, True])
    case("ReverseSequence", rand((3, 4, 2), t), [4, 0, 3], seq_dim=1)
    case("Roll", rand((3, 4), t), [1, -1], [0, 1])
    case("SpaceToDepth", rand((2, 4, 6, 3), t), block_size=2)
    case("DepthToSpace", rand((2, 2, 3, 18), t), block_size=3)
for rows in (3, 4, 5, 63, 64, 65, 1500):
    for columns in (2, 4, 7, 64, 129):
        case("Transpose", rand((rows, columns)), [1, 0])
        case("Transpose", rand((2, columns, rows)), [0, 2, 1])
for shape, order in [
    ((), []), ((3,), [0]), ((0, 3), [1, 0]), ((1, 4, 1, 5), [2, 1, 3, 0]),
    ((2, 40, 12, 64), [0, 2, 1, 3]), ((2, 30, 31, 33), [0, 3, 1, 2]), ((3, 4, 300), [1, 0, 2]),
    ((2, 3, 2, 3, 2, 3, 2), [6, 2, 4, 0, 5, 1, 3]),
]:  # fmt: skip
    case("Transpose", rand(shape), array(order, i64), feed="all")
case("Transpose", unknown(rand((2, 3))), [1, 0])
case("Transpose", unknown(rand(3)), const([0]))
case("Transpose", unknown(rand((2, 3, 4), f64), 1), const([1, 2, 0]), grad=True)
case("Transpose", rand((2, 3, 2), f64), array([2, 0, 1], i64), grad=True)
for t in (f64, c64, c128):
    case("ConjugateTranspose", rand((2, 3), t), [1, 0], grad=t != c64)
    case("ConjugateTranspose", rand((2, 3), t), [0, 1])
for order in ([0], [0, 0], [0, 2], [0, -3], [-1, 0], [[0, 1]]):
    case("Transpose", rand((2, 3)), order, fails=True)
    case("Transpose", rand((2, 3)), const(order), fails=True)

for order in ([], [0], [2, 0, 3, 1]):
    case("InvertPermutation", array(order, i32), feed="all")
    case("InvertPermutation", array(order, i64))
for order in ([0, 0], [1, 2], [-1, 0], [[0]]):
    case("InvertPermutation", order, fails=True)

for shape, axes in [
    ((), []),
    ((3, 4), []),
    ((3, 1), [-1]),
    ((0, 3), [1]),
    ((3, 4), [1, 0]),
    ((200, 200, 3), [1]),
    ((70001,), [0]),
]:
    case("ReverseV2", rand(shape), array(axes, i64), feed="all")
case("ReverseV2", rand((2, 3), f64), [1], grad=True)
case("Reverse", unknown(rand((2, 3), f64)), [True, False], grad=True)
case("Reverse", rand((2, 3)), [True], fails=True)
for axes in ([2], [-3], [1, -1], 0):
    case("ReverseV2", rand((2, 3)), axes, fails=True)
    case("ReverseV2", rand((2, 3)), const(axes), fails=True)

case("ReverseSequence", rand((4, 2, 3), f64), [1, 4, 2], seq_dim=0, batch_dim=2, grad=True)
case("ReverseSequence", unknown(rand((2, 3)), 0), array([3, 2], i64), seq_dim=1)
case("ReverseSequence", rand((2, 0)), [0, 0], seq_dim=1)
for lengths, axis in [([1, 4], 1), ([1, -1], 1), ([1], 1), ([1, 1], 0), ([1, 1], 2), ([1, 1], -1)]:
    case("ReverseSequence", rand((2, 3)), lengths, seq_dim=axis, fails=True)

for shift, axis in [
    (2, 0),
    (-7, -1),
    (0, 1),
    ([1, 2, 3], [1, 1, 2]),
    (array(9, i64), array(1, i64)),
]:
    case("Roll", rand((3, 4, 5), f64), shift, axis, grad=True)
case("Roll", rand((0, 3)), 1, 0)
case("Roll", rand((300, 400)), [100, 7], [0, 1])
for x, shift, axis in [
    (rand(()), 1, 0),
    (rand(3), 1, 1),
    (rand(3), [1, 1], [0]),
    (rand(3), [[1]], [[0]]),
]:
    case("Roll", x, shift, axis, fails=True)

for op, shape in [("SpaceToDepth", (1, 4, 2, 3)), ("DepthToSpace", (1, 2, 3, 8))]:
    case(op, rand(shape), block_size=2, feed="all")
    case(op, unknown(rand(shape, f64), 1, 3), block_size=2, grad=True)
    case(op, rand((0, *shape[1:])), block_size=2)
    case(op, rand((1, 120, 160, 4)), block_size=2)
    case(op, rand(shape), block_size=3, fails=True)
    case(op, rand(shape[1:]), block_size=2, fails=True)
    case(op, rand((1, 4, 4, 4)), block_size=2, data_format="NCHW", fails=True)

for space, batch, block, margins in [
    ((2, 4, 6, 3), (12, 2, 2, 3), [2, 3], [[0, 0], [0, 0]]),
    ((1, 3, 5, 2), (4, 3, 4, 2), [2, 2], [[1, 2], [3, 0]]),
    ((2, 1), (8, 1), [4], [[2, 1]]),
    ((1, 2, 3, 2), (2, 2, 2, 2), [1, 2, 1], [[0, 0], [1, 0], [0, 0]]),
    ((1, 0, 2), (2, 1, 2), [2], [[1, 1]]),
    ((0, 4, 2), (0, 2, 2), [2], [[0, 0]]),
]:
    for op, shape in [("SpaceToBatchND", space), ("BatchToSpaceND", batch)]:
        case(op, rand(shape, u8), block, margins)
        case(op, rand(shape, f64), const(array(block, i64)), const(margins), grad=True)
        case(op, rand(shape, f16), const(block), array(margins, i64))
        case(op, unknown(rand(shape), 0, 1), const(block), const(margins))
        case(op, unknown(rand(shape)), const(block), const(margins))
for op, shape in [("SpaceToBatch", (1, 3, 4, 2)), ("BatchToSpace", (4, 2, 3, 2))]:
    case(op, rand(shape), [[1, 0], [1, 1]], block_size=2, feed="all")
    case(op, rand(shape, f64), [[1, 0], [1, 1]], block_size=2, grad=True)
    case(op, rand(shape), [[1, 0], [1, 1]], block_size=3, fails=True)
    case(op, rand(shape[:3]), [[1, 0], [1, 1]], block_size=2, fails=True)
    for block, margins in [
        ([0, 2], [[1, 0], [0, 0]]),
        ([2, 2], [[-1, 0], [0, 0]]),
        ([2, 2], [[1, 0]]),
        ([2, 2], [[9, 9], [0, 0]]),
        ([1] * 4, [[0, 0]] * 4),
    ]:
        case(op + "ND", rand(shape), block, margins, fails=True)
        case(op + "ND", rand(shape), const(block), const(margins), fails=True)


def window(size, strides=(1, 1), rates=(1, 1)):
    return {"ksizes": [1, *size, 1], "strides": [1, *strides, 1], "rates": [1, *rates, 1]}


for padding in ("SAME", "VALID"):
    for attrs in [
        window((1, 1)),
        window((2, 3)),
        window((3, 2), (2, 3)),
        window((2, 2), (1, 2), (3, 2)),
    ]:
        case("ExtractImagePatches", rand((2, 5, 6, 2), f64), padding=padding, **attrs, grad=True)
        case("ExtractImagePatches", unknown(rand((1, 7, 5, 3), u8), 1), padding=padding, **attrs)
case("ExtractImagePatches", rand((1, 64, 64, 3)), padding="VALID", **window((16, 16), (16, 16)))
case("ExtractImagePatches", rand((1, 2, 2, 1)), padding="SAME", **window((7, 7)))
case("ExtractImagePatches", rand((1, 2, 2, 1)), padding="VALID", **window((3, 3)))
case("ExtractImagePatches", rand((1, 2, 2, 1)), padding="VALID", **window((5, 5)), fails=True)
case("ExtractImagePatches", rand((4, 4, 1)), padding="VALID", **window((2, 2)), fails=True)
case(
    "ExtractImagePatches",
    rand((2, 4, 4, 1)),
    padding="VALID",
    **{**window((2, 2)), "ksizes": [2, 2, 2, 1]},
    fails=True,
)

for shape in [(3,), (2, 3), (0,), (1,)]:
    for t in (f32, i64, c128):
        case("Diag", rand(shape, t))
        case("DiagPart", rand(shape * 2, t))
case("Diag", unknown(rand(3, f64), 0), grad=True)
case("DiagPart", unknown(rand((3, 3), f64), 0), grad=True)
case("Diag", rand(()), fails=True)
for shape in [(), (2, 3), (2, 2, 2)]:
    case("DiagPart", rand(shape), fails=True)

for t in (boolean, f16, f64, c128):
    case("MatrixDiag", rand((2, 3), t), grad=t == f64)
    case("MatrixDiagPart", rand((2, 3, 4), t), grad=t == f64)
    case("MatrixSetDiag", rand((2, 4, 3), t), rand((2, 3), t), grad=t == f64)
    case("MatrixBandPart", rand((2, 3, 4), t), 1, 0, grad=t == f64)
case("MatrixDiag", rand((2, 0)), feed="all")
case("MatrixDiagPart", unknown(rand((2, 3, 4)), 1))
case("MatrixSetDiag", unknown(rand((2, 3, 4)), 0), rand((2, 3)))
case("MatrixSetDiag", unknown(rand((2, 3, 4))), rand((2, 3)))
case("MatrixDiag", rand(()), fails=True)
case("MatrixDiagPart", rand(3), fails=True)
case("MatrixSetDiag", rand((3, 4)), rand(4), fails=True)

ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]
for version, attrs in [("V2", {}), *(("V3", {"align": align}) for align in ALIGNMENTS)]:
    for k, packed in [(0, (3,)), ([2], (2,)), (-1, (2,)), ([-2, 3], (6, 3)), ([1, 2], (2, 3))]:
        matrices, band, nine = rand((2, 3, 4), f64), rand((2, *packed), f64), array(9, f64)
        sides = const(3), const(4)
        case("MatrixDiag" + version, band, const(k), *sides, nine, **attrs, grad=[0])
        case("MatrixDiagPart" + version, matrices, const(k), nine, **attrs, grad=[0])
        case("MatrixSetDiag" + version, matrices, band, const(k), **attrs, grad=True)
for rows, columns in [(-1, -1), (5, -1), (-1, 6), (3, 4)]:
    case("MatrixDiagV3", rand((2, 3)), [1, 2], rows, columns, 0.0, feed="all")
case("MatrixDiagPartV3", rand((3, 4)), [-1, 1], 0.0, feed="all")
case("MatrixSetDiagV3", rand((3, 4)), rand((3, 3)), [-1, 1], feed="all")
for k, rows, columns in [
    ([2, 1], -1, -1),
    ([0, 2], -1, -1),
    (0, 2, 3),
    (0, 4, 4),
    ([0, 1, 2], -1, -1),
]:
    case("MatrixDiagV3", rand((2, 3)), k, rows, columns, 0.0, fails=True)
for k in (4, -3, [1, 0]):
    case("MatrixDiagPartV3", rand((3, 4)), k, 0.0, fails=True)
    case("MatrixSetDiagV3", rand((3, 4)), rand(3), k, fails=True)

for below, above in [(-1, 0), (0, -1), (0, 0), (-1, -1), (2, 1), (5, 3)]:
    case("MatrixBandPart", rand((2, 5, 3)), array(below, i64), array(above, i64))
case("MatrixBandPart", rand((0, 3)), 0, 0)
for shape, below, above in [((3,), 0, 0), ((2, 3), 3, 0), ((2, 3), 0, 4), ((2, 3), [0], 0)]:
    case("MatrixBandPart", rand(shape), below, above, fails=True)

for length in (4, 7, 9, 4099):
    case("ReverseV2", rand((3, length)), [1])
