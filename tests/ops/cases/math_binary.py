"""Elementwise functions of two or three tensors, and broadcasting."""

import numpy as np
from harness import (
    ALL,
    COMPLEXES,
    FLOATS,
    INTS,
    NUMBERS,
    REALS,
    SIGNED,
    SIZES,
    WIDTHS,
    array,
    boolean,
    c64,
    c128,
    case,
    distinct,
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
    string,
    u8,
    unknown,
)

INEXACT = FLOATS + COMPLEXES
WIDE_INTS = [i32, i64]

DTYPES = {
    "Add": [*INEXACT, *SIGNED, u8],
    "AddV2": NUMBERS,
    "Sub": NUMBERS,
    "Mul": NUMBERS,
    "MulNoNan": INEXACT,
    "SquaredDifference": INEXACT + WIDE_INTS,
    "Minimum": REALS,
    "Maximum": REALS,
    "Div": NUMBERS,
    "RealDiv": INEXACT,
    "DivNoNan": INEXACT,
    "Xdivy": INEXACT,
    "FloorDiv": REALS,
    "TruncateDiv": REALS,
    "FloorMod": REALS,
    "Mod": [f32, f64, *WIDE_INTS],
    "TruncateMod": [f32, f64, *WIDE_INTS],
    "Pow": INEXACT + SIGNED,
    "Xlogy": INEXACT,
    "Xlog1py": INEXACT,
    "Atan2": FLOATS,
    "NextAfter": [f32, f64],
    "Equal": NUMBERS,
    "NotEqual": NUMBERS,
    "Less": REALS,
    "LessEqual": REALS,
    "Greater": REALS,
    "GreaterEqual": REALS,
    "BitwiseAnd": INTS,
    "BitwiseOr": INTS,
    "BitwiseXor": INTS,
    "LeftShift": INTS,
    "RightShift": INTS,
}
DIVISIONS = ["Div", "FloorDiv", "TruncateDiv", "FloorMod", "Mod", "TruncateMod"]

for op, dtypes in DTYPES.items():
    for t in dtypes:
        first = rand((7, 41), t, 0.2, 3) if op == "Pow" and t in FLOATS else rand((7, 41), t)
        case(op, first, rand(41, t, 1, 5))
        if t in (f32, f64) or (t in INTS and op not in [*DIVISIONS, "Pow"]):
            case(op, special(t)[:, None], special(t))
    t = dtypes[0]
    case(op, rand((), t, 1, 5), rand((), t, 1, 5), feed="all")
    case(op, rand((0, 3), t), rand((1, 3), t, 1, 5))
    case(op, rand((2, 3), t), rand(2, t, 1, 5), fails=True)

BROADCASTS = [
    ((), (5,)),
    ((5000,), ()),
    ((1, 1), (5,)),
    ((3, 1), (1, 4)),
    ((700, 3), (3,)),
    ((700, 3), (700, 1)),
    ((33, 95), (95,)),
    ((33, 96), (33, 1)),
    ((3, 2500), (3, 1)),
    ((3, 2500), (2500,)),
    ((4, 90, 17), (4, 1, 17)),
    ((4, 1, 17), (90, 1)),
    ((2, 1, 3, 1, 2), (1, 3, 1, 2, 1)),
    ((2, 3, 1, 1, 4), (3, 1, 1, 1)),
    ((3, 150, 301, 3), (3, 1, 1, 3)),
    ((401, 1), (1, 1003)),
    ((0, 1), (1, 4)),
]
for a, b in BROADCASTS:
    for t in (f32, f16, i64, u8, c128):
        if np.prod(np.broadcast_shapes(a, b)) < 1e5 or t in (f32, u8):
            case("Sub", rand(a, t), rand(b, t))
    case("Sub", rand(b), rand(a))
    case("Less", rand(a), rand(b))
for n in SIZES:
    for t in (f32, i32, i16):
        case("Mul", rand(n, t), rand(n, t))
    case("RealDiv", rand(()), rand(n, f32, 1, 2))
    case("Greater", rand(n), rand(()))
case("AddV2", unknown(rand((2, 3)), 0), unknown(rand((2, 1)), 0, 1))
case("AddV2", unknown(rand((2, 3)), 1), rand(3))


@program
def operands_that_are_read_again_survive(g):
    x = g.Neg(rand((3, 40)))
    y = g.Mul(x, g.Neg(rand(40)))
    g.run(g.AddN((g.Sub(y, x), y, x, y)), g.Mul(g.Neg(rand(40)), g.Exp(x)))
    twice = g.Exp(rand(9))
    g.run(g.AddN((twice, g.Neg(rand(9)), twice)))
    limit = g.Exp(rand(9))
    g.run(g.ClipByValue(limit, limit, 1.0))


for op in DIVISIONS:
    for t in WIDE_INTS if op.endswith("Mod") and op != "FloorMod" else SIGNED:
        case(op, array([-7, -6, 0, 6, 7], t)[:, None], array([-3, -1, 1, 3], t))
    case(op, [1, 2], [1, 0], fails=True)
    case(op, rand((0, 2), i32), [1, 0])
case("FloorDiv", [1.0, 0.3, -1.0], 0.1, exact=True)
for t in (i8, i16):
    case("Div", special(t), array(-1, t))

for exponent in (2.0, 3.0, 0.5, -1.0, 0.0, [2.0], [[3.0]]):
    case("Pow", rand(40, f32, 0.1, 3), exponent)
case("Pow", rand(40), 3.0)
case("Pow", [3, -3, 0, 2], [40, 7, 0, 31])
case("Pow", [2], [-1], fails=True)
case("Pow", array([0, 0, 2j], c64), array([0, 2, 2], c64))

for op in (
    "Add",
    "AddV2",
    "Sub",
    "Mul",
    "MulNoNan",
    "SquaredDifference",
    "Div",
    "RealDiv",
    "DivNoNan",
    "Xdivy",
    "Pow",
    "Xlogy",
    "Xlog1py",
):
    for t in (f64, c128):
        case(op, rand((2, 1, 3), t, 0.5, 2), rand((2, 1), t, 0.5, 2), grad=True)
    case(op, rand((2, 3), f64, 0.5, 2), rand(3, f64, 0.5, 2), grad=True, feed="unknown")
for op in ("Minimum", "Maximum", "Atan2", "FloorMod"):
    case(op, rand((2, 1, 3), f64), rand((2, 1), f64, 0.3, 1), grad=True)
case("NextAfter", rand((2, 3), f64), rand(3, f64, 5, 6), grad=True)

WORDS = array(["", "a", "a text that is too long to be stored inline", "a\0b"], string)
for op in ("Add", "Equal", "NotEqual"):
    case(op, WORDS[:, None], WORDS)
    case(op, WORDS, WORDS[::-1])
    case(op, "a", WORDS)
for op in ("Equal", "NotEqual", "LogicalAnd", "LogicalOr"):
    case(op, rand((5, 1), boolean), rand(70, boolean))
for op in ("Equal", "NotEqual"):
    case(op, [1, 2], [1, 2, 3], incompatible_shape_error=False, feed="all")
    case(op, [1, 2], [[1], [2]], incompatible_shape_error=False, feed="all")
    case(op, unknown(array([1, 2], i32), 0), [1, 2], incompatible_shape_error=False)
    case(op, unknown(array([1, 2], i32), 0), [1], incompatible_shape_error=False)
for t in (f32, f64):
    case(
        "ApproximateEqual", array([1, 1, 1, np.nan], t), array([1.05, 1.2, 1, 1], t), tolerance=0.1
    )
case("ApproximateEqual", [1.0, 1.0], [1.5, 0.5], tolerance=0.5)
case("ApproximateEqual", rand(3), rand(2), fails=True)
case("ApproximateEqual", rand(3), rand(()), fails=True)

for t in NUMBERS:
    case("AddN", tuple(rand((2, 3), t) for _ in range(3)))
for n in SIZES:
    case("AddN", tuple(rand(n) for _ in range(4)))
for count in (1, 2, 11):
    case("AddN", tuple(rand(3, f64) for _ in range(count)), grad=True)
case("AddN", (unknown(rand((2, 3)), 0), unknown(rand((2, 3)), 1)))
case("AddN", (rand(1), rand(())), fails=True)
case("AccumulateNV2", (rand(3), rand(3), rand(3)), shape=[3])

for op in ("Select", "SelectV2"):
    for t in ALL:
        case(op, rand((3, 4), boolean), rand((3, 4), t), rand((3, 4), t))
    for condition in (True, False):
        case(op, condition, rand((2, 3)), rand((2, 3)), feed="all")
    for n in SIZES:
        case(op, rand(n, boolean), rand(n), rand(n))
    case(op, rand((2, 3), boolean), rand((2, 3), f64), rand((2, 3), f64), grad=True)
    case(op, rand(2, boolean), rand((2, 3)), rand((3, 3)), fails=True)
for t in WIDTHS:
    case("Select", rand(5, boolean), rand((5, 2, 3), t), rand((5, 2, 3), t))
    case("SelectV2", rand((5, 1, 1), boolean), rand((2, 1), t), rand(3, t))
    case("SelectV2", rand((5, 300), boolean), rand((), t), rand((5, 1), t))
case("Select", [True], rand((1, 3)), rand((1, 3)))
case("Select", [True, False], rand((2, 3), f64), rand((2, 3), f64), grad=True)
case("Select", rand(3, boolean), rand((2, 3)), rand((2, 3)), fails=True)
case("Select", rand((2, 1), boolean), rand((2, 3)), rand((2, 3)), fails=True)
case("Select", [True], 1.0, 2.0, fails=True)
case("SelectV2", True, 1.0, rand(3))
case("SelectV2", [[False]], rand(3), rand(3))
case("SelectV2", rand((4, 1), boolean), rand(3, f64), rand((), f64), grad=True)

for t in [*INEXACT, *SIGNED, u8]:
    case("ClipByValue", rand((2, 50), t), rand((), t, 0, 1), rand((), t, 1, 2))
for low in ((), (7,)):
    for high in ((), (7,)):
        case(
            "ClipByValue", distinct(7, f64), rand(low, f64, -1, 0), rand(high, f64, 0, 1), grad=True
        )
case("ClipByValue", special(f32), -1.0, 1.0)
case("ClipByValue", rand(5), 1.0, -1.0)
case("ClipByValue", rand(5), np.float32("nan"), 1.0)
case("ClipByValue", rand((2, 3)), rand(3), 1.0, fails=True)

for t in REALS:
    case("Cross", rand((4, 3), t), rand((4, 3), t))
case("Cross", rand((2, 2, 3), f64), rand((2, 2, 3), f64), grad=True)
case("Cross", rand((0, 3)), rand((0, 3)))
case("Cross", rand(2), rand(2), fails=True)
case("Cross", 1.0, 1.0, fails=True)
case("Cross", rand((2, 3)), rand(3), fails=True)

# Subnormal operands and results count as zero, on every thread.
for n in (3, SIZES[-1]):
    case("Mul", np.full(n, 1e-40, np.float32), 1e30, exact=True)
    case("Mul", np.full(n, 1e-30, np.float32), 1e-10, exact=True, feed="all")
