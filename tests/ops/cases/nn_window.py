"""Pooling and depthwise convolution."""

from harness import (
    FLOATS,
    REALS,
    bf16,
    i64,
    array,
    case,
    const,
    distinct,
    f32,
    f64,
    rand,
    special,
    u32,
    u64,
    unknown,
)


def nhwc(height, width=None):
    return [1, height, height if width is None else width, 1]


def window(size, stride, padding="VALID"):
    return {"ksize": nhwc(size), "strides": nhwc(stride), "padding": padding}


def explicit(top, bottom, left, right):
    return {"padding": "EXPLICIT", "explicit_paddings": [0, 0, top, bottom, left, right, 0, 0]}


for op, dtypes in (("MaxPool", [t for t in REALS if t not in (u32, u64)]), ("AvgPool", FLOATS)):
    for t in dtypes:
        case(op, rand((2, 5, 6, 3), t), **window(3, 2, "SAME"))
    for channels in (1, 7, 8, 9, 16, 33, 65):
        case(op, rand((2, 5, 6, channels)), **window(2, 2))
    for padding in ("VALID", "SAME"):
        for size, stride in ((1, 1), (1, 3), (2, 1), (3, 2), (4, 3), (7, 1)):
            case(op, rand((2, 7, 8, 5)), **window(size, stride, padding))
        uneven = {"ksize": nhwc(2, 3), "strides": nhwc(2, 1), "padding": padding}
        case(op, distinct((2, 5, 4, 2), f64), **uneven, grad=True, feed="all")
        case(op, rand((0, 4, 4, 2)), **window(2, 2, padding))
    case(op, rand((2, 60, 60, 40)), **window(3, 2, "SAME"))
    case(op, rand((1, 2, 3, 2)), **window(9, 1, "SAME"))
    case(op, unknown(rand((1, 4, 4, 2)), 0, 2), **window(2, 2))
    case(op, unknown(rand((1, 2, 2, 2))), **window(3, 1))
    case(op, rand((1, 2, 2, 2)), **window(5, 1), fails=True)
    case(op, rand((4, 4, 2)), **window(2, 2), fails=True)
    for change in (
        {"ksize": nhwc(0)},
        {"ksize": nhwc(-1)},
        {"strides": nhwc(0)},
        {"ksize": [2, 1, 1, 1]},
        {"strides": [2, 1, 1, 1]},
        {"ksize": [1, 2, 2, 2]},
        {"ksize": [1, 2, 2, 1, 1]},
    ):
        case(op, rand((2, 4, 4, 2)), **window(2, 2) | change, fails=True)
    for t in (f32, f64):
        pairs = array([[a, b] for a in special(t) for b in special(t)], t)
        case(op, pairs[None, :, :, None], ksize=nhwc(1, 2), strides=nhwc(1), padding="VALID")

case("MaxPool", distinct((1, 5, 5, 3), f64), **window(3, 2) | explicit(1, 2, 0, 1), grad=True)
case("MaxPool", rand((1, 5, 5, 9)), **window(3, 2) | explicit(1, 1, 1, 1))
case("MaxPool", rand((1, 5, 5, 3)), **window(2, 2) | explicit(3, 0, 0, 0), fails=True)
case("MaxPool", rand((2, 3, 3, 6)), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
case(
    "MaxPool",
    rand((2, 3, 3, 7)),
    ksize=[1, 1, 1, 3],
    strides=[1, 1, 1, 3],
    padding="SAME",
    fails=True,
)
case(
    "MaxPoolV2",
    distinct((1, 5, 5, 2), f64),
    nhwc(3),
    nhwc(2),
    padding="SAME",
    grad=True,
    feed="all",
)
for sizes, strides in (([1, 2, 2], nhwc(1)), (nhwc(0), nhwc(1)), ([2, 1, 1, 1], nhwc(1))):
    case("MaxPoolV2", rand((2, 4, 4, 2)), sizes, strides, padding="VALID", fails=True)


def pooled_pair(t, channels=3, values=rand):
    """An image and what a window of 2 with a stride of 2 makes of it."""
    image = values((2, 4, 6, channels), t)
    return image, image.reshape(2, 2, 2, 3, 2, channels).max((2, 4))


for t in REALS:
    image, pooled = pooled_pair(t)
    case("MaxPoolGrad", image, pooled, rand(pooled.shape, t), **window(2, 2))
    case("MaxPoolGradGrad", image, pooled, rand(image.shape, t), **window(2, 2))
image, pooled = pooled_pair(f32, 70)
case("MaxPoolGrad", image, pooled, rand(pooled.shape), **window(2, 2), feed="all")
image, pooled = pooled_pair(f64, 2, distinct)
for op, shape in (("MaxPoolGrad", pooled.shape), ("MaxPoolGradGrad", image.shape)):
    inputs = image, pooled, rand(shape, f64)
    case(op, *inputs, **window(2, 2), grad=[2])
    case(op + "V2", *inputs, nhwc(2), nhwc(2), padding="VALID", grad=[2], feed="all")
    case(op, image, pooled, rand((2, 3, 3, 2), f64), **window(2, 2), fails=True)
    case(op, image, image, rand(shape, f64), **window(2, 2), fails=True)
for t in FLOATS:
    case("AvgPoolGrad", const([2, 5, 6, 9]), rand((2, 3, 3, 9), t), **window(3, 2, "SAME"))
case("AvgPoolGrad", [1, 5, 5, 2], rand((1, 2, 2, 2), f64), **window(2, 2), grad=True)
case("AvgPoolGrad", [1, 5, 5, 2], rand((1, 3, 2, 2)), **window(2, 2), nonsense=True)
case("AvgPoolGrad", [1, 5, 5], rand((1, 2, 2, 2)), **window(2, 2), fails=True)
case("AvgPoolGrad", [1, -5, 5, 2], rand((1, 2, 2, 2)), **window(2, 2), fails=True)

DEPTHWISE = "DepthwiseConv2dNative"


def depthwise(image, taps, stride=1, padding="SAME", t=f32, multiplier=1, **options):
    weights = rand((*taps, image[-1], multiplier), t, -0.5, 0.5)
    case(DEPTHWISE, rand(image, t), weights, strides=nhwc(stride), padding=padding, **options)


for t in FLOATS:
    depthwise((2, 5, 6, 9), (3, 3), t=t)
    depthwise((2, 5, 6, 3), (2, 3), 2, t=t, multiplier=3)
    options = {"strides": nhwc(2), "padding": "SAME"}
    dy = rand((2, 2, 3, 70), t)
    case(DEPTHWISE + "BackpropInput", const([2, 4, 5, 35]), rand((3, 3, 35, 2), t), dy, **options)
    case(DEPTHWISE + "BackpropFilter", rand((2, 4, 5, 70), t), [3, 3, 70, 1], dy, **options)
for size in (1, 3, 5, 7):
    for stride in (1, 2, 3):
        for padding in ("SAME", "VALID"):
            for width, channels in ((7, 16), (16, 17), (23, 7), (30, 40)):
                depthwise((2, 8, width, channels), (size, size), stride, padding)
for padding in ({"padding": "SAME"}, {"padding": "VALID"}, explicit(0, 3, 2, 1)):
    for multiplier in (1, 2):
        depthwise((2, 4, 5, 2), (2, 3), 2, t=f64, multiplier=multiplier, grad=True, **padding)
depthwise((1, 14, 14, 24), (3, 3), 2, **explicit(0, 1, 0, 1))
depthwise((1, 9, 9, 24), (3, 3), **explicit(4, 4, 4, 4))
depthwise((2, 56, 56, 48), (3, 3))
depthwise((1, 1, 40, 16), (1, 5), feed="all")

depthwise((0, 4, 4, 2), (3, 3))
depthwise((1, 2, 2, 2), (5, 5), padding="VALID", fails=True)
IMAGE, FILTER, DY = rand((1, 4, 4, 2), f64), rand((2, 2, 2, 2), f64), rand((1, 3, 3, 4), f64)
VALID = {"strides": nhwc(1), "padding": "VALID"}
for strides in (nhwc(1, 2), [2, 1, 1, 1], nhwc(0), [1, 1]):
    case(DEPTHWISE, IMAGE, FILTER, strides=strides, padding="SAME", fails=True)
case(DEPTHWISE, IMAGE, rand((2, 2, 3, 1), f64), **VALID, fails=True)
case(DEPTHWISE, IMAGE[0], FILTER, **VALID, fails=True)
case(DEPTHWISE, IMAGE, FILTER[0], **VALID, fails=True)
case(DEPTHWISE + "BackpropInput", [1, 4, 4, 2], FILTER, DY, **VALID, grad=True)
case(DEPTHWISE + "BackpropFilter", IMAGE, const([2, 2, 2, 2]), DY, **VALID, grad=True)
for sizes in ([1, 5, 4, 2], [2, 4, 4, 2], [1, 4, 4], [1, -4, 4, 2], [1, 4, 4, 3]):
    case(DEPTHWISE + "BackpropInput", sizes, FILTER, DY, **VALID, fails=True)
for sizes in ([3, 2, 2, 2], [2, 2, 2, 1], [2, 2, 2], [2, 2, -2, 2]):
    case(DEPTHWISE + "BackpropFilter", IMAGE, sizes, DY, **VALID, fails=True)

for whole_batch in (False, True):
    options = window(3, 2, "SAME") | {"include_batch_in_index": whole_batch}
    for t in REALS:
        case("MaxPoolWithArgmax", rand((2, 5, 6, 3), t), **options)
    case("MaxPoolWithArgmax", rand((2, 5, 6, 70)), **options, feed="all")
    case("MaxPoolWithArgmax", distinct((2, 4, 3, 2), f64), **options, grad=True)
    case("MaxPoolWithArgmax", rand((5, 6, 2)), **options, fails=True)
    unpool = "MaxPoolGradWithArgmax", rand((1, 2, 2, 2)), rand((1, 1, 1, 2))
    case(*unpool, array([[[[6, 6]]]], i64), **options)
    case(*unpool, array([[[[0, 8]]]], i64), **options, nonsense=True)
    case(*unpool, array([0, 1], i64), **options, fails=True)

for op in ("MaxPool3D", "AvgPool3D"):
    for padding in ("VALID", "SAME"):
        options = {"ksize": [1, 3, 2, 4, 1], "strides": [1, 2, 1, 3, 1], "padding": padding}
        case(op, rand((2, 6, 5, 8, 9)), **options, feed="all")
        case(op, rand((2, 6, 5, 8, 3), bf16), **options)
        case(op, rand((0, 6, 5, 8, 3)), **options)
        case(op, distinct((1, 4, 3, 4, 1)), **options, grad=True)
    case(op, rand((6, 5, 8, 3)), **options, fails=True)
    for sizes in ([1, 0, 1, 1, 1], [2, 1, 1, 1, 1], [1, 1, 1, 1, 2], [1] * 6):
        case(op, rand((2, 3, 3, 3, 2)), **options | {"ksize": sizes}, fails=True)
CUBES = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 2, 2, 1], "padding": "VALID"}
volume = rand((2, 2, 2, 4, 3)).round()
peaks = volume.reshape(2, 1, 2, 1, 2, 2, 2, 3).max((2, 4, 6))
case("MaxPool3DGrad", volume, peaks, rand(peaks.shape), **CUBES)
case("MaxPool3DGrad", volume, peaks, volume, **CUBES, fails=True)
case("AvgPool3DGrad", list(volume.shape), peaks, **CUBES, feed="all", grad=True)
case("AvgPool3DGrad", [2, 2, 2, 4], peaks, **CUBES, fails=True)
