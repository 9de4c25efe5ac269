"""Quantization, real and fake."""

import numpy as np
from harness import (
    array,
    bf16,
    case,
    const,
    f32,
    f64,
    i8,
    i16,
    i32,
    program,
    rand,
    special,
    u8,
    u16,
)

HALVES = np.arange(-40, 41, dtype=f32) / 2  # Ties, where the step is 1.
RANGES = [(-1.3, 1.7), (0.0, 1.0), (0.4, 1.5), (-1.9, -0.2)]

for bits in (2, 8, 16):
    for narrow in (False, True):
        how = {"num_bits": bits, "narrow_range": narrow}
        for least, most in RANGES:
            case("FakeQuantWithMinMaxArgs", rand(99), min=least, max=most, **how)
            case("FakeQuantWithMinMaxVars", rand(99), least, most, **how)
            case("FakeQuantWithMinMaxArgsGradient", rand(99), rand(99), min=least, max=most, **how)
            case("FakeQuantWithMinMaxVarsGradient", rand(99), rand(99), least, most, **how)
        leasts, mosts = array([*RANGES, (0, 0)], f32).T
        case("FakeQuantWithMinMaxVarsPerChannel", rand((3, 7, 5)), leasts, mosts, **how)
        case(
            "FakeQuantWithMinMaxVarsPerChannelGradient",
            rand((3, 7, 5)),
            rand((3, 7, 5)),
            leasts,
            mosts,
            **how,
        )
for x in (HALVES, special(f32)[:-1], rand(()), rand(0)):
    case("FakeQuantWithMinMaxArgs", x, min=-7.5, max=7.5, num_bits=4)
case("FakeQuantWithMinMaxVars", rand(9), 0.0, 0.0, feed="all")
case("FakeQuantWithMinMaxVarsGradient", rand(9), rand(9), 0.0, 0.0, feed="all")
case(
    "FakeQuantWithMinMaxVarsPerChannel",
    rand((9000, 3)),
    [-1.0, -2.0, 0.0],
    [2.0, 1.875, 3.75],
    num_bits=4,
    feed="all",
)
# With fine steps, differences see the slope that the gradients stand for.
case("FakeQuantWithMinMaxArgs", rand(20), min=-0.5, max=0.5, num_bits=16, grad=True)
case("FakeQuantWithMinMaxVars", rand(6), -0.5, 0.25, num_bits=16, grad=True)
case(
    "FakeQuantWithMinMaxVarsPerChannel",
    rand((4, 2)),
    [-0.5, -0.25],
    [0.25, 0.5],
    num_bits=16,
    grad=True,
)
case("FakeQuantWithMinMaxArgs", rand(3), min=1.0, max=1.0, fails=True)
for bits in (1, 17):
    case("FakeQuantWithMinMaxVars", rand(3), 0.0, 1.0, num_bits=bits, fails=True)
case("FakeQuantWithMinMaxVars", rand(3), [0.0], 1.0, fails=True)
case("FakeQuantWithMinMaxVarsPerChannel", rand((2, 3)), [0.0, 0.0], [1.0, 1.0], fails=True)
case("FakeQuantWithMinMaxArgsGradient", rand(3), rand(4), fails=True)
case("FakeQuantWithMinMaxVarsGradient", rand(3), rand(4), 0.0, 1.0, fails=True)
case("FakeQuantWithMinMaxVarsPerChannelGradient", rand(3), rand(3), [0.0], [1.0], fails=True)

for t in (f32, f64):
    for signed in (False, True):
        for given in (False, True):
            for narrow in (False, True):
                how = {"signed_input": signed, "range_given": given, "narrow_range": narrow}
                for least, most in RANGES[:2] + [(-1.9, 0.3)]:
                    case(
                        "QuantizeAndDequantizeV2",
                        rand(50, t),
                        array(least, t),
                        array(most, t),
                        num_bits=5,
                        **how,
                    )
                for axis in (0, 1, 2):
                    leasts, mosts = rand(3, t, -2, 0), rand(3, t, 0, 2)
                    case(
                        "QuantizeAndDequantizeV3",
                        rand((3, 3, 3), t),
                        leasts,
                        mosts,
                        3,
                        axis=axis,
                        **how,
                    )
        case("QuantizeAndDequantizeV4", rand((4, 3), t), leasts, mosts, axis=1, signed_input=signed)
    for mode in ("HALF_TO_EVEN", "HALF_UP"):
        case(
            "QuantizeAndDequantizeV2",
            HALVES.astype(t),
            array(-16, t),
            array(15, t),
            num_bits=5,
            range_given=True,
            round_mode=mode,
        )
    case("QuantizeAndDequantizeV4Grad", rand(30, t), rand(30, t), array(-1, t), array(0.5, t))
    case(
        "QuantizeAndDequantizeV4Grad",
        rand((3, 2, 4), t),
        rand((3, 2, 4), t),
        rand(2, t, -1, 0),
        rand(2, t, 0, 1),
        axis=1,
    )
for x in (rand(0), rand(()), np.zeros(3, f32)):
    case("QuantizeAndDequantizeV2", x, 0.0, 0.0, feed="all")
FINE = array(-2, f64), array(2, f64)
case("QuantizeAndDequantizeV2", rand(9, f64), *FINE, num_bits=50, range_given=True, grad=[0])
case("QuantizeAndDequantizeV3", rand(9, f64), *FINE, 50, grad=[0])
case(
    "QuantizeAndDequantizeV4", rand(20, f64, -4, 4), *FINE, num_bits=50, range_given=True, grad=[0]
)
case("QuantizeAndDequantizeV4Grad", rand(20, f64), rand(20, f64, -4, 4), *FINE, grad=[0])
case("QuantizeAndDequantizeV2", rand(3), 1.0, 0.0, range_given=True, fails=True)
case("QuantizeAndDequantizeV2", rand(3), 0.0, 1.0, num_bits=62, fails=True)
case("QuantizeAndDequantizeV3", rand(3), 0.0, 1.0, 0, fails=True)
for axis in (-2, 1):
    case("QuantizeAndDequantizeV4", rand(3), [0.0] * 3, [1.0] * 3, axis=axis, fails=True)
case("QuantizeAndDequantizeV4", rand(3), [0.0] * 2, [1.0] * 2, axis=0, range_given=True, fails=True)
case("QuantizeAndDequantizeV4Grad", rand(3), rand(4), 0.0, 1.0, fails=True)


@program([False, True])
def first_quantize_and_dequantize(g, given):
    g.old_version(21)
    g.run(
        g.QuantizeAndDequantize(
            rand(40), num_bits=4, range_given=given, input_min=-1.0, input_max=0.7
        )
    )


# No array has the quantized dtypes. Each is its TF_DataType, beside the integer that stores it.
QUANTIZED = [(11, i8), (12, u8), (15, i16), (16, u16), (13, i32)]
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")


@program([(*dtypes, mode) for dtypes in QUANTIZED for mode in MODES])
def quantize_and_back(g, code, storage, mode):
    def check(x, least, most, round_mode="HALF_AWAY_FROM_ZERO", **how):
        q = g.QuantizeV2(x, least, most, T=code, mode=mode, round_mode=round_mode, **how)
        g.run(
            g.Bitcast(q[0], type=storage),
            q[1],
            q[2],
            g.Dequantize(q[0], q[1], q[2], mode=mode, **how),
        )

    for narrow in (False, True):
        # TensorFlow overflows at the top of the widest dtype, and its builds differ in how they
        # round all but binary fractions.
        check(
            rand(60, i32, -128, 190 if storage == i32 else 256).astype(f32) / 64,
            -1.0,
            3.0,
            narrow_range=narrow,
        )
    if storage != i32:
        check(rand(9), 0.5, 0.5)
        check(rand(9, f32, -0.02, 0.02), 0.0, 0.0)
        check(HALVES, -128.0, 127.0)
        if mode == "SCALED":
            check(HALVES, -128.0, 127.0, round_mode="HALF_TO_EVEN")
        for axis in () if mode == "MIN_FIRST" else (0, 1):
            check(rand((3, 3)), const([-1.0, 0.0, -2.0]), [1.0, 2.0, 0.0], axis=axis)


@program
def dequantize_to_bfloat16(g):
    g.run(g.Dequantize(g.Bitcast(rand(20, u8, 0, 256), type=12), -1.0, 2.0, dtype=bf16))


case("QuantizeV2", rand(3), 1.0, 0.0, T=12, fails=True)
case("QuantizeV2", rand(3), [0.0, 0.0], 1.0, T=12, fails=True)
case("QuantizeV2", rand(3), [0.0] * 2, [1.0] * 2, T=12, axis=0, fails=True)
case("QuantizeV2", rand(3), 0.0, 1.0, T=12, round_mode="HALF_TO_EVEN", fails=True)
