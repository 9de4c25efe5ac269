"""Convolutions in two and three dimensions, and their adjoints."""

import numpy as np
from harness import FLOATS, array, case, const, f32, f64, i32, rand, unknown

OPS = {
    2: ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    3: ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
}


def output_size(size, taps, stride, dilation, padding):
    if padding == "SAME":
        return -(-size // stride)
    total = 0 if padding == "VALID" else sum(padding)
    return (size + total - (taps - 1) * dilation - 1) // stride + 1


def convolution(
    image, filters, strides=1, padding="SAME", dilations=1, t=f32, adjoints=True, **options
):
    """Cases for a convolution and its adjoints. `padding` may be a pair for each spatial axis."""
    rank = len(image) - 2
    strides, dilations = (np.broadcast_to(x, rank).tolist() for x in (strides, dilations))
    paddings = [padding] * rank if isinstance(padding, str) else padding
    spatial = list(map(output_size, image[1:-1], filters, strides, dilations, paddings))

    def arrange(batch, middle, channels):
        return [batch, *middle, channels]

    options.update(strides=arrange(1, strides, 1), dilations=arrange(1, dilations, 1))
    options["padding"] = padding if isinstance(padding, str) else "EXPLICIT"
    if not isinstance(padding, str):
        options["explicit_paddings"] = [
            n for pair in arrange((0, 0), padding, (0, 0)) for n in pair
        ]
    x = rand(tuple(arrange(image[0], image[1:-1], image[-1])), t)
    dy = rand(tuple(arrange(image[0], spatial, filters[-1])), t)
    w = rand(filters, t)
    forward, for_input, for_filter = OPS[rank]
    case(forward, x, w, **options)
    if adjoints:
        case(for_input, const(list(x.shape)), w, dy, **options)
        case(for_filter, x, const(list(filters)), dy, **options)


for t in FLOATS:
    convolution((2, 5, 4, 3), (3, 2, 3, 5), 2, t=t)
    convolution((1, 3, 4, 3, 2), (2, 2, 3, 2, 3), t=t)
convolution((2, 5, 4, 3), (3, 2, 3, 5), t=i32, adjoints=False)
for padding in ["SAME", "VALID", [(1, 2), (0, 3)]]:
    for strides in [1, 2, (3, 1), (2, 5)]:
        for taps in [(1, 1), (2, 2), (3, 3), (1, 4)]:
            convolution((2, 7, 8, 3), (*taps, 3, 5), strides, padding)
    # The reference has no dilated or grouped adjoints, so finite differences check those.
    for strides in [1, 2]:
        convolution((1, 9, 8, 2), (3, 2, 2, 3), strides, padding, (2, 3), adjoints=False)
        convolution((1, 7, 6, 1), (3, 2, 1, 2), strides, padding, (2, 3), f64, False, grad=True)
    convolution((2, 3, 4, 4), (2, 2, 2, 6), 2, padding, t=f64, adjoints=False, grad=True)
    convolution((1, 5, 4, 2), (3, 2, 2, 3), (2, 1), padding, t=f64, grad=True)
for padding in ["SAME", "VALID"]:
    convolution((2, 5, 6, 4, 3), (2, 3, 2, 3, 5), (1, 2, 3), padding)
    convolution((1, 3, 4, 3, 2), (2, 2, 2, 2, 2), (1, 2, 1), padding, t=f64, grad=True)
for channels in [1, 7, 8, 9, 16, 17, 33, 130]:
    convolution((1, 6, 5, channels), (3, 3, channels, channels + 1))
convolution((3, 40, 41, 32), (3, 3, 32, 8))
convolution((1, 70, 70, 32), (3, 3, 32, 4))
convolution((1, 2, 2, 3), (5, 5, 3, 2))
convolution((0, 4, 4, 3), (3, 3, 3, 2))
for group_inputs, outputs in [(1, 6), (2, 9), (3, 64)]:
    convolution((2, 5, 5, 6), (3, 3, group_inputs, outputs), adjoints=False)
convolution((1, 5, 5, 6), (3, 3, 2, 9), t=f64, adjoints=False)

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}
x, w, dy = rand((1, 4, 4, 3)), rand((3, 3, 3, 2)), rand((1, 4, 4, 2))
spoiled = rand((1, 6, 6, 3))
spoiled[0, 0, 0, 0], spoiled[0, 5, 5, 1] = np.nan, np.inf
case("Conv2D", spoiled, w, **SAME)
case("Conv2D", unknown(x), unknown(w), **SAME)
case("Conv2D", unknown(x, 1, 3), unknown(w, 1), **VALID)
case("Conv2D", unknown(rand((1, 2, 4, 3))), w, **VALID)
case("Conv2DBackpropInput", [4, 4], w, dy, feed="all", **SAME)
case("Conv2DBackpropInput", [1, 4, 4, 3], w, dy, feed="all", **SAME)
case("Conv2DBackpropFilter", x, [3, 3, 3, 2], dy, feed="all", **SAME)

case("Conv2D", rand((4, 4, 3)), w, fails=True, **SAME)
case("Conv2D", x, rand((3, 3, 2)), fails=True, **SAME)
case("Conv2D", x, rand((3, 3, 2, 2)), fails=True, **SAME)
case("Conv2D", x, rand((3, 3, 1, 2)), fails=True, **SAME)
case("Conv2D", x, rand((3, 3, 0, 2)), fails=True, **SAME)
case("Conv2D", x, rand((6, 3, 3, 2)), fails=True, **VALID)
for strides in [[1, 1, 1], [1, 0, 1, 1], [2, 1, 1, 1]]:
    case("Conv2D", x, w, strides=strides, padding="SAME", fails=True)
case("Conv2D", x, w, dilations=[1, 1, 1, 2], fails=True, **SAME)
case("Conv2D", x, w, strides=[1, 1, 1, 1], padding="EXPLICIT", fails=True)
case("Conv3D", x, w, strides=[1, 1, 1, 1, 1], padding="SAME", fails=True)
for sizes in [[1, 5, 4, 3], [2, 4, 4, 3], [1, 4, 4, 4], [1, 4, 4], [1, -4, 4, 3]]:
    case("Conv2DBackpropInput", array(sizes, i32), w, dy, fails=True, **SAME)
for sizes in [[3, 3, 3, 3], [3, 3, 2, 2], [3, 3, 3], [3, -3, 3, 2]]:
    case("Conv2DBackpropFilter", x, array(sizes, i32), dy, fails=True, **SAME)
case("Conv2DBackpropFilter", x, [3, 3, 3, 2], dy, fails=True, **VALID)

# Empty operands, and steps that are far longer than the image.
for image, filters in [((1, 0, 4, 3), (3, 3, 3, 2)), ((1, 4, 4, 3), (3, 3, 3, 0))]:
    gradient = rand((*image[:3], filters[3]))
    case("Conv2DBackpropInput", const(list(image)), rand(filters), gradient, **SAME)
    # For an image without pixels, the reference leaves the filter's gradient uninitialized.
    case("Conv2DBackpropFilter", rand(image), const(list(filters)), gradient, values=False, **SAME)
case("Conv2D", rand((1, 0, 4, 3)), w, **SAME)
case("Conv2D", x, rand((3, 3, 3, 0)), **SAME)
case("Conv2D", x, rand((0, 3, 3, 2)), fails=True, **SAME)
case("Conv2D", rand((1, 4, 4, 0)), rand((3, 3, 0, 2)), fails=True, **SAME)
convolution((2, 5, 4, 3), (2, 2, 3, 2), 2**30, "VALID")
convolution((2, 5, 4, 3), (1, 2, 3, 2), 1, "SAME", (2**30, 1), adjoints=False)
convolution((1, 5, 4, 3), (3, 3, 3, 2), 1, "SAME", 40, adjoints=False)
