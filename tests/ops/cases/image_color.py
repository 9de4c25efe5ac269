"""Colour spaces and adjustments, and drawing boxes."""

import numpy as np
from harness import FLOATS, array, case, f16, f32, f64, rand, unknown

CORNERS = array([[[r, g, b] for r in (0, 0.5, 1) for g in (0, 0.5, 1) for b in (0, 0.5, 1)]], f32)

for op in ("RGBToHSV", "HSVToRGB"):
    for t in FLOATS:
        case(op, rand((2, 5, 3), t, 0, 1))
    for pixels in (CORNERS, rand((40, 3), f64), rand(3), rand((0, 3)), rand((9001, 3), f32, 0, 1)):
        case(op, pixels)
    case(op, unknown(rand((2, 3)), 1))
    for shape in ((), (2, 4)):
        case(op, rand(shape), fails=True)
case("RGBToHSV", rand((3, 4, 3), f64, 0.1, 1), grad=True)
case("RGBToHSV", rand((8, 3), f64), grad=True)

for op, amounts in (
    ("AdjustHue", (0.0, 0.3, -0.45, 1.0, -2.25)),
    ("AdjustSaturation", (0.0, 0.4, 1.7, -1.0)),
    ("AdjustContrastv2", (0.0, 0.4, -2.0)),
):
    for amount in amounts:
        case(op, rand((2, 4, 5, 3), f32, 0, 1), amount)
        case(op, rand((4, 5, 3)), amount)
        case(op, CORNERS, amount)
    case(op, rand((2, 1, 70, 90, 3), f32, 0, 255), 0.6)
    case(op, rand((0, 2, 2, 3)), 0.5, feed="all")
    case(op, rand((2, 3)), 0.5, fails=True)
    case(op, rand((2, 2, 3)), [0.5, 0.5], fails=True)
for op in ("AdjustHue", "AdjustSaturation"):
    case(op, rand((2, 2, 4)), 0.5, fails=True)
case("AdjustContrastv2", rand((2, 3, 4, 7)), 1.5)
case("AdjustContrastv2", array([[[1, np.inf, np.nan], [2, 0, 1]]], f32), 1.5)

BOXES = np.concatenate([rand((2, 12, 2), f32, -0.4, 0.7), rand((2, 12, 2), f32, 0.3, 1.4)], 2)
for t in (f16, f32):
    for channels in (1, 3, 4):
        case("DrawBoundingBoxes", rand((2, 9, 11, channels), t), BOXES)
        for colors in (3, 0):
            case("DrawBoundingBoxesV2", rand((2, 9, 11, channels), t), BOXES, rand((colors, 4)))
case(
    "DrawBoundingBoxes",
    rand((1, 5, 5, 3)),
    [[[2.0, 2, 3, 3], [-3, -3, -2, -2], [-9, 0.5, 1e9, 0.5], [np.nan, 0, 0.5, 1]]],
)
case("DrawBoundingBoxes", rand((1, 5, 5, 3)), rand((1, 0, 4)), feed="all")
case("DrawBoundingBoxes", rand((1, 5, 5, 2)), rand((1, 1, 4)), fails=True)
case("DrawBoundingBoxes", rand((5, 5, 3)), rand((1, 1, 4)), fails=True)
case("DrawBoundingBoxes", rand((1, 5, 5, 3)), rand((1, 1, 3)), fails=True)
case("DrawBoundingBoxes", rand((2, 5, 5, 3)), rand((1, 1, 4)), nonsense=True)
for shape in ((2, 2), (4,)):
    case("DrawBoundingBoxesV2", rand((1, 5, 5, 3)), rand((1, 1, 4)), rand(shape), fails=True)
