"""The transformations that gather elements into batches and windows, and take them apart."""

from harness import WIDTHS, array, boolean, const, f32, i32, i64, program, rand, string, variant
from harness.datasets import check, count, declared, drain, faulty, int64, read, refuse, slices

ONE = declared()
VECTOR = i64, [None]


def flag(value):
    return const(value, boolean)


def ragged(g, *lengths):
    """Vectors of these lengths."""
    vectors = tuple(rand(length, i64) for length in lengths)
    return g.ListDataset(vectors, **declared(*VECTOR))


@program(WIDTHS)
def batches_of_each_width(g, t):
    element = [t, i32], [[None, 2], [None]]
    rows = slices(g, rand((5, 2), t), rand(5, i32))
    check(g, g.BatchDatasetV2(rows, int64(2), flag(False), **declared(*element)), 3, *element)


@program(
    [
        (7, 3, True, 2),
        (6, 3, True, 2),
        (0, 2, False, 0),
        (2, 5, True, 0),
        (3, 2**40, False, 1),
        (40000, 17000, False, 3),
    ]
)
def batches(g, length, size, drops, given):
    batched = g.BatchDatasetV2(count(g, length), int64(size), flag(drops), **declared(*VECTOR))
    check(g, batched, given, *VECTOR)


@program
def batches_that_fail(g):
    matrix = i64, [None, None]
    batched = g.BatchDatasetV2(
        ragged(g, 0, 0, 0, 1, 2, 1, 2, 2), int64(3), flag(False), **declared(*matrix)
    )
    drain(g, batched, 3, *matrix, faults=[1])
    batched = g.BatchDatasetV2(faulty(g, -4, 4), int64(3), flag(False), **declared(*VECTOR))
    drain(g, batched, 3, *VECTOR, faults=[1])
    unfused = g.TakeDataset(faulty(g, -4, 4), int64(9), **ONE)
    batched = g.BatchDatasetV2(unfused, int64(3), flag(False), **declared(*VECTOR))
    drain(g, batched, 3, *VECTOR, faults=[1])
    refuse(g, g.BatchDatasetV2(count(g, 3), int64(0), flag(False), **declared(*VECTOR)))


@program
def the_first_version_of_batch(g):
    batched = g.BatchDataset(count(g, 3), int64(4), **declared(*VECTOR))
    g.run(g.DatasetToSingleElement(batched, **declared(*VECTOR)))


def padded(g, rows, size, shapes, values, drops=False):
    output_shapes = [[None] * (len(shape) + 1) for shape in shapes]
    shapes = tuple(array(shape, i64) for shape in shapes)
    return g.PaddedBatchDatasetV2(
        rows, int64(size), shapes, values, flag(drops), output_shapes=output_shapes
    )


@program([(t, drops) for t in WIDTHS for drops in (False, True)])
def padded_batches(g, t, drops):
    parts = [(rand(shape, t), rand((), i32)) for shape in [(1, 2), (3, 0), (2, 4), (0, 1), (2, 2)]]
    rows = g.ListDataset(sum(parts, ()), **declared([t, i32], [[None, None], []]))
    batched = padded(g, rows, 2, [[-1, 4], []], (rand((), t), array(7)), drops)
    check(g, batched, 3 - drops, [t, i32], [[None] * 3, [None]])


@program
def padded_batches_that_fail(g):
    zero = array(0, i64)
    drain(
        g, padded(g, ragged(g, 1, 2, 3, 1, 2), 2, [[2]], (zero,)), 3, i64, [None, None], faults=[1]
    )
    drain(g, padded(g, ragged(g, 1, 2, 3), 2, [[2, 2]], (zero,)), 2, i64, [None] * 3, faults=[0, 1])
    drain(g, padded(g, faulty(g, -3, 3), 2, [[]], (zero,)), 3, *VECTOR, faults=[1])
    refuse(g, padded(g, ragged(g, 1), 0, [[2]], (zero,)))
    refuse(g, padded(g, ragged(g, 1), 1, [[-2]], (zero,)))
    refuse(g, padded(g, ragged(g, 1), 1, [[2]], (rand(()),)))
    refuse(g, padded(g, ragged(g, 1), 1, [[2]], (rand(2, i64),)))
    refuse(g, padded(g, ragged(g, 1), 1, [[2], [2]], (zero, zero)))


@program
def the_first_version_of_padded_batch(g):
    inputs = ragged(g, 1, 3, 2), int64(4), (array([-1], i64),), (array(9, i64),)
    batched = g.PaddedBatchDataset(*inputs, output_shapes=[[None, None]])
    g.run(g.DatasetToSingleElement(batched, **declared(i64, [None, None])))


@program(["UnbatchDataset", "ExperimentalUnbatchDataset"])
def unbatches(g, op):
    check(g, g.node(op, ragged(g, 2, 0, 0, 3, 0), **ONE), 5)
    element = [string, f32], [[], [2]]
    batches = slices(g, rand((2, 3), string), rand((2, 3, 2)))
    check(g, g.node(op, batches, **declared(*element)), 6, *element)
    read(g, g.node(op, count(g, 2), **ONE), 1, faults=[0])
    unequal = slices(g, rand((1, 2), i64), rand((1, 3), i64))
    read(g, g.node(op, unequal, **declared([i64, i64])), 1, [i64, i64], faults=[0])


@program(
    [
        (4, False, 3),
        (4, True, 2),
        ([1, 3], False, 5),
        ([2, 0], True, 8),
        ([9, 0], False, 2),
        ([20], False, 1),
    ]
)
def rebatches(g, sizes, drops, given):
    element = [f32, string], [[None, 2], [None]]
    rows = slices(g, rand((3, 3, 2)), rand((3, 3), string))
    check(
        g,
        g.RebatchDatasetV2(rows, int64(sizes), flag(drops), **declared(*element)),
        given,
        *element,
    )


@program
def rebatches_that_fail(g):
    refuse(g, g.RebatchDatasetV2(ragged(g, 2), int64([[1]]), flag(False), **declared(*VECTOR)))
    read(
        g,
        g.RebatchDatasetV2(count(g, 2), int64(1), flag(False), **declared(*VECTOR)),
        1,
        *VECTOR,
        faults=[0],
    )


WINDOWS = [
    (3, 1, 1, True, 5),
    (3, 1, 1, False, 7),
    (3, 3, 1, False, 3),
    (2, 5, 1, True, 2),
    (3, 2, 2, False, 4),
    (3, 2, 2, True, 2),
    (9, 1, 1, True, 0),
    (1, 9, 4, False, 1),
]


def windows(g, dataset, *sizes, drops=False, width=1):
    return g.WindowDataset(dataset, *map(int64, sizes), flag(drops), **declared([variant] * width))


def contents(g, dataset):
    """Each window of int64 scalars as a vector."""

    def body(f, window):
        return f.BatchDatasetV2(window, int64(99), flag(False), **declared(*VECTOR))

    return g.FlatMapDataset(dataset, (), f=g.function(body, variant), **declared(*VECTOR))


@program(WINDOWS)
def windows_are_datasets(g, size, shift, stride, drops, given):
    made = windows(g, count(g, 7), size, shift, stride, drops=drops)
    g.run(g.DatasetCardinality(made))
    drain(g, contents(g, made), given, *VECTOR)


@program
def each_component_has_its_window(g):
    def body(f, first, second):
        length = f.DatasetCardinality(first)
        return [length, f.DatasetToSingleElement(f.SkipDataset(second, int64(1), **text), **text)]

    text, both = declared(string), declared([i64, string])
    made = windows(g, slices(g, rand(4), rand(4, string)), 2, 2, 1, width=2)
    drain(g, g.MapDataset(made, (), f=g.function(body, variant, variant), **both), 2, [i64, string])


@program([((2, 1, 1), 7, (2, 3)), ((2, 1, 2), 7, (1, 3)), ((2, 4, 1), 2, ())])
def a_failure_spoils_the_windows_that_have_it(g, sizes, given, faults):
    drain(g, contents(g, windows(g, faulty(g, -3, 4), *sizes)), given, *VECTOR, faults)


@program([(0, 1, 1), (1, 0, 1), (1, 1, -1)])
def windows_that_cannot_be(g, *sizes):
    refuse(g, windows(g, count(g, 3), *sizes))
    refuse(g, g.SlidingWindowDataset(count(g, 3), *map(int64, sizes), **declared(*VECTOR)))


@program
def window_op(g):
    tensors = (rand(2), array(1), rand(2), array(2))
    element = [f32, i32], [[2], []]
    check(g, g.WindowOp(tensors, **declared(*element)), 2, *element)


@program(WINDOWS)
def sliding_windows(g, size, shift, stride, drops, given):
    inputs = slices(g, rand((7, 2))), int64(size), int64(shift), int64(stride)
    element = f32, [None, 2]
    check(
        g,
        g.SlidingWindowDataset(*inputs, drop_remainder=drops, **declared(*element)),
        given,
        *element,
    )


@program
def sliding_windows_that_fail(g):
    sizes = int64(2), int64(1), int64(1)
    drain(
        g,
        g.SlidingWindowDataset(faulty(g, -2, 3), *sizes, **declared(*VECTOR)),
        4,
        *VECTOR,
        faults=[1],
    )
    matrix = i64, [None, None]
    drain(
        g,
        g.SlidingWindowDataset(ragged(g, 1, 2, 2), *sizes, **declared(*matrix)),
        2,
        *matrix,
        faults=[0],
    )
    older = g.ExperimentalSlidingWindowDataset(count(g, 2), *sizes, **declared(*VECTOR))
    g.run(g.DatasetToSingleElement(older, **declared(*VECTOR)))


@program(
    [
        ([[0, 1, 1], [0, 2, 0], [3, 0, 1]], [5, 3, 2], f32),
        ([[1], [2]], [3], string),
        ([], [2, 2], i32),
    ]
)
def slices_of_a_sparse_tensor(g, indices, shape, t):
    indices = array(indices, i64).reshape(-1, len(shape))
    rows = g.SparseTensorSliceDataset(indices, rand(len(indices), t), array(shape, i64))
    check(g, rows, shape[0], [i64, t, i64], [[None, None], [None], [None]])


@program(
    [([[1], [0]], 2, [2]), ([[0]], 2, [2]), ([[0, 0]], 1, [2]), ([0], 1, [2]), ([[0]], 1, [-1])]
)
def sparse_tensors_that_cannot_be_sliced(g, indices, values, shape):
    refuse(g, g.SparseTensorSliceDataset(array(indices, i64), rand(values), array(shape, i64)))


def sparse_batches(g, op, rows, t, row_shape):
    """Each batch as indices, values and a dense shape."""
    batched = g.node(op, rows, int64(2), int64(row_shape), **declared(variant, [3]))
    g.run(g.DatasetCardinality(batched))

    def unpack(f, packed):
        parts = f.DeserializeSparse(packed, dtype=t)
        return [parts[i] for i in range(3)]

    element = [i64, t, i64], [[None, None], [None], [None]]
    return g.MapDataset(batched, (), f=g.function(unpack, variant), **declared(*element)), element


@program([("DenseToSparseBatchDataset", f32), ("ExperimentalDenseToSparseBatchDataset", string)])
def dense_to_sparse_batches(g, op, t):
    matrices = tuple(rand(shape, t) for shape in [(1, 2), (3, 3), (0, 1), (2, 0), (2, 1)])
    rows = g.ListDataset(matrices, **declared(t, [None, None]))
    batched, element = sparse_batches(g, op, rows, t, [-1, 4])
    drain(g, batched, 3, *element)


@program
def dense_to_sparse_batches_that_fail(g):
    op = "DenseToSparseBatchDataset"
    batched, element = sparse_batches(g, op, ragged(g, 3, 1, 2, 1), i64, [2])
    drain(g, batched, 3, *element, faults=[0])
    batched, element = sparse_batches(g, op, ragged(g, 1), i64, [2, 2])
    drain(g, batched, 1, *element, faults=[0])
    pairs = slices(g, rand(2), rand(2))
    refuse(g, g.node(op, pairs, int64(2), int64([2]), **declared(variant, [3])))


@program(["BatchDatasetV2", "UnbatchDataset", "CacheDataset", "ShuffleDataset", "WindowDataset"])
def a_wrong_number_of_components(g, op):
    inputs = {
        "BatchDatasetV2": [int64(2), flag(False)],
        "CacheDataset": [""],
        "ShuffleDataset": [int64(2)] * 3,
        "WindowDataset": [int64(1)] * 3 + [flag(False)],
    }
    wrong = g.node(op, ragged(g, 1), *inputs.get(op, []), **declared([i64] * 3))
    g.run(g.DatasetToSingleElement(wrong, **declared([i64] * 3)), nonsense=True)
