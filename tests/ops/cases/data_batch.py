"""The transformations that gather elements into batches and windows, and take them apart."""

from harness import WIDTHS, array, boolean, const, f32, i32, i64, program, rand
from harness.datasets import check, count, declared, drain, faulty, int64, refuse, slices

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
