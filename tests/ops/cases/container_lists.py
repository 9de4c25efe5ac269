"""Tensor lists and optionals."""

from harness import WIDTHS, array, const, f32, f64, i32, i64, program, rand, unknown, variant

ANY = const(-1)


def from_tensor(g, tensor, element_shape=ANY):
    return g.TensorListFromTensor(tensor, element_shape)


def stack(g, items, dtype=f32, element_shape=ANY, **attrs):
    return g.TensorListStack(items, element_shape, element_dtype=dtype, **attrs)


def get(g, items, index, dtype=f32, element_shape=ANY):
    return g.TensorListGetItem(items, index, element_shape, element_dtype=dtype)


def reserve(g, element_shape, length, dtype=f32):
    return g.TensorListReserve(const(element_shape), length, element_dtype=dtype)


@program([(t, shape) for t in WIDTHS for shape in [(3,), (3, 2), (3, 0), (3, 2, 5)]])
def lists_are_values(g, t, shape):
    first = from_tensor(g, rand(shape, t), const(array(shape[1:], i32)))
    second = g.TensorListSetItem(first, 1, rand(shape[1:], t))
    third = g.TensorListSetItem(
        g.TensorListSetItem(second, 0, rand(shape[1:], t)), 2, get(g, second, 1, t)
    )
    g.run(stack(g, first, t), stack(g, second, t, num_elements=3), stack(g, third, t))
    g.run(stack(g, third, t))


@program([-1, [-1, 3], [2, 3], array([], i32), array([4], i64)])
def describes_itself(g, element_shape):
    items = reserve(g, element_shape, 4)
    g.run(
        g.TensorListLength(items),
        *(g.TensorListElementShape(items, shape_type=t) for t in (i32, i64)),
    )


@program
def a_constant_list_is_not_changed(g):
    items = g.TensorListReserve(const([2]), const(3), element_dtype=f32)
    index = g.input(0)
    stacked = stack(g, g.TensorListSetItem(items, index, rand(2)))
    for i in range(3):
        g.run(stacked, feeds={index: i})


@program(WIDTHS)
def unset_elements_are_zeros(g, t):
    items = reserve(g, [-1, 2], 3, t)
    g.run(stack(g, items, t), fails=True)
    g.run(get(g, items, 0, t), fails=True)
    g.run(stack(g, items, t, const([1, -1])), get(g, items, 0, t, [4, 2]))
    items = g.TensorListSetItem(items, 2, rand((3, 2), t))
    g.run(
        stack(g, items, t),
        get(g, items, 0, t),
        g.TensorListGather(items, [0, 2], ANY, element_dtype=t),
    )
    g.run(g.TensorListGather(items, [0], ANY, element_dtype=t), fails=True)


@program
def empty_lists(g):
    g.run(stack(g, reserve(g, [2], 0)), stack(g, from_tensor(g, rand((0, 2))), element_shape=[2]))
    g.run(stack(g, reserve(g, [-1], 0)), fails=True)
    g.run(g.TensorListGather(reserve(g, [2], 1), array([], i32), ANY, element_dtype=f32))
    g.run(g.TensorListConcat(reserve(g, [-1, 2], 0), element_dtype=f32, element_shape=[-1, 2]))
    g.run(g.TensorListPopBack(reserve(g, [2], 0), ANY, element_dtype=f32), fails=True)


@program
def mistakes_at_run_time(g):
    items = from_tensor(g, rand((3, 2)), [2])
    for index in (3, -1):
        g.run(get(g, items, index), fails=True)
        g.run(g.TensorListSetItem(items, index, rand(2)), fails=True)
        g.run(g.TensorListGather(items, [index], ANY, element_dtype=f32), fails=True)
    g.run(g.TensorListSetItem(items, 0, rand(3)), fails=True)
    g.run(g.TensorListPushBack(items, rand(3)), fails=True)
    g.run(stack(g, items, num_elements=2), fails=True)
    g.run(stack(g, items, element_shape=[3]), fails=True)
    g.run(stack(g, g.TensorListSetItem(from_tensor(g, rand((3, 2))), 0, rand(3))), fails=True)
    g.run(g.TensorListResize(items, -1), fails=True)
    g.run(reserve(g, [2], -1), fails=True)
    for element_shape in (unknown(2), [-2], [3]):
        g.run(from_tensor(g, rand((3, 2)), element_shape), fails=True)
    g.run(from_tensor(g, unknown(1.0)), fails=True)
    g.run(g.TensorListLength(g.OptionalNone()), fails=True)
    hidden = g.OptionalGetValue(
        g.OptionalFromValue((items,)), output_types=[variant], output_shapes=[[]]
    )
    g.run(get(g, g.Reshape(hidden, array([], i32)), 0, i32), fails=True)


@program(["dtype", "item", "rows", "wanted"])
def mistakes_seen_early(g, mistake):
    items = reserve(g, [2], 3)
    if mistake == "dtype":
        g.TensorListGetItem(items, 0, ANY, element_dtype=i32, fails=True)
    elif mistake == "item":
        g.TensorListSetItem(items, 0, rand(3), fails=True)
    elif mistake == "rows":
        g.TensorListFromTensor(rand((2, 3)), const([2]), fails=True)
    else:
        g.TensorListStack(items, const([3]), element_dtype=f32, fails=True)


@program
def pushes_pops_and_resizes(g):
    items = g.EmptyTensorList(const([2]), 2, element_dtype=f32)
    items = g.TensorListPushBack(g.TensorListPushBack(items, rand(2)), rand(2))
    g.run(g.TensorListPushBack(items, rand(2)), fails=True)
    popped = g.TensorListPopBack(items, ANY, element_dtype=f32)
    g.run(popped[1], stack(g, popped), stack(g, items))
    longer = g.TensorListResize(items, 4)
    g.run(stack(g, longer), stack(g, g.TensorListResize(items, 1)))
    g.run(g.TensorListPopBack(longer, ANY, element_dtype=f32))
    g.run(stack(g, g.TensorListSetItem(items, 4, rand(2), resize_if_index_out_of_bounds=True)))


@program(WIDTHS)
def scatters(g, t):
    rows = g.input(rand((2, 3), t))
    items = g.TensorListScatter(rows, [3, 1], const([3]))
    g.run(stack(g, items, t), stack(g, g.TensorListScatterIntoExistingList(items, rows, [4, 3]), t))
    for length in (-1, 6):
        g.run(stack(g, g.TensorListScatterV2(rows, [3, 1], ANY, length), t))
    for indices, length in (([3, 1], 3), ([-1, 1], 3), ([1], 3), ([0, 1], -2)):
        g.run(g.TensorListScatterV2(rows, indices, ANY, length), fails=True)


@program(WIDTHS)
def splits_and_concatenates(g, t):
    rows = g.input(rand((5, 2), t))
    items = g.TensorListSplit(rows, const([-1, 2]), array([2, 0, 3], i64))
    g.run(get(g, items, 2, t), g.TensorListConcat(items, element_dtype=t))
    longer = g.TensorListResize(items, 4)
    g.run(g.TensorListConcatV2(longer, ANY, array([0, 0, 0, 2], i64), element_dtype=t))
    g.run(g.TensorListConcat(longer, element_dtype=t), fails=True)
    even = g.TensorListResize(from_tensor(g, rand((2, 3, 2), t)), 3)
    g.run(g.TensorListConcat(even, element_dtype=t, element_shape=[-1, 2]))
    for lengths in ([2, 2], [6], [-1, 6]):
        g.run(g.TensorListSplit(rows, ANY, array(lengths, i64)), fails=True)
    g.run(g.TensorListConcat(from_tensor(g, rand(3, t)), element_dtype=t), fails=True)


@program
def batches_and_lists_of_lists(g):
    inner = from_tensor(g, rand((1, 2)), [2])
    outer = g.TensorListPushBack(
        g.EmptyTensorList(const(array([], i32)), -1, element_dtype=variant), inner
    )
    batch = stack(g, g.TensorListPushBack(outer, inner), variant)
    pushed = g.TensorListPushBackBatch(batch, rand((2, 2)))
    joined = from_tensor(g, g.TensorListConcatLists(pushed, batch, element_dtype=f32))
    g.run(stack(g, get(g, joined, 0, variant)), stack(g, get(g, joined, 1, variant)))
    g.run(g.TensorListPushBackBatch(batch, rand((3, 2))), fails=True)
    g.run(
        g.TensorListConcatLists(inner, from_tensor(g, rand((1, 2))), element_dtype=f32), fails=True
    )
    g.run(stack(g, get(g, g.AddN((outer, g.ZerosLike(outer), outer)), 0, variant)))


@program
def adds_and_zeroes(g):
    full = from_tensor(g, rand((3, 2)))
    sparse = g.TensorListSetItem(reserve(g, [2], 3), 1, rand(2))
    g.run(stack(g, g.AddN((full, sparse, sparse))), stack(g, g.ZerosLike(full)))
    g.run(g.AddN((full, reserve(g, [2], 2))), fails=True)
    g.run(g.AddN((full, from_tensor(g, rand((3, 4))))), fails=True)
    g.run(g.AddN((full, g.OptionalNone())), fails=True)


@program
def a_variable_holds_a_list(g):
    v = g.VarHandleOp(dtype=variant, shape=[], shared_name="v")
    g.run(g.AssignVariableOp(v, from_tensor(g, rand((2, 3)))))
    items = g.ReadVariableOp(v, dtype=variant)
    g.run(stack(g, g.TensorListSetItem(items, 0, rand(3))))
    g.run(stack(g, items))


@program
def optionals(g):
    some = g.OptionalFromValue((rand(3), rand((), i32)))
    none = g.OptionalNone()

    def values(optional, types=(f32, i32), shapes=([-1], [])):
        return g.OptionalGetValue(optional, output_types=list(types), output_shapes=list(shapes))

    g.run(g.OptionalHasValue(some), g.OptionalHasValue(g.ZerosLike(none)), values(some))
    g.run(values(g.AddN((some, some))), values(g.ZerosLike(some)))
    g.run(values(none), fails=True)
    g.run(values(some, [f32], [None]), fails=True)
    g.run(values(some, types=[f32, i64]), fails=True)
    g.run(values(some, shapes=[[2], []]), fails=True)
    g.run(g.AddN((some, none)), fails=True)


@program
def gradients_of_elements(g):
    x, y = g.input(rand((3, 2), f64)), g.input(rand(2, f64))
    items = g.TensorListSetItem(from_tensor(g, x, const([2])), 1, y)
    items = g.TensorListPushBack(items, get(g, items, 2, f64))
    items = g.TensorListSetItem(items, 5, y, resize_if_index_out_of_bounds=True)
    popped = g.TensorListPopBack(items, ANY, element_dtype=f64)
    g.check_gradient([stack(g, g.TensorListResize(popped, 4), f64), popped[1]], [x, y])
    g.check_gradient(popped[1], [y])


@program
def gradients_of_scatters(g):
    x, y = g.input(rand((2, 3), f64)), g.input(rand((2, 3), f64))
    for items in (
        g.TensorListScatter(x, [2, 0], const([3])),
        g.TensorListScatterV2(x, [2, 0], ANY, 3),
    ):
        items = g.TensorListScatterIntoExistingList(items, y, [0, 3])
        g.check_gradient(g.TensorListGather(items, [3, 2, 3, 0], ANY, element_dtype=f64), [x, y])


@program
def gradients_of_splits(g):
    x = g.input(rand((5, 2), f64))
    items = g.TensorListSplit(x, const([-1, 2]), array([2, 3], i64))
    g.check_gradient(get(g, g.TensorListSplit(x, ANY, array([2, 3], i64)), 1, f64), [x])
    g.check_gradient(g.TensorListConcat(items, element_dtype=f64)[0], [x])
    g.check_gradient(g.TensorListConcatV2(items, ANY, array([], i64), element_dtype=f64)[0], [x])


@program
def gradients_of_optionals(g):
    x, y = g.input(rand(3, f64)), g.input(rand((), f64))
    values = g.OptionalGetValue(
        g.OptionalFromValue((x, 7, y)), output_types=[f64, i32, f64], output_shapes=[[3], [], None]
    )
    g.check_gradient([values[0], values[2]], [x, y])
