"""Non-maximum suppression."""

import numpy as np
from harness import array, case, const, f16, f32, i32, rand, special


def boxes(*shape, t=f32):
    """Some have their corners the other way round, or reach outside the unit square."""
    corners = rand((*shape, 2), f32, -0.1, 0.8)
    return np.concatenate([corners, corners + rand((*shape, 2), f32, -0.1, 0.5)], -1).astype(t)


def tied(shape, levels, t=f32):
    return (rand(shape, i32, 0, levels) / levels).astype(t)


def every_version(b, scores, most, iou=0.3, **options):
    t = scores.dtype
    iou, least = array(iou, t), array(0.1, t)
    if t == f32:
        case("NonMaxSuppression", b, scores, most, iou_threshold=float(iou), **options)
    case("NonMaxSuppressionV2", b, scores, most, iou, **options)
    case("NonMaxSuppressionV3", b, scores, most, iou, least, **options)
    for pad in (False, True):
        case(
            "NonMaxSuppressionV4",
            b,
            scores,
            most,
            iou,
            least,
            pad_to_max_output_size=pad,
            **options,
        )
        for sigma in (0, 0.4):
            case(
                "NonMaxSuppressionV5",
                b,
                scores,
                most,
                iou,
                least,
                array(sigma, t),
                pad_to_max_output_size=pad,
                **options,
            )


for t in (f16, f32):
    every_version(boxes(60, t=t), rand(60, t), 70)
    every_version(boxes(200, t=t), tied(200, 4, t), const(20))
every_version(boxes(0), rand(0), 3, feed="unknown")
every_version(boxes(5), rand(5), 0)
every_version(boxes(15), special(f32), 15, iou=1)
every_version(tied((40, 4), 3), tied(40, 3), 40, iou=0.5)
every_version(tied((40, 4), 3), rand(40), 40, iou=0)
every_version(
    array([[0, 0, 1, 1], [0, 0, np.nan, 1], [0, 0, np.inf, 1], [0, 0, 1, 0.9]], f32),
    array([0.9, 0.8, 0.7, 0.6], f32),
    4,
)
case("NonMaxSuppressionV3", boxes(50, t=f16), rand(50, f16), 50, 0.3, 0.1)
case("NonMaxSuppressionV3", boxes(50), rand(50), 50, array(0.3, f16), array(0.1, f16))
case("NonMaxSuppressionV3", boxes(5000), rand(5000), 300, 0.5, -np.inf)
every_version(rand((3, 3)), rand(3), 2, fails=True)
every_version(boxes(3), rand(4), 2, fails=True)
case("NonMaxSuppressionV3", boxes(3), rand(3), [2], 0.5, 0.0, fails=True)
case("NonMaxSuppressionV3", boxes(3), rand(3), 2, [0.5], 0.0, fails=True)
case("NonMaxSuppressionV3", boxes(3), rand(3), -1, 0.5, 0.0, fails=True)
for iou in (-0.1, 1.1, np.nan):
    case("NonMaxSuppressionV3", boxes(3), rand(3), 2, iou, 0.0, fails=True)
case("NonMaxSuppression", boxes(3), rand(3), 2, iou_threshold=2.0, fails=True)
case("NonMaxSuppressionV5", boxes(3), rand(3), 2, 0.5, 0.0, -1.0, fails=True)

case("NonMaxSuppressionWithOverlaps", rand((30, 30)), tied(30, 5), 30, 1.5, 0.1, feed="all")
case("NonMaxSuppressionWithOverlaps", rand((0, 0)), rand(0), 3, 0.5, 0.1)
case("NonMaxSuppressionWithOverlaps", rand((3, 4)), rand(3), 3, 0.5, 0.1, fails=True)
case("NonMaxSuppressionWithOverlaps", rand((3, 3)), rand(4), 3, 0.5, 0.1, fails=True)

COMBINED = "CombinedNonMaxSuppression"
for forms in (1, 3):
    for pad in (False, True):
        case(
            COMBINED,
            boxes(2, 30, forms),
            rand((2, 30, 3)),
            4,
            20,
            0.3,
            0.0,
            pad_per_class=pad,
            clip_boxes=pad,
            feed="all",
        )
for count, classes, levels in ((5, 2, 2), (40, 3, 4), (300, 7, 9), (2000, 20, 300), (64, 9, 1)):
    case(
        COMBINED,
        boxes(2, count, 1),
        tied((2, count, classes), levels),
        25,
        100,
        0.5,
        -0.5,
        exact=True,
    )
case(COMBINED, boxes(1, 9, 1), rand((1, 9, 2), f32, -3, 1), 9, 30, 0.2, -2.5)
case(COMBINED, boxes(1, 5, 1), special(f32).reshape(1, 5, 3), 9, 30, 0.9, -0.7)
for batch, count, classes in ((0, 3, 2), (2, 0, 2), (2, 3, 0)):
    case(COMBINED, boxes(batch, count, 1), rand((batch, count, classes)), 2, 3, 0.5, 0.0)
for shape in ((1, 4, 2, 4), (1, 5, 1, 4), (2, 4, 1, 4), (1, 4, 1, 3), (1, 4, 4)):
    case(COMBINED, rand(shape), rand((1, 4, 3)), 2, 3, 0.5, 0.0, fails=True)
for limits in ((0, 3, 0.5), (2, 0, 0.5), (2, 3, 1.5), (2, [3], 0.5)):
    case(COMBINED, boxes(1, 4, 1), rand((1, 4, 3)), *limits, 0.0, fails=True)
