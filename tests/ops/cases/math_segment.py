"""Segment reductions and histograms."""

import numpy as np
from harness import (
    FLOATS,
    NUMBERS,
    REALS,
    array,
    c128,
    case,
    const,
    f32,
    f64,
    i16,
    i32,
    i64,
    rand,
    unknown,
)

SORTED = [1, 1, 1, 3, 4, 4]
UNSORTED = [4, 1, -1, 1, 0, 4]
NO_IDS = array([], i32)
WITH_ZEROS = array([0, 2, 3, 5, 0, 0], f64)

for kind in ("Sum", "Prod", "Mean", "Min", "Max"):
    dtypes = REALS if kind in ("Min", "Max") else NUMBERS
    op = "Segment" + kind
    for t in dtypes:
        case(op, rand((6, 3), t), SORTED)
    case(op, rand(6), array(SORTED, i64), feed="all")
    case(op, rand((6, 2, 150)), SORTED)
    case(op, rand((0, 3)), NO_IDS)
    case(op, rand((6, 0)), SORTED)
    case(op, rand((6, 2), f64), SORTED, grad=True)
    for ids in ([1, 0], [-1, 0], [0], [[0, 1]]):
        case(op, rand(2), ids, fails=True)
    case(op, 1.0, [0], fails=True)
    if kind == "Mean":
        continue

    op = "UnsortedSegment" + kind
    for t in dtypes:
        case(op, rand((6, 3), t), UNSORTED, const(6))
    case(op, rand((2, 3, 2)), array(UNSORTED, i64).reshape(2, 3), array(5, i64), feed="all")
    case(op, rand(3), 1, 2)
    case(op, rand((0, 3)), NO_IDS, 2)
    case(op, rand((6, 2), f64), UNSORTED, 6, grad=True)
    case(op, rand((2, 3), f64), array(UNSORTED, i32).reshape(2, 3), 5, grad=True, feed="unknown")
    case(op, rand(6), UNSORTED, 4, fails=True)
    case(op, rand(5), UNSORTED, 5, fails=True)
    case(op, rand(6), UNSORTED, const(-1), fails=True)
    case(op, rand(6), UNSORTED, [5, 5], fails=True)
case("SegmentProd", WITH_ZEROS, SORTED, grad=True)
case("UnsortedSegmentProd", WITH_ZEROS, UNSORTED, 5, grad=True)
case("UnsortedSegmentProd", rand(6, c128), UNSORTED, 5, grad=True)
case("UnsortedSegmentSum", rand(6), array(UNSORTED, i16), 5)
case("UnsortedSegmentSum", rand((5000, 40), i32), rand(5000, i32, -1, 99), 99)
case("SegmentMax", rand((5000, 40)), np.sort(rand(5000, i32, 0, 99)))

INDICES = [3, 0, 3, 2, 1, 0]
for kind in ("Sum", "Mean", "SqrtN"):
    op = "SparseSegment" + kind
    counted = op + "WithNumSegments"
    for t in REALS if kind == "Sum" else FLOATS:
        case(op, rand((4, 300), t), INDICES, SORTED)
    case(op, rand(4), array(INDICES, i64), array(SORTED, i64), feed="all")
    case(op, rand((4, 2)), NO_IDS, NO_IDS)
    case(op, rand((5, 2), f64), INDICES, SORTED, grad=True)
    case(op, rand((3, 2)), INDICES, SORTED, fails=True)
    case(op, rand((4, 2)), INDICES, SORTED[::-1], fails=True)
    case(op, rand((4, 2)), INDICES, SORTED[1:], fails=True)
    case(counted, rand((4, 2, 2)), INDICES, SORTED, 7, feed="all")
    case(counted, rand((4, 2)), NO_IDS, NO_IDS, 3)
    case(counted, rand((5, 2), f64), INDICES, SORTED, 7, grad=True)
    case(counted, rand((4, 2)), INDICES, SORTED, 4, fails=True)
    case(counted, rand((4, 2)), INDICES, SORTED, const(-1), fails=True)
    for backward in (op + "Grad", op + "GradV2"):
        for t in FLOATS:
            case(backward, rand((5, 3), t), [7, 0, 7, 2, 1, 0], SORTED, const(9))
        case(backward, rand((5, 3)), INDICES, SORTED, 4, feed="all")
        case(backward, rand((5, 3)), INDICES, SORTED, 3, fails=True)
        case(backward, rand((4, 3)), INDICES, SORTED, 4, fails=True)

for t in (f32, f64, i32, i64):
    values = rand((4, 9), i32, 0, 8)
    for weights in (array([], t), rand((4, 9), t)):
        case("Bincount", values, const(6), weights)
        case("DenseBincount", values, const(6), weights)
        case("DenseBincount", values.ravel().astype(np.int64), array(9, i64), weights.ravel())
    case("DenseBincount", values, 6, array([], t), binary_output=True)
    case("Bucketize", rand((3, 20), t), boundaries=[-1.0, 0.0, 0.0, 1.5, 4.0])
    case("HistogramFixedWidth", rand((3, 50), t, -9, 9), array([-4, 6], t), 5, feed="all")
for op in ("Bincount", "DenseBincount"):
    case(op, NO_IDS, 3, array([], f32), feed="all")
    case(op, [1, 2], 0, array([], f32))
    case(op, [1, -1], 3, array([], f32), fails=True)
    case(op, [1], const(-1), array([], f32), fails=True)
    case(op, [1, 2], 3, rand(3), fails=True)
case("DenseBincount", rand((1, 1, 1), i32, 0, 2), 3, array([], f32), fails=True)
case("DenseBincount", unknown(rand((2, 3), i32, 0, 2), 0), const(3), array([], f32))
case("Bucketize", [np.nan, np.inf, -np.inf], boundaries=[0.0, 1.0])
case("Bucketize", rand(3), boundaries=[])
case("Bucketize", rand(3), boundaries=[1.0, 0.0], fails=True)
case("HistogramFixedWidth", [np.inf, -np.inf, 1.0], [0.0, 2.0], 2, dtype=i64)
case("HistogramFixedWidth", [np.nan], [0.0, 2.0], 2, fails=True)
case("HistogramFixedWidth", rand(3), [2.0, 0.0], 2, fails=True)
case("HistogramFixedWidth", rand(3), [0.0, 1.0, 2.0], 2, fails=True)
case("HistogramFixedWidth", rand(3), [0.0, 1.0], const(0), fails=True)
