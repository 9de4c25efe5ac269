"""Gathering, scattering and searching."""

import numpy as np
from harness import (
    FLOATS,
    NUMBERS,
    REALS,
    WIDTHS,
    array,
    boolean,
    case,
    const,
    distinct,
    f16,
    f32,
    f64,
    i16,
    i32,
    i64,
    program,
    rand,
    special,
    string,
    u8,
    u64,
    unknown,
)

for t in WIDTHS:
    case("Gather", rand((4, 3), t), [[3, 0], [3, 1]])
    case("GatherV2", rand((2, 3, 4), t), [[3, 0], [2, 2]], 2, batch_dims=1)
    case("GatherNd", rand((3, 4, 2), t), [[2, 3], [0, 1]])
    case("DynamicPartition", rand((4, 2), t), [2, 0, 2, 0], num_partitions=3)
    case("DynamicStitch", ([2, 0], 1), (rand((2, 3), t), rand(3, t)))
    case("TensorScatterUpdate", rand((4, 2), t), [[3], [1]], rand((2, 2), t))

for shape, picks, axis, batch_dims in [
    ((5,), (), 0, 0),
    ((5, 2), (2, 3), 0, 0),
    ((2, 5, 3), (4,), 1, 0),
    ((2, 5), (2, 2), -1, 0),
    ((2, 5), (), 1, 0),
    ((2, 5, 2), (2, 3), 1, 1),
    ((2, 3, 5), (2, 2), 2, 1),
    ((2, 3, 5), (2, 3), 2, 2),
    ((5, 2), (0,), 0, 0),
    ((0, 5), (3,), 1, 0),
]:
    indices = rand(picks, i64, 0, 5)
    case("GatherV2", rand(shape), indices, axis, batch_dims=batch_dims, feed="all")
    case(
        "GatherV2",
        unknown(rand(shape, f64), 0),
        indices,
        const(axis),
        batch_dims=batch_dims,
        grad=True,
    )
# Without a constant axis, the reference infers a wrong rank for a negative batch_dims.
case("GatherV2", rand((2, 5), f64), rand((2, 3), i32, 0, 5), const(1), batch_dims=-1, grad=True)
case("GatherV2", rand((500, 64)), rand(3000, i32, 0, 500), 0)
case("GatherV2", rand((70, 500)), rand((70, 999), i16, 0, 500), array(1, i64), batch_dims=1)
case("GatherV2", unknown(rand((2, 3), f64)), [2, 2], -1, grad=True)
case("GatherV2", rand((2, 0)), [5], 0)
case("Gather", rand((3, 2), f64), [2, 0, 2], grad=True)
case("Gather", rand(3), [1], feed="all")
case("Gather", rand(()), [0], fails=True)
for indices, axis, batch_dims in [
    ([2], 0, 0),
    ([-1], 1, 0),
    ([0], 2, 0),
    ([0], -3, 0),
    ([0], [0], 0),
    ([[0]] * 3, 1, 1),
    ([0, 0], 1, 2),
    ([[0, 0, 0]] * 2, 1, 2),
]:
    case("GatherV2", rand((2, 3)), indices, axis, batch_dims=batch_dims, fails=True)
    case("GatherV2", rand((2, 3)), indices, const(axis), batch_dims=batch_dims, fails=True)

for picks in [(3,), (1,), (4, 1), (2, 2, 2), (5, 3), (0, 2), (2, 0)]:
    case("GatherNd", rand((3, 4, 3)), rand(picks, i32, 0, 3), feed="all")
for picks in [(4, 1), (2, 2, 2), (2,)]:
    case("GatherNd", rand((3, 4, 3), f64), rand(picks, i64, 0, 3), grad=True)
case("GatherNd", rand((300, 300)), rand((40000, 2), i32, 0, 300))
case("GatherNd", rand((3, 4)), unknown(array([[1, 2]], i16), 1))
case("GatherNd", rand((3, 2), f64), [[1], [3], [-1]], bad_indices_policy="IGNORE", grad=True)
case("GatherNd", rand((3, 2)), [[1]], bad_indices_policy="maybe", fails=True)
for shape, indices in [
    ((3, 4), [[3, 0]]),
    ((3, 4), [[0, -1]]),
    ((3, 4), [[0, 0, 0]]),
    ((3, 4), 0),
    ((3, 0), [[1]]),
]:
    case("GatherNd", rand(shape), indices, fails=True)

for t in [*NUMBERS, boolean]:
    case("ScatterNd", [[3], [1], [3]], rand((3, 2), t), [4, 2])
    case("ScatterNdNonAliasingAdd", rand(4, t), [[3], [1], [3]], rand(3, t))
case("ScatterNd", [[1, 2], [0, 0]], rand(2), [2, 3], feed="all")
case("ScatterNd", rand((2, 2, 1), i64, 0, 3), rand((2, 2, 2), f64), array([3, 2], i64), grad=True)
case("ScatterNd", rand((0, 1), i32), rand((0, 2)), [3, 2])
case("ScatterNd", rand((0, 1), i32), rand((0, 2)), [0, 2])
case("ScatterNd", [[1], [5]], rand(2), [3], bad_indices_policy="IGNORE")
for indices, updates, shape in [
    ([[3]], (1,), [3]),
    ([[0]], (2,), [3]),
    ([[0]], (1, 2), [3, 3]),
    ([[0]], (1,), [0]),
    ([[0, 0]], (1,), [3]),
    ([0], (), [3]),
    ([0], (2,), [3, 2]),
    ([[0]], (1,), [-3]),
]:
    case("ScatterNd", indices, rand(updates), shape, fails=True)
    case("ScatterNd", indices, rand(updates), const(shape), fails=True)

for op, dtypes in [("Add", NUMBERS), ("Sub", NUMBERS), ("Min", REALS), ("Max", REALS)]:
    for t in dtypes:
        case("TensorScatter" + op, rand((4, 9), t), [[3], [1], [3]], rand((3, 9), t))
for op in ("Update", "Add", "Sub", "Min", "Max"):
    op = "TensorScatter" + op
    case(op, rand((3, 2)), array([[2, 1], [0, 1]], i64), rand(2), feed="all")
    case(op, rand((3, 2), f64), [[2], [0]], distinct((2, 2), f64), grad=True)
    case(op, rand((3, 2)), rand((0, 1), i32), rand((0, 2)))
    case(op, rand(3), [[3], [1]], rand(2), bad_indices_policy="IGNORE")
    case(op, rand(3), [[3]], rand(1), fails=True)
    case(op, rand((3, 2)), [[1]], rand((1, 3)), fails=True)
    case(op, rand(3), [[1]], rand(()), fails=True)
case("ScatterNdNonAliasingAdd", rand(3, f64), [[1], [1]], rand(2, f64), grad=True)


@program(["TensorScatterUpdate", "TensorScatterAdd"])
def scattering_spares_a_shared_input(g, op):
    x = g.Neg(rand((3, 2)))
    first_rows = g.Slice(x, [0, 0], [2, 2])
    g.run(
        x, getattr(g, op)(x, [[1]], rand((1, 2))), getattr(g, op)(first_rows, [[0]], rand((1, 2)))
    )


@program([(op, t) for op in ("InplaceUpdate", "InplaceAdd", "InplaceSub") for t in (f32, i64)])
def rows_change_in_a_copy(g, op, t):
    g.run(getattr(g, op)(g.DeepCopy(rand((3, 2), t)), [2, -2, 3], rand((3, 2), t)))
    g.run(getattr(g, op)(g.DeepCopy(rand((3, 2), t)), [2], rand((1, 3), t)), fails=True)


for shape, parts in [((5, 2), (5,)), ((2, 3, 2), (2, 3)), ((3,), ()), ((0, 2), (0,))]:
    partitions = rand(parts, i32, 0, 2)
    case("DynamicPartition", rand(shape), partitions, num_partitions=2, feed="all")
    case(
        "DynamicPartition",
        rand(shape, f64),
        partitions,
        num_partitions=2,
        grad=True,
        grad_of=[0, 1],
    )
for partitions in ([0, 2], [0, -1], [0]):
    case("DynamicPartition", rand(2), partitions, num_partitions=2, fails=True)

for op in ("DynamicStitch", "ParallelDynamicStitch"):
    case(op, ([[3, 0], [1, 4]], [2]), (rand((2, 2, 3)), rand((1, 3))), feed="all")
    case(op, (const([2, 0]), const([1])), (rand(2, f64), rand(1, f64)), grad=True)
    case(op, (const([1, 0]), [2]), (unknown(rand((2, 3))), unknown(rand((1, 3)), 0)))
    case(op, (rand(0, i32),), (rand((0, 2)),), feed="all")
    case(op, ([0, -1],), (rand(2),), fails=True)
    case(op, ([0, 1],), (rand(3),), fails=True)
    case(op, ([0], [1]), (rand((1, 2)), rand((1, 3))), fails=True)
case("DynamicStitch", ([0, 1, 2], [1]), (rand(3), rand(1)))

for t in [*NUMBERS, boolean]:
    if t != f16:  # The reference has no working kernel for it.
        case("Where", array([[0, 1, 0], [2, 0, 3]], t))
for shape in [(1,), (0, 2), (70,), (3, 1, 4, 5), (300, 200)]:
    case("Where", rand(shape, boolean), feed="all")
case("Where", special(f32))
case("Where", [0j, 1j])

for t in [*REALS, boolean, string]:
    values = rand(6, t)[rand(20, i32, 0, 6)]
    case("Unique", values)
    case("UniqueWithCounts", values, out_idx=i64)
    if t != boolean:
        case("ListDiff", values, values[:3])
for values in [
    rand(0),
    rand(5000, i64, 0, 2000),
    *(np.tile(special(t), 2) for t in FLOATS),
]:
    case("Unique", values, feed="all")
    case("UniqueWithCounts", values, feed="all")
case("Unique", rand((2, 2)), fails=True)
case("UniqueWithCounts", rand((2, 2)), fails=True)
for op in ("UniqueV2", "UniqueWithCountsV2"):
    for axis in (0, 1, -1):
        case(op, rand((2, 3, 2), i32, 0, 2)[[0, 1, 0]][:, [2, 2, 0, 1]], [axis], feed="all")
    case(op, rand(9, i32, 0, 3), array([], i64), feed="all")
    case(op, [["a", "b"], ["a", ""], ["a", "b"]], [0])
    for axis in ([2], [0, 1], 0, array([], i32)):
        case(op, rand((2, 2)), axis, fails=True)
case("ListDiff", rand(0, i32), [1], feed="all")
case("ListDiff", [1, 2, 1], rand(0, i32), out_idx=i64)
case("ListDiff", special(f32), [0.0, np.nan, np.inf])
case("ListDiff", [[1]], [1], fails=True)

for op in ("LowerBound", "UpperBound"):
    for t in [*FLOATS, u8, i32, i64]:
        case(op, np.sort(rand((2, 9), i32, 0, 6)).astype(t), rand((2, 7), i32, 0, 8).astype(t))
    case(op, array([[1, 2**63, 2**63 + 1]], u64), array([[2**63, 2**63 + 1]], u64), out_type=i64)
    case(op, [[-np.inf, 0.0, 1.0, np.inf]], special(f32)[None], feed="all")
    case(op, np.sort(rand((3, 100))), rand((3, 9000)))
    case(op, rand((2, 0)), rand((2, 3)))
    case(op, rand((2, 3)), rand((1, 3)), fails=True)
    case(op, rand(3), rand(3), fails=True)

for t in (i32, i64):
    case("UniqueWithCounts", rand(5000, t, -900, 900))
    case("Unique", rand(300, t, -40, 40) * array(2**24, t), out_idx=i64)
