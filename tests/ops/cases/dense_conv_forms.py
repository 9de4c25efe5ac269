"""Conv, the fused paddings, and the first Conv3DBackpropInput."""

from harness import FLOATS, case, const, f16, f32, f64, i32, program, rand, unknown

PLAIN = {"strides": [1, 1, 1, 1], "padding": "VALID"}
for t in [*FLOATS, i32]:
    case("Conv", rand((2, 4, 5, 2), t), rand((2, 1, 2, 3), t), **PLAIN)
for batch in ((), (2,), (2, 3), (0,)):
    for padding in ("SAME", "VALID"):
        how = {"batch_dims": len(batch), "padding": padding}
        case("Conv", rand((*batch, 6, 5, 2)), rand((3, 2, 2, 3)), strides=[1, 2, 1, 1], **how)
        case(
            "Conv",
            rand((*batch, 4, 6, 5, 2)),
            rand((2, 3, 2, 2, 3)),
            strides=[1, 1, 2, 1, 1],
            **how,
        )
case(
    "Conv", rand((1, 3, 3, 3, 2), i32), rand((2, 2, 2, 2, 2), i32), strides=[1] * 5, padding="VALID"
)
case("Conv", rand((1, 6, 5, 2)), rand((2, 2, 2, 3)), dilations=[1, 2, 3, 1], feed="all", **PLAIN)
case(
    "Conv",
    unknown(rand((1, 6, 5, 2)), 0, 2),
    rand((2, 2, 2, 3)),
    strides=[1] * 4,
    padding="EXPLICIT",
    explicit_paddings=[0, 0, 1, 2, 0, 3, 0, 0],
)
for x, taps in (
    ((4, 4, 2), (2, 2, 3)),
    ((1, 4, 4, 2), (2, 2, 3, 3)),
    ((1, 4, 4, 2), (2, 2, 2, 2, 3)),
    ((1, 4, 4, 2), (7, 2, 2, 3)),
):
    case("Conv", rand(x), rand(taps), fails=True, **PLAIN)

# One picture at a time: TensorFlow gets the later ones of a batch wrong.
PADS = [[0, 0], [2, 1], [0, 3], [0, 0]]
for mode in ("REFLECT", "SYMMETRIC"):
    for padding in ("SAME", "VALID"):
        how = {"mode": mode, "padding": padding, "strides": [1, 2, 1, 1]}
        case("FusedPadConv2D", rand((1, 5, 6, 3)), const(PADS), rand((3, 2, 3, 4)), **how)
        for t in (f32, f64):
            for aligns in (False, True):
                case(
                    "FusedResizeAndPadConv2D",
                    rand((1, 5, 7, 3), t),
                    const([17 if aligns else 8, 4]),
                    const(PADS),
                    rand((3, 2, 3, 4), t),
                    resize_align_corners=aligns,
                    **how,
                )
MIRRORED = {"mode": "REFLECT", **PLAIN}
for t in FLOATS:
    case("FusedPadConv2D", rand((1, 4, 4, 1), t), PADS, rand((1, 2, 1, 2), t), **MIRRORED)
case(
    "FusedResizeAndPadConv2D",
    rand((1, 2, 2, 1), f16),
    [4, 4],
    PADS,
    rand((1, 2, 1, 2), f16),
    **MIRRORED,
)
for x, pads, taps in (
    ((1, 2, 6, 3), PADS, (1, 1, 3, 1)),
    ((1, 5, 6, 3), PADS[:3], (1, 1, 3, 1)),
    ((1, 5, 6, 3), PADS, (1, 1, 1, 3)),
    ((0, 5, 6, 3), PADS, (1, 1, 3, 1)),
    ((2, 5, 6, 3), [[1, 0], *PADS[1:]], (1, 1, 3, 1)),
):
    case("FusedPadConv2D", rand(x), pads, rand(taps), fails=True, **MIRRORED)
for t in (f32, f64):
    case(
        "FusedResizeAndPadConv2D",
        rand((1, 4, 4, 1), t),
        [0, 4],
        PADS,
        rand((1, 1, 1, 1), t),
        fails=True,
        **MIRRORED,
    )


@program([f32, f64])
def first_conv3d_backprop(g, t):
    g.old_version(9)
    how = {"strides": [1, 2, 1, 2, 1], "padding": "SAME"}
    x, taps = rand((2, 4, 3, 5, 2), t), rand((2, 2, 3, 2, 3), t)
    g.run(g.Conv3DBackpropInput(x, taps, rand((2, 2, 3, 3, 3), t), **how))
    g.run(g.Conv3DBackpropInput(x, taps, rand((2, 2, 3, 2, 3), t), **how), fails=True)
