"""Tensor arrays and stacks."""

from harness import WIDTHS, array, const, f32, f64, i32, i64, program, rand, string, unknown

# The reference has no zeros for an unwritten string.
PLAIN = [t for t in WIDTHS if t != string]


def new(g, size, dtype=f32, **attrs):
    made = g.TensorArrayV3(size, dtype=dtype, **attrs)
    return made[0], made[1]


@program(PLAIN)
def writes_and_reads(g, t):
    handle, flow = new(g, 3, t, element_shape=[2], clear_after_read=False)
    flow = g.TensorArrayWriteV3(handle, 2, rand(2, t), flow)
    reads = [g.TensorArrayReadV3(handle, index, flow, dtype=t) for index in (2, 2, 0)]
    for _ in range(2):
        g.run(*reads, g.TensorArraySizeV3(handle, flow))


@program(PLAIN)
def scatters_and_gathers(g, t):
    handle, flow = new(g, 0, t, dynamic_size=True, identical_element_shapes=True)
    flow = g.TensorArrayScatterV3(handle, [3, 0], rand((2, 4), t), flow)
    g.run(
        g.TensorArrayGatherV3(handle, [0, 1, 3], flow, dtype=t), g.TensorArraySizeV3(handle, flow)
    )
    g.run(g.TensorArrayGatherV3(handle, array([], i32), flow, dtype=t, element_shape=[4]))
    g.run(g.TensorArrayGatherV3(handle, array([], i32), flow, dtype=t), fails=True)
    g.run(g.TensorArrayGatherV3(handle, [0], flow, dtype=t, element_shape=[5]), fails=True)
    g.run(g.TensorArrayWriteV3(handle, 1, rand(5, t), flow), fails=True)


@program(WIDTHS)
def splits_and_concatenates(g, t):
    handle, start = new(g, 3, t)
    rows = g.input(rand((5, 2), t))
    flow = g.TensorArraySplitV3(handle, rows, array([2, 0, 3], i64), start)
    g.run(g.TensorArrayConcatV3(handle, flow, dtype=t))
    g.run(g.TensorArrayReadV3(handle, 2, flow, dtype=t))
    g.run(g.TensorArrayConcatV3(handle, flow, dtype=t, element_shape_except0=[3]), fails=True)
    for lengths in ([2, 3], [1, 1, 1]):
        g.run(g.TensorArraySplitV3(handle, rows, array(lengths, i64), start), fails=True)


@program
def concatenates_nothing(g):
    handle, flow = new(g, 0)
    g.run(g.TensorArrayConcatV3(handle, flow, dtype=f32, element_shape_except0=[3]))
    g.run(g.TensorArrayConcatV3(handle, flow, dtype=f32), fails=True)


@program
def mistakes(g):
    g.run(new(g, -1)[1], fails=True)
    handle, start = new(g, 2)
    flow = g.TensorArrayWriteV3(handle, 0, rand(2), start)
    first = g.TensorArrayReadV3(handle, 0, flow, dtype=f32)
    g.run(g.TensorArrayReadV3(handle, 0, flow, dtype=f32, after=[first]), fails=True)
    for index in (-1, 1, 2):
        g.run(g.TensorArrayReadV3(handle, index, flow, dtype=f32), fails=True)
    for index in (-1, 0, 2):
        g.run(g.TensorArrayWriteV3(handle, index, rand(2), flow), fails=True)
    g.run(g.TensorArrayReadV3(handle, 0, flow, dtype=i32), fails=True)
    g.run(g.TensorArrayWriteV3(handle, 1, rand(2, i32), flow), fails=True)
    g.run(g.TensorArrayScatterV3(handle, unknown([0]), rand((2, 2)), start), fails=True)
    uneven = g.TensorArrayWriteV3(handle, 1, rand(3), flow)
    g.run(g.TensorArrayGatherV3(handle, [0, 1], uneven, dtype=f32), fails=True)
    closed = g.TensorArrayCloseV3(handle, after=[flow])
    g.run(closed)
    g.run(g.TensorArraySizeV3(handle, flow, after=[closed]), fails=True)
    g.TensorArrayWriteV3(new(g, 1, element_shape=[2])[0], 0, rand(3), flow, fails=True)


@program
def a_gradient_array_sums_by_source(g):
    handle, flow = new(g, 2, dynamic_size=True)
    flow = g.TensorArrayScatterV3(handle, [0, 1], rand((2, 3)), flow)
    for source in "aab":
        gradient = g.TensorArrayGradV3(handle, flow, source=source)
        flow = g.TensorArrayWriteV3(gradient[0], 0, rand(3), gradient[1])
    gradient = g.TensorArrayGradV3(handle, flow, source="a")
    g.run(g.TensorArrayGatherV3(gradient[0], [0, 1], gradient[1], dtype=f32))
    g.run(g.TensorArrayWriteV3(gradient[0], 1, rand(4), gradient[1]), fails=True)
    g.run(g.TensorArrayWriteV3(handle, 2, rand(3), flow), fails=True)


@program
def a_gradient_array_with_leading_axes(g):
    handle, flow = new(g, 1, element_shape=[3])
    flow = g.TensorArrayWriteV3(handle, 0, rand(3), flow)
    gradient = g.TensorArrayGradWithShape(handle, flow, const([2]), source="a")
    g.run(g.TensorArrayReadV3(gradient[0], 0, gradient[1], dtype=f32))


@program
def gradients_of_writes_and_scatters(g):
    x, y = g.input(rand((2, 3), f64)), g.input(rand(3, f64))
    handle, flow = new(g, 3, f64, clear_after_read=False)
    flow = g.TensorArrayWriteV3(handle, 1, y, g.TensorArrayScatterV3(handle, [2, 0], x, flow))
    gathered = g.TensorArrayGatherV3(handle, [1, 2], flow, dtype=f64)
    g.check_gradient([gathered, g.TensorArrayReadV3(handle, 1, flow, dtype=f64)], [x, y])


@program
def gradients_of_splits(g):
    x = g.input(rand((5, 2), f64))
    handle, flow = new(g, 2, f64)
    flow = g.TensorArraySplitV3(handle, x, array([2, 3], i64), flow)
    g.check_gradient(g.TensorArrayConcatV3(handle, flow, dtype=f64)[0], [x])


@program
def second_version(g):
    g.old_version(25)
    x, y = g.input(rand((2, 3), f64)), g.input(rand(3, f64))
    handle = g.TensorArrayV2(3, dtype=f64, clear_after_read=False)
    flow = g.TensorArrayWriteV2(handle, 1, y, g.TensorArrayScatterV2(handle, [2, 0], x, const(0.0)))
    results = [
        g.TensorArrayGatherV2(handle, [1, 2], flow, dtype=f64),
        g.TensorArrayReadV2(handle, 0, flow, dtype=f64),
    ]
    gradient = g.TensorArrayGradV2(handle, flow, source="a")
    g.run(*results, g.TensorArraySizeV2(handle, flow), g.TensorArraySizeV2(gradient, flow))
    g.check_gradient(results, [x, y])
    closed = g.TensorArrayCloseV2(handle, after=[flow])
    g.run(g.TensorArraySizeV2(handle, flow, after=[closed]), fails=True)
    g.run(g.TensorArraySizeV2(["no", "array"], flow), fails=True)


@program
def second_version_splits(g):
    g.old_version(25)
    x = g.input(rand((5, 2), f64))
    handle = g.TensorArrayV2(2, dtype=f64)
    flow = g.TensorArraySplitV2(handle, x, array([2, 3], i64), const(0.0))
    joined = g.TensorArrayConcatV2(handle, flow, dtype=f64)
    g.run(joined)
    g.check_gradient(joined[0], [x])


@program(WIDTHS)
def stacks(g, t):
    stack = g.StackV2(2, elem_type=t)
    g.run(g.StackPopV2(stack, elem_type=t), fails=True)
    first = g.StackPushV2(stack, rand(2, t))
    second = g.StackPushV2(stack, rand((3, 1), t), after=[first])
    third = g.StackPushV2(stack, rand(2, t), after=[second])
    g.run(g.StackPopV2(stack, elem_type=t, after=[third]), fails=True)
    top = g.StackPopV2(stack, elem_type=t, after=[second])
    for _ in range(2):
        g.run(second, top, g.StackPopV2(stack, elem_type=t, after=[top]))
    closed = g.StackCloseV2(stack, after=[first])
    g.run(g.StackPopV2(stack, elem_type=t, after=[closed]), fails=True)
    late = g.StackPushV2(stack, rand(2, t), after=[closed])
    g.run(g.StackPopV2(stack, elem_type=t, after=[late]), fails=True)


@program
def a_stack_has_one_dtype(g):
    stack = g.StackV2(-1, elem_type=f32)
    pushed = g.StackPushV2(stack, rand(2, i32))
    g.run(g.StackPopV2(stack, elem_type=f32, after=[pushed]), fails=True)
