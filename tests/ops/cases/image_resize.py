"""Resizing pictures."""

from harness import FLOATS, case, const, f32, f64, i8, i16, i32, i64, rand, special, u8, u16

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
SIZES = [(1, 1), (3, 4), (7, 9), (14, 18), (20, 5)]

for op in ("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic", "ResizeArea"):
    for mode in MODES[:2] if op == "ResizeArea" else MODES:
        for size in SIZES:
            case(op, rand((2, 7, 9, 3)), const(list(size)), **mode)
        for channels in (1, 2, 4, 5, 8, 19):
            case(op, rand((1, 5, 4, channels)), [8, 3], **mode)
        case(op, rand((1, 1, 1, 2)), [3, 2], **mode)
        case(op, rand((2, 211, 157, 3), u8, 0, 256), [96, 224], **mode)
        if op != "ResizeArea":
            case(op, rand((2, 3, 4, 2)), const([5, 3]), grad=True, **mode)
    for t in [*FLOATS, i8, u8, i16, u16, i32, i64]:
        case(op, rand((1, 4, 4, 2), t), [3, 6])
    case(op, rand((0, 2, 2, 1)), [3, 3], feed="all")
    for shape in ((1, 0, 2, 1), (1, 2, 2, 0), (2, 2, 1)):
        case(op, rand(shape), [3, 3], fails=True)
    for size in ([0, 3], [3, -2], [3], [[3, 3]]):
        case(op, rand((1, 2, 2, 1)), size, fails=True)
for op in ("ResizeNearestNeighbor", "ResizeBilinear"):
    case(op, special(f32).reshape(1, 1, -1, 1), [2, 31])
    case(op, rand((1, 2, 2, 1)), [3, 3], align_corners=True, half_pixel_centers=True, fails=True)

for mode in MODES:
    for size in SIZES:
        gradient = rand((2, *size, 9))
        case("ResizeNearestNeighborGrad", gradient, const([7, 9]), **mode)
        case("ResizeBilinearGrad", gradient, rand((2, 7, 9, 9)), **mode)
        case("ResizeBicubicGrad", gradient, rand((2, 7, 9, 9)), **mode)
for t in [*FLOATS, u8, i8, i32]:
    case("ResizeNearestNeighborGrad", rand((1, 4, 6, 2), t), [3, 3])
for t in FLOATS:
    case("ResizeBilinearGrad", rand((1, 4, 6, 2)), rand((1, 3, 4, 2), t))
case("ResizeBicubicGrad", rand((1, 4, 6, 2)), rand((1, 3, 4, 2), f64))
case("ResizeNearestNeighborGrad", rand((1, 2, 2, 1)), [0, 1], fails=True)
case("ResizeBilinearGrad", rand((2, 2, 1)), rand((1, 2, 2, 1)), fails=True)
case("ResizeBilinearGrad", rand((1, 2, 2, 1)), rand((1, 0, 2, 1)), nonsense=True)
