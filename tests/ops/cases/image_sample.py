"""Cropping, warping, scaling and glimpses."""

import numpy as np
from harness import (
    FLOATS,
    SIGNED,
    array,
    case,
    const,
    f16,
    f32,
    f64,
    i32,
    i64,
    program,
    rand,
    special,
    u8,
    u16,
)

BOXES = array(
    [
        [0, 0, 1, 1],
        [0.1, 0.23, 0.8, 0.7],
        [0.9, 0.81, 0.21, 0.1],
        [-0.31, 0.2, 0.7, 1.43],
        [0.5, 0.5, 0.5, 0.5],
    ],
    f32,
)
INNER = array([[0.11, 0.23, 0.83, 0.71], [0.93, 0.81, 0.21, 0.13]], f32)
PICTURES = [0, 1, 1, 0, 1]
for method in ("bilinear", "nearest"):
    for size in ([1, 1], [3, 5], [1, 4], [13, 9]):
        case(
            "CropAndResize",
            rand((2, 6, 7, 3)),
            BOXES,
            PICTURES,
            const(size),
            method=method,
            extrapolation_value=7.0,
        )
        case(
            "CropAndResizeGradImage",
            rand((5, *size, 3)),
            BOXES,
            PICTURES,
            const([2, 6, 7, 3]),
            method=method,
            T=f32,
        )
    case(
        "CropAndResize",
        rand((2, 20, 30, 19)),
        rand((50, 4), f32, -0.1, 1.1),
        rand(50, i32, 0, 2),
        [14, 14],
        method=method,
    )
    case("CropAndResize", special(f32).reshape(1, 3, 5, 1), BOXES, [0] * 5, [3, 5], method=method)
    case("CropAndResize", rand((2, 4, 5, 2)), INNER, [1, 0], [3, 2], method=method, grad=[0])
case("CropAndResizeGradImage", rand((5, 4, 4, 150)), BOXES, PICTURES, [2, 6, 7, 150], T=f32)
case("CropAndResizeGradImage", rand((5, 2, 2, 1)), BOXES, PICTURES, [2, 6, 7, 1], T=f16)
for size in ([1, 1], [3, 4]):
    case("CropAndResize", rand((2, 4, 5, 2)), INNER, [1, 0], size, grad=True)
    case("CropAndResizeGradBoxes", rand((5, *size, 3)), rand((2, 6, 7, 3), u8), BOXES, PICTURES)
for t in [f16, f64, u8, u16, *SIGNED]:
    case("CropAndResize", rand((2, 3, 3, 2), t), INNER, [1, 0], [2, 3])
case("CropAndResize", rand((2, 1, 1, 2)), BOXES, PICTURES, [2, 2])
case("CropAndResize", rand((2, 3, 3, 2)), rand((0, 4)), rand(0, i32), [2, 2], feed="all")
case("CropAndResize", rand((2, 3, 3, 0)), INNER, [0, 1], [2, 2])
for boxes, pictures, size in (
    (INNER, [0, 2], [2, 2]),
    (INNER, [-1, 0], [2, 2]),
    (INNER, [0], [2, 2]),
    (rand((2, 3)), [0, 1], [2, 2]),
    (INNER, [0, 1], [0, 2]),
    (INNER, [0, 1], [2]),
    (INNER * np.float32("inf"), [0, 1], [2, 2]),
):
    case("CropAndResize", rand((2, 3, 3, 1)), boxes, pictures, size, fails=True)
case("CropAndResize", rand((2, 0, 3, 1)), INNER, [0, 1], [2, 2], fails=True)
case("CropAndResizeGradImage", rand((2, 2, 2, 1)), INNER, [0, 2], [2, 3, 3, 1], T=f32, fails=True)
case("CropAndResizeGradImage", rand((2, 2, 2, 1)), INNER, [0, 1], [2, 3, 3, 2], T=f32, fails=True)
case("CropAndResizeGradImage", rand((2, 2, 2, 1)), INNER, [0, 1], [2, 3, 3], T=f32, fails=True)
case("CropAndResizeGradBoxes", rand((3, 2, 2, 1)), rand((2, 3, 3, 1)), INNER, [0, 1], fails=True)
case("CropAndResizeGradBoxes", rand((2, 2, 2, 1)), rand((2, 3, 3, 1)), INNER, [0, 5], fails=True)

WARP = "ImageProjectiveTransformV3"
# Binary fractions: builds of TensorFlow differ in how they round the others.
TRANSFORMS = array(
    [
        [0.75, -0.625, 2, 0.625, 0.75, -1.5, 0, 0],
        [3, 0.5, -24, -0.5, 4, -19.5, 0, 0],
        [1, 0.25, 0, 0.125, 1, 0, -0.25, 0.125],
        [1, 0, -14, 0, 1, -12, 0, 0],
    ],
    f32,
)
for interpolation in ("NEAREST", "BILINEAR"):
    for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
        how = {"interpolation": interpolation, "fill_mode": mode}
        case(WARP, rand((4, 6, 7, 3)), TRANSFORMS, const([15, 17]), 0.5, **how)
        case("ImageProjectiveTransformV2", rand((2, 1, 5, 1)), TRANSFORMS[:1], [4, 6], **how)
    for t in [*FLOATS, u8, i32, i64]:
        case(
            WARP,
            rand((2, 6, 7, 2), u8, 0, 99).astype(t),
            TRANSFORMS[:2],
            [5, 5],
            2.75,
            interpolation=interpolation,
        )
    case(
        WARP,
        rand((1, 90, 80, 3), u8, 0, 256),
        TRANSFORMS[:1],
        [100, 70],
        0.0,
        interpolation=interpolation,
    )
    case(
        WARP,
        rand((1, 3, 3, 1)),
        array([[1, 0, 1e30, 0, 1, 0, 0, 0]], f32),
        [2, 2],
        0.5,
        interpolation=interpolation,
    )
    case(
        WARP,
        rand((1, 3, 3, 1)),
        array([[1, 0, np.nan, 0, 1, 0, 0, 0]], f32),
        [2, 2],
        0.5,
        interpolation=interpolation,
    )
    case(WARP, rand((1, 0, 3, 1)), TRANSFORMS[:1], [2, 2], 0.5, interpolation=interpolation)
    case(
        WARP,
        rand((0, 3, 3, 1)),
        TRANSFORMS[:1],
        [2, 2],
        0.5,
        interpolation=interpolation,
        feed="all",
    )
RIGID = array([[1, 0, 0.25, 0, 1, -1.5, 0, 0], [0, -1, 3, 1, 0, 0.5, 0, 0]], f32)
case(WARP, rand((2, 4, 5, 2)), RIGID, [5, 4], 0.5, interpolation="BILINEAR", grad=[0])
case(
    "ImageProjectiveTransformV2",
    rand((2, 4, 5, 2)),
    RIGID[1:],
    [4, 5],
    interpolation="BILINEAR",
    grad=[0],
)
for shape, transforms, size, fill in (
    ((2, 3, 3), (1, 8), [2, 2], 0.0),
    ((2, 3, 3, 1), (3, 8), [2, 2], 0.0),
    ((2, 3, 3, 1), (2, 9), [2, 2], 0.0),
    ((2, 3, 3, 1), (1, 8), [0, 2], 0.0),
    ((2, 3, 3, 1), (1, 8), [2], 0.0),
    ((2, 3, 3, 1), (1, 8), [2, 2], [0.0, 1.0]),
):
    case(WARP, rand(shape), rand(transforms), size, fill, interpolation="NEAREST", fails=True)
case(WARP, rand((1, 3, 3, 1)), RIGID[:1], [2, 2], 0.0, interpolation="CUBIC", nonsense=True)
case(
    WARP,
    rand((1, 3, 3, 1)),
    RIGID[:1],
    [2, 2],
    0.0,
    interpolation="NEAREST",
    fill_mode="EDGE",
    nonsense=True,
)

for kernel in (
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "MitchellCubic",
):
    for antialias in (False, True):
        how = {"kernel_type": kernel, "antialias": antialias}
        case(
            "ScaleAndTranslate",
            rand((2, 12, 7, 3)),
            const([4, 16]),
            [1 / 3, 16 / 7],
            [0.0, 0.0],
            **how,
        )
        case("ScaleAndTranslate", rand((1, 6, 9, 5)), [9, 7], [1.3, 0.5], [2.0, -0.75], **how)
        case(
            "ScaleAndTranslateGrad",
            rand((2, 9, 7, 2)),
            rand((2, 6, 9, 2)),
            [1.3, 0.5],
            [2.0, -0.75],
            **how,
        )
for t in [*FLOATS, u8, u16, *SIGNED]:
    case("ScaleAndTranslate", rand((1, 4, 4, 1), t), [3, 5], [0.75, 1.25], [0.0, 0.0])
case(
    "ScaleAndTranslate",
    rand((2, 150, 130, 3), u8, 0, 256),
    [60, 200],
    [0.4, 200 / 130],
    [0.0, 0.0],
    kernel_type="triangle",
)
case("ScaleAndTranslate", rand((0, 4, 4, 1)), [3, 5], [1.0, 1.0], [0.0, 0.0], feed="all")
case("ScaleAndTranslate", rand((2, 4, 5, 2)), [3, 7], [0.75, 1.4], [0.5, 0.0], grad=[0])
for shape, size, scale in (
    ((4, 4, 1), [3, 3], [1.0, 1.0]),
    ((1, 0, 4, 1), [3, 3], [1.0, 1.0]),
    ((1, 4, 4, 0), [3, 3], [1.0, 1.0]),
    ((1, 4, 4, 1), [3, 0], [1.0, 1.0]),
    ((1, 4, 4, 1), [3, 3], [0.0, 1.0]),
    ((1, 4, 4, 1), [3, 3], [1.0]),
):
    case("ScaleAndTranslate", rand(shape), size, scale, [0.0, 0.0], fails=True)
case(
    "ScaleAndTranslate",
    rand((1, 4, 4, 1)),
    [3, 3],
    [1.0, 1.0],
    [0.0, 0.0],
    kernel_type="sinc",
    fails=True,
)
case(
    "ScaleAndTranslateGrad", rand((1, 4, 4, 1)), rand((4, 4, 1)), [1.0, 1.0], [0.0, 0.0], fails=True
)

ZERO = {"uniform_noise": False, "noise": "zero"}
for op in ("ExtractGlimpse", "ExtractGlimpseV2"):
    for centered in (False, True):
        for normalized in (False, True):
            offsets = rand((12, 2), f32, -1.3, 1.3) * (1 if normalized else 7)
            for size in ([3, 4], [9, 2]):
                case(
                    op,
                    rand((12, 7, 8, 2)),
                    const(size),
                    offsets,
                    centered=centered,
                    normalized=normalized,
                    **ZERO,
                )
    case(op, rand((1, 7, 8, 2)), [2, 2], [[0.0, 0.0]], feed="all")
    case(op, rand((1, 7, 8, 2)), [0, 2], [[0.0, 0.0]])
    for shape, size, offsets in (
        ((7, 8, 2), [2, 2], (1, 2)),
        ((1, 7, 8, 2), [2], (1, 2)),
        ((1, 7, 8, 2), [-1, 2], (1, 2)),
        ((1, 7, 8, 2), [2, 2], (2, 2)),
        ((1, 7, 8, 2), [2, 2], (1, 3)),
    ):
        case(op, rand(shape), size, rand(offsets), fails=True)
    case(op, rand((1, 7, 8, 2)), [2, 2], rand((1, 2)), noise="zero", fails=True)
    case(
        op, rand((1, 7, 8, 2)), [2, 2], rand((1, 2)), uniform_noise=False, noise="pink", fails=True
    )


@program(["uniform", "gaussian"])
def noise_is_like_the_picture(g, noise):
    picture = (array([1, 3, 3, 5], f32)[:, None] + array([0, 10], f32)).reshape(1, 2, 2, 2)
    glimpse = g.ExtractGlimpseV2(
        picture, [200, 200], [[900.0, 900.0]], uniform_noise=False, noise=noise
    )
    axes = const([0, 1, 2])
    g.run(*(g.Round(statistic(glimpse, axes)) for statistic in (g.Min, g.Mean, g.Max)))
