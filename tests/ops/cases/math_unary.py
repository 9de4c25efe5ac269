"""Elementwise functions of one tensor."""

import numpy as np
from harness import (
    COMPLEXES,
    FLOATS,
    INTS,
    NUMBERS,
    SIGNED,
    SIZES,
    array,
    bf16,
    boolean,
    c64,
    c128,
    case,
    f16,
    f32,
    f64,
    i32,
    i64,
    program,
    rand,
    special,
    string,
    unknown,
)

INEXACT = FLOATS + COMPLEXES

# Each op's dtypes, and an interval on which it is smooth.
SMOOTH = {
    "Neg": (INEXACT + SIGNED, -9, 9),
    "Square": (NUMBERS, 0, 100),
    "Reciprocal": (INEXACT, 0.2, 3),
    "Inv": (INEXACT, 0.2, 3),
    "Sqrt": (INEXACT, 0.2, 9),
    "Rsqrt": (INEXACT, 0.2, 9),
    "Exp": (INEXACT, -3, 3),
    "Expm1": (INEXACT, -3, 3),
    "Log": (INEXACT, 0.2, 9),
    "Log1p": (INEXACT, -0.6, 2),
    "Tanh": (INEXACT, -1.2, 1.2),
    "Sigmoid": (INEXACT, -2, 2),
    "Sin": (INEXACT, -4, 4),
    "Cos": (INEXACT, -4, 4),
    "Tan": (INEXACT, -1.2, 1.2),
    "Asin": (INEXACT, -0.9, 0.9),
    "Acos": (INEXACT, -0.9, 0.9),
    "Atan": (INEXACT, -0.8, 0.8),
    "Sinh": (INEXACT, -3, 3),
    "Cosh": (INEXACT, -3, 3),
    "Asinh": (INEXACT, -0.9, 0.9),
    "Acosh": (INEXACT, 1.1, 9),
    "Atanh": (INEXACT, -0.9, 0.9),
    "Erf": (FLOATS, -3, 3),
    "Erfc": (FLOATS, -3, 3),
    "Erfinv": ([f32, f64], -0.95, 0.95),
    "Ndtri": ([f32, f64], 0.05, 0.95),
    "Lgamma": ([f16, f32, f64], 0.2, 9),
}

for op, (dtypes, low, high) in SMOOTH.items():
    for t in dtypes:
        case(op, rand((3, 101), t, low, high))
    case(op, rand((), f32, low, high), feed="all")
    case(op, rand((0, 2)))
    for t in (f32, f64):
        case(op, special(t))
    case(op, rand(5, f64, low, high), grad=True)
    if c128 in dtypes:
        case(op, rand(5, c128, low, high), grad=True)

for op in ("Neg", "Exp", "Sin", "Log1p", "Floor", "IsNan"):
    for n in SIZES:
        case(op, rand(n, f32, -0.9, 5))
for n in SIZES:
    case("Tanh", rand(n, f16))

for op in ("Sin", "Cos"):
    for scale in (1e2, 1e4, 1e6, 1e30):
        case(op, rand(200, f32, -scale, scale))
for op in ("Expm1", "Log1p"):
    case(op, rand(200, f32, -1e-4, 1e-4))
    case(op, rand(200, f32, 0, 80))
case("Ndtri", array([1e-300, 1e-30, 1e-5, 0.5, 1 - 1e-12, 0, 1, -1, 2], f64))
case("Erfinv", array([1e-20, 0.999999, -0.5, 0, 1, -1, 2], f64))
case("Lgamma", array([-2.5, -0.1, 0, -3, 1, 2, 1e5], f64))
for t in (f16, f32, f64):
    case("Digamma", rand(50, t, 0.1, 30))
case("Digamma", array([-7.25, -0.5, 0, -3, 1e-5, 1e20, np.inf, np.nan], f64))

for t in FLOATS + SIGNED:
    for op in ("Abs", "Sign", "Neg"):
        case(op, special(t))
        case(op, rand(300, t), exact=True)
for t in COMPLEXES:
    case("Sign", array([0, 3 + 4j, -2j], t))
for op in ("Abs", "Sign"):
    case(op, rand(6, f64), grad=True)

HALFWAY = [-2.5, -1.5, -0.5, -0.2, -0.0, 0.0, 0.4999, 0.5, 1.5, 2.5, 3.0, 1000.5]
for t in FLOATS:
    for op in ("Floor", "Ceil", "Round"):
        case(op, array(HALFWAY, t), exact=True)
        case(op, special(t))
    for op in ("IsNan", "IsInf", "IsFinite"):
        case(op, special(t))
for op in ("Floor", "Ceil", "Rint", "Round"):
    case(op, array([8388607.5, -8388607.5, 8388609, 1e20, 0.49999997], f32), exact=True)
    case(op, array([2.0**52 - 0.5, 0.5 - 2.0**52, 2.0**52 + 1, 2.5], f64), exact=True)
# TensorFlow's kernel turns every integer into zero, and tf.round avoids it; Tenon keeps them.
for t in (i32, i64):
    case("Round", special(t), values=False)

for t in INTS:
    for op in ("Invert", "PopulationCount"):
        case(op, special(t))
        case(op, rand((2, 150), t))
case("LogicalNot", rand((3, 50), boolean))

for op in ("TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad"):
    for t in INEXACT:
        case(op, rand((2, 37), t, 0.2, 0.9), rand((2, 37), t))
    for t in (f64, c128):
        case(op, rand(4, t, 0.3, 2), rand(4, t), grad=True)
    case(op, [0.0, np.inf, 1.0], [0.0, 0.0, 0.0])
    case(op, rand(3), rand(4), fails=True)

for whole, part in ((c64, f32), (c128, f64)):
    case("Complex", rand((2, 3), part), rand(3, part), Tout=whole)
    case("Complex", special(part)[:, None], special(part), Tout=whole)
    case("Conj", rand(300, whole), exact=True)
    for op in ("Real", "Imag", "ComplexAbs", "Angle"):
        case(op, rand((2, 5), whole), Tout=part)
        case(op, array([0, -1, 3e30 + 4e30j, 1e-30j], whole), Tout=part)
for op in ("Real", "Imag", "ComplexAbs", "Angle"):
    case(op, rand(4, c128), Tout=f64, grad=True)
case("Conj", rand(4, c128), grad=True)
case("Complex", rand((2, 3), f64), rand(3, f64), Tout=c128, grad=True)
case("Complex", rand(2), rand(3), fails=True)

for source in [*NUMBERS, boolean]:
    for target in [*NUMBERS, boolean]:
        values = rand(300, source) if source == boolean else rand(300, source, 0, 100)
        case("Cast", values, DstT=target, exact=True)
for source in [*INTS, f16, bf16]:
    for target in [*INTS, f32, f64, boolean] if source in INTS else [f32, f64, boolean]:
        case("Cast", special(source), DstT=target, exact=True)
for source in (f32, f64):
    for target in [*FLOATS, boolean, i32, i64]:
        case("Cast", special(source), DstT=target)
    for target in SIGNED:
        case("Cast", array([-1.9, -0.5, 0.5, 1.9, -127.5], source), DstT=target)
    for target in (f16, bf16, f32):
        case("Cast", rand(40, source), DstT=target, Truncate=True, exact=True)
for target in INTS[:2]:
    case("Cast", array([300.7, -200.0, 70000.0, -70000.0] * 32, f32), DstT=target)
case("Cast", rand(40, c128), DstT=c64, Truncate=True, exact=True)
for n in SIZES:
    case("Cast", rand(n, f32, -1e3, 1e3), DstT=i32)
    case("Cast", rand(n, f32, -1e3, 1e3), DstT=f16, exact=True)
case("Cast", unknown(rand((2, 3)), 0), DstT=f64)
case("Cast", ["a"], DstT=string)
case("Cast", ["1"], DstT=f32, fails=True)
case("Cast", rand(3, f64), DstT=c128, grad=True)

E5M2, E4M3FN, INT4, UINT4 = 24, 25, 29, 30


@program([E5M2, E4M3FN])
def float8_round_trip(g, narrow):
    values = np.concatenate([special(f32), rand(300, f32, -500, 500), rand(300, f32, -0.03, 0.03)])
    g.run(g.Cast(g.Cast(values, DstT=narrow), DstT=f32), exact=True)


@program([INT4, UINT4])
def four_bit_round_trip(g, narrow):
    g.run(g.Cast(g.Cast(array(range(-20, 20), i32), DstT=narrow), DstT=i64))
