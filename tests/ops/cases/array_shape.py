"""Reporting, changing and filling shapes."""

import numpy as np
from harness import (
    ALL,
    FLOATS,
    NUMBERS,
    SIZES,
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
    i8,
    i16,
    i32,
    i64,
    program,
    rand,
    special,
    u8,
    unknown,
)

SHAPES = [(), (0,), (3,), (2, 0, 3), (2, 1, 3)]

for shape in SHAPES:
    case("Rank", rand(shape), feed="all")
    for t in (i32, i64):
        case("Shape", rand(shape), out_type=t, feed="all")
        case("Size", rand(shape), out_type=t)
case("ShapeN", (rand((2, 3)), rand(()), unknown(rand(4))), out_type=i64)
case("Shape", np.zeros((0, 2**31), u8), out_type=i64)
case("Shape", np.zeros((0, 2**31), u8), fails=True)

case("EnsureShape", unknown(rand((2, 3), f64), 0), shape=[2, None], grad=True)
case("EnsureShape", unknown(rand((2, 3))), shape=[None, 3])
case("EnsureShape", unknown(rand((2, 3))), shape=None)
case("EnsureShape", rand((2, 3)), shape=[2, 4], fails=True)
case("EnsureShape", rand((2, 3)), shape=[2], fails=True)

for op in ("BroadcastArgs", "BroadcastGradientArgs"):
    for a, b in [
        ([], []),
        ([2, 3], []),
        ([2, 1], [2, 1]),
        ([1, 3], [3]),
        ([2, 1, 1], [1, 4]),
        ([0, 1], [1, 5]),
        ([1], []),
        ([1, 1], [1]),
    ]:
        case(op, array(a, i32), array(b, i32))
        case(op, unknown(array(b, i64)), array(a, i64))
    case(op, [2, 3], [2], fails=True)
    case(op, [[2]], [2], fails=True)

case("UnravelIndex", 7, [2, 3, 4], feed="all")
case("UnravelIndex", array([0, 23, 9], i64), array([2, 3, 4], i64))
for index, dims in [([24], [2, 3, 4]), ([0], [2, 0]), ([[1]], [2]), ([1], [2**16, 2**16])]:
    case("UnravelIndex", index, dims, fails=True)

for t in WIDTHS:
    case("Reshape", rand((2, 6), t), [3, -1])
for old, new in [
    ((2, 6), [12]),
    ((2, 6), [2, -1, 2]),
    ((), [1, 1]),
    ((1, 1), []),
    ((), [-1]),
    ((0, 6), [-1, 3]),
    ((0, 6), [0, -1]),
    ((0, 6), [2, 0, -1]),
    ((0, 6), [5, 0]),
]:
    case("Reshape", rand(old), array(new, i64), feed="all")
for new in ([12], [3, -1], [-1, 6]):
    case("Reshape", unknown(rand((2, 6)), 0), const(new))
    case("Reshape", unknown(rand((2, 6)), 0, 1), const(new))
case("Reshape", rand((2, 3), f64), [3, 2], grad=True)
case("Reshape", unknown(rand((2, 3), f64)), [-1], grad=True)
for new in ([5], [5, -1], [-1, -1], [-2, 6], [0, -1], [[12]], [2**30] * 3):
    case("Reshape", rand((2, 6)), new, fails=True)
    case("Reshape", rand((2, 6)), const(new), fails=True)
case("Reshape", unknown(rand((2, 6)), 0), const([8]), fails=True)

for axis in (0, 1, 2, -1, -3, [1], array(1, i64)):
    case("ExpandDims", rand((2, 3)), axis, feed="all")
case("ExpandDims", rand((), f64), const(0), grad=True)
for axis in (3, -4, [0, 1]):
    case("ExpandDims", rand((2, 3)), axis, fails=True)
    case("ExpandDims", rand((2, 3)), const(axis), fails=True)

for axes in ([], [0], [-2], [0, 2, 0]):
    case("Squeeze", rand((1, 2, 1, 3)), squeeze_dims=axes, feed="all")
    case("Squeeze", unknown(rand((1, 2, 1, 3), f64), 0), squeeze_dims=axes, grad=True)
for axes in ([1], [4], [-5]):
    case("Squeeze", rand((1, 2, 1, 3)), squeeze_dims=axes, fails=True)

case("Bitcast", special(f32), type=i32)
case("Bitcast", rand((2, 3), i64), type=u8, feed="all")
case("Bitcast", rand((), c128), type=f64)
case("Bitcast", unknown(rand((3, 4), i8), 1), type=i32)
case("Bitcast", rand((0, 2), f32), type=c64)
case("Bitcast", rand((2, 3), i16), type=i32, fails=True)
case("Bitcast", rand((), i16), type=i32, fails=True)

for t in ALL:
    case("Fill", [2, 3], rand((), t))
    case("ZerosLike", rand((2, 3), t))
    case("Empty", [2, 3], dtype=t, init=True)
for t in [*NUMBERS, boolean]:
    case("OnesLike", rand((2, 3), t))
for n in SIZES:
    for t in (u8, f16, f32):
        case("Fill", [n], rand((), t, 1))
for shape in SHAPES:
    case("Fill", array(shape, i64), 1.5, feed="all")
    case("ZerosLike", rand(shape))
    case("OnesLike", rand(shape))
case("Fill", unknown(3), unknown([1.5]))
case("Fill", [2, 3], rand((), f64), grad=True)
for dims, value in [([2, -1], 1.0), ([[2]], 1.0), ([2], [1.0, 2.0]), ([2**30] * 3, 1.0)]:
    case("Fill", dims, value, fails=True)
case("Fill", const([2, -1]), 1.0, fails=True)
case("Empty", const([2, 3]), dtype=f32, values=False)
case("Empty", [-2], dtype=f32, fails=True)

for t in WIDTHS:
    case("OneHot", [[0, 3], [-1, 4]], 4, rand((), t), rand((), t))
for axis in (-1, 0, 1, 2):
    case("OneHot", rand((3, 5), i64, -1, 6), 4, 1.0, 0.0, axis=axis, feed="all")
case("OneHot", array([200, 1], u8), 256, 1, 0)
case("OneHot", array(1, i8), 3, True, False)
case("OneHot", [1, 2], 0, 1.0, 0.0)
case("OneHot", rand((2, 0), i32), 3, 1.0, 0.0, axis=1)
case("OneHot", [1], -1, 1.0, 0.0, fails=True)
case("OneHot", [1], const(-1), 1.0, 0.0, fails=True)
case("OneHot", [1], [2], 1.0, 0.0, fails=True)
case("OneHot", [1], 2, [1.0], 0.0, fails=True)
for axis in (-2, 2):
    case("OneHot", [1], 2, 1.0, 0.0, axis=axis, fails=True)

for t in WIDTHS:
    case("BroadcastTo", rand((3, 1), t), [2, 3, 70])
    case("Tile", rand((2, 3), t), [3, 2])
for old, new in [
    ((), []),
    ((), [2, 3]),
    ((3,), [1, 3]),
    ((2, 1, 3), [2, 4, 3]),
    ((1, 3), [0, 3]),
    ((300,), [400, 300]),
    ((400, 1), [400, 300]),
]:
    case("BroadcastTo", rand(old), array(new, i64), feed="all")
case("BroadcastTo", rand((3, 1), f64), [2, 3, 2], grad=True)
case("BroadcastTo", unknown(rand((3, 1), f64)), [2, 3, 2], grad=True)
for new in ([3], [2, 4], [1, 3], [-2, 2, 3]):
    case("BroadcastTo", rand((2, 3)), new, fails=True)
    case("BroadcastTo", rand((2, 3)), const(new), fails=True)

for shape, multiples in [
    ((), []),
    ((3,), [1]),
    ((3,), [0]),
    ((0, 2), [2, 2]),
    ((2, 1, 3), [1, 5, 2]),
    ((2,) * 6, [2, 1] * 3),
    ((40, 50), [9, 7]),
    ((3,), [30000]),
]:
    case("Tile", rand(shape), array(multiples, i64), feed="all")
case("Tile", unknown(rand((2, 3)), 0, 1), const([0, 2]))
case("Tile", unknown(rand((2, 3))), const([1, 2]))
case("Tile", rand((2, 3)), unknown([1, 2]))
case("Tile", rand((2, 3), f64), [3, 2], grad=True)
case("Tile", unknown(rand((2, 1, 2), f64)), array([1, 2, 2], i64), grad=True)
for multiples in ([2], [2, -1], [[2, 2]], array([2**62, 2], i64)):
    case("Tile", rand((2, 3)), multiples, fails=True)

for op in ("CheckNumerics", "CheckNumericsV2"):
    for t in FLOATS:
        case(op, rand(300, t), message="x")
        case(op, special(t), message="x", fails=True)
    for bad in (np.nan, np.inf, -np.inf):
        case(op, [*[1.0] * 256, bad], message="x", fails=True)
    case(op, rand(3, f64), message="x", grad=True)
for t in WIDTHS:
    case("DeepCopy", rand((2, 3), t))


@program
def shapes_spelled_by_other_ops(g):
    x = g.input(unknown(rand((2, 3, 4)), 0))
    shape = g.Shape(x)
    batch = g.StridedSlice(shape, const([0]), const([1]), const([1]), shrink_axis_mask=1)
    tail = g.StridedSlice(shape, const([1]), const([0]), const([1]), end_mask=1)
    g.run(
        g.Reshape(x, g.Pack((batch, const(12)))),
        g.Fill(g.ConcatV2((const([5]), tail), const(0)), 1.0),
        g.BroadcastTo(rand(4), shape),
        g.Tile(rand((1, 2)), g.Pack((batch, const(3)))),
        g.Slice(x, const([0, 1, 0]), g.Pack((batch, const(2), const(-1)))),
    )
