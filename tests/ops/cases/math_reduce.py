"""Reductions, searches and scans along axes; ranges."""

import itertools

import numpy as np
from harness import (
    COMPLEXES,
    FLOATS,
    INTS,
    NUMBERS,
    REALS,
    SIZES,
    array,
    boolean,
    c128,
    case,
    const,
    distinct,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    rand,
    special,
    u16,
    unknown,
)

NO_AXES = array([], i32)
DTYPES = {
    "Sum": NUMBERS,
    "Mean": NUMBERS,
    "Prod": NUMBERS,
    "Min": REALS,
    "Max": REALS,
    "EuclideanNorm": [*FLOATS, *COMPLEXES, i32, i64],
    "All": [boolean],
    "Any": [boolean],
}

for op, dtypes in DTYPES.items():
    for t in dtypes:
        for axis in (0, 1):
            case(op, rand((3, 4), t), const(axis))
        case(op, rand((0, 3), t), const(0))
    t = f32 if f32 in dtypes else boolean
    for keep_dims in (False, True):
        case(op, rand((2, 3, 4), t), [0, -1], keep_dims=keep_dims, feed="all")
        case(op, unknown(rand((2, 3), t), 0), const(array(1, i64)), keep_dims=keep_dims)
    case(op, rand((2, 3), t), const(NO_AXES))
    case(op, rand((), t), const(NO_AXES))
    case(op, rand((2, 1), t), const(1))
    case(op, rand((0, 3), t), const(1))
    case(op, rand((2, 3), t), const(2), fails=True)
    case(op, rand((2, 3), t), const([1, -1]), fails=True)
    case(op, rand((), t), const(0), fails=True)
case("Sum", rand((2, 3)), const([[0], [1]]), fails=True)

for count in range(1, 6):
    for axes in itertools.combinations(range(5), count):
        case("Sum", rand((3, 2, 1, 4, 5), i32), const(list(axes)))
for n in SIZES:
    for op, t in (("Sum", f32), ("Max", f32), ("Min", f64), ("Sum", i32), ("Mean", f64)):
        case(op, rand((2, n), t, 1, 9), const(1))
    case("Sum", rand((n, 3), i64), const(0))
    case("Max", rand((3, n)), const(0))
    case("All", np.arange(n) != n - 1, const(0))
    case("Any", np.arange(n) == n - 1, const(0))
for shape, axes in (
    ((300, 1100), [0]),
    ((3, 2049), [1]),
    ((2, 50000, 3), [1]),
    ((40, 7, 90), [0, 2]),
):
    case("Sum", rand(shape, i32), const(axes))
    case("Mean", rand(shape, f64), const(axes))
for op in ("Sum", "Min", "Max"):
    for position in (0, 17, 69):
        x = rand((70, 70))
        x[position, position] = np.nan
        case(op, x, const(0))
        case(op, x, const(1))
for t in INTS:
    case("Mean", np.stack([special(t)] * 2), const(0))
case("Mean", array([-7, 2], i32), const(0))

for op in ("Sum", "Mean", "Prod", "Min", "Max", "EuclideanNorm"):
    for t in (f64,) if op in ("Min", "Max") else (f64, c128):
        for axes in (1, [0, -1], [0, 1, 2]):
            x = rand((2, 3, 2), t)
            case(op, x, const(axes), grad=True)
            case(op, unknown(x), array(axes, i64), grad=True)
    case(op, rand((2, 3), f64), const(1), keep_dims=True, grad=True)
WITH_ZEROS = array([[0, 2, 3], [0, 0, 4], [1, 5, 2]], f64)
for axis in (const(1), 1):
    case("Prod", WITH_ZEROS, axis, grad=True)

for op in ("ArgMax", "ArgMin"):
    for t in [*REALS, boolean]:
        case(op, rand((5, 40), t), const(1))
    for axis in (0, 1, -1):
        case(op, distinct((3, 4, 5)), axis, feed="all", output_type=i32)
    for n in SIZES[1:]:
        case(op, distinct(n), const(array(0, i64)))
    for row in ([np.nan, 1, 2], [2, np.nan, 1], [np.nan, np.nan], [np.inf] * 2, [-np.inf] * 2):
        case(op, array(row, f32), const(0))
        case(op, array([0.5] * 70 + row * 30, f32), const(0))
        case(op, array(row * 40, f32), const(0))
    case(op, rand((0, 3)), const(1))
    case(op, rand((0, 3)), const(0), fails=True)
    case(op, rand((2, 3)), const(2), fails=True)
    case(op, rand((2, 3)), [0], fails=True)
    case(op, 1.0, const(0), fails=True)
for t in (i16, u16):
    case("ArgMax", distinct((3, 4)), const(0), output_type=t)

for op, dtypes in (("Cumsum", NUMBERS), ("Cumprod", NUMBERS), ("CumulativeLogsumexp", FLOATS)):
    for t in dtypes:
        for axis in (0, -1):
            case(op, rand((4, 5), t), const(axis))
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        options = {"exclusive": exclusive, "reverse": reverse}
        for shape, axis in (((2, 4, 3), 1), ((2, 5), 1), ((1, 3), 0), ((3, 1030), 0)):
            case(op, rand(shape), array(axis, i64), **options)
        if op != "CumulativeLogsumexp" or not exclusive:
            case(op, rand((2, 4), f64), const(1), grad=True, **options)
        if op == "Cumprod":
            case(op, WITH_ZEROS, const(1), grad=True, **options)
    case(op, rand((0, 3)), const(0))
    case(op, rand((2, 3)), const(2), fails=True)
    case(op, rand((2, 3)), [0], fails=True)
case("Cumsum", rand((300, 700), i8), const(1))
case("Cumprod", rand(4, c128), const(0), grad=True)
case("CumulativeLogsumexp", array([-np.inf, -np.inf, 1000, 1000, -5], f32), const(0))

for t in [*FLOATS, i32, i64]:
    for bounds in ((0, 5, 1), (3, 18, 4), (5, -4, -3), (2, 2, 1)):
        case("Range", *(array(x, t) for x in bounds), feed="fed" if t == f16 else "all")
    for bounds in ((0, 5, 0), (5, 0, 1), (0, 5, -1)):
        case("Range", *(const(array(x, t)) for x in bounds), fails=True)
for t in (f32, f64):
    for bounds in ((0, 1, 0.1), (0.5, 100, 0.3), (1, -1, -0.25)):
        case("Range", *(array(x, t) for x in bounds), feed="all")
    for count in (1, 2, 7, 300):
        case("LinSpace", array(-1.5, t), array(10, t), count, feed="all")
case("Range", 0, 1000, 1)
case("Range", *(array(x, i64) for x in (2**62, 2**62 + 5, 2)))
case("Range", [0, 1], 5, 1, fails=True)
case("Range", 0.0, float("inf"), 1.0, fails=True)
case("LinSpace", 0.0, 1.0, const(0), fails=True)
case("LinSpace", [0.0], 1.0, 3, fails=True)
