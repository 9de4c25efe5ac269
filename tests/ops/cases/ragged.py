"""Ragged tensors."""

from harness import WIDTHS, array, case, const, f32, f64, i32, i64, rand, string

OUTER, INNER = array([0, 2, 2, 5], i64), array([0, 3, 3, 4, 6, 7], i64)
BAD_SPLITS = [array(splits, i64) for splits in ([], [0, 9], [0, 5, 3, 7], [-1, 7], [[0, 7]])]

for t in (f32, f64, i32, i64):
    case("RaggedRange", array([0, 5, 8, 3], t), array([4, 1, 1, 3], t), array([3, 1, -2, 1], t))
case("RaggedRange", 0.1, [1.0, 7.3], 0.1, exact=True, feed="all")
case("RaggedRange", 2, 5, 1, Tsplits=i32, feed="all")
case("RaggedRange", array([], i32), 5, 1)
case("RaggedRange", array(-(2**62), i64), array(2**62 - 1, i64), array(2**61, i64))
case("RaggedRange", 0, 5, 0, fails=True)
case("RaggedRange", [0, 1], [5], 1, fails=True)
case("RaggedRange", [[0]], 5, 1, fails=True)
case("RaggedRange", 0.0, float("inf"), 1.0, fails=True)
case("RaggedRange", [0, 0], 2**31 - 1, 1, Tsplits=i32, fails=True)

for t in WIDTHS:
    case("RaggedGather", (INNER,), rand((7, 2), t), [4, 0, 1, 0], OUTPUT_RAGGED_RANK=1)
    case("RaggedTensorToSparse", (INNER,), rand(7, t))
for indices in (array([2, 1, 0, 2], i64), array([[2, 0, 1], [1, 1, 2]]), rand((2, 0, 2), i32)):
    rank = indices.ndim + 1
    case("RaggedGather", (OUTER, INNER), rand(7), indices, OUTPUT_RAGGED_RANK=rank, feed="all")
case(
    "RaggedGather",
    (OUTER, INNER),
    rand((7, 2), f64),
    [2, 2],
    OUTPUT_RAGGED_RANK=2,
    grad=True,
    grad_of=[2],
)
for indices in ([5], [-1]):
    case("RaggedGather", (INNER,), rand(7), indices, OUTPUT_RAGGED_RANK=1, fails=True)
case("RaggedGather", (INNER,), 1.0, [0], OUTPUT_RAGGED_RANK=1, fails=True)

case("RaggedTensorToSparse", (OUTER, INNER), rand((7, 2, 3)), feed="all")
case("RaggedTensorToSparse", ([0],), rand((0, 2)))
case("RaggedTensorToSparse", (INNER,), rand((7, 0)))
case("RaggedTensorToSparse", (INNER,), rand((7, 2), f64), grad=True, grad_of=[1])
case("RaggedTensorToSparse", (INNER, OUTER), rand(5), fails=True)
for splits in BAD_SPLITS:
    case("RaggedGather", (splits,), rand(7), [0], OUTPUT_RAGGED_RANK=1, fails=True)
    case("RaggedTensorToSparse", (splits,), rand(7), fails=True)


def to_dense(shape, values, default, partitions, kinds, **more):
    names = {"n": "FIRST_DIM_SIZE", "s": "ROW_SPLITS", "i": "VALUE_ROWIDS"}
    shape = const(-1) if shape == -1 else shape
    types = [names.get(kind, "ROW_LENGTHS") for kind in kinds]
    case(
        "RaggedTensorToTensor",
        shape,
        values,
        default,
        partitions,
        row_partition_types=types,
        **more,
    )


IDS = array([0, 0, 0, 2, 3, 3, 4], i64)
for t in WIDTHS:
    to_dense(-1, rand(7, t), rand((), t), (INNER,), "s")
for shape in (-1, [-1, -1, -1, 2], [2, 1, 2, -1], [5, 4, 6, 2], [-1, 0, -1, -1]):
    to_dense(shape, rand((7, 2)), rand(2), (OUTER, INNER), "ss", feed="all")
    to_dense(shape, rand((7, 2)), rand(1), (array(4, i64), array([0, 0, 2, 2, 2], i64), IDS), "nii")
to_dense(const(array([-1, 2], i64)), rand(7, string), "-", (6, IDS.astype(i32)), "ni")
to_dense(-1, rand(7), 0.0, (OUTER, IDS), "si")
to_dense(-1, rand(0), 0.0, ([0],), "s")
to_dense([2, 2], rand(0), 5.0, (0, array([], i32)), "ni")
to_dense([4, 2, 2, 2], rand((7, 2), f64), rand((), f64), (OUTER, INNER), "ss", grad=True)
to_dense([-1], rand(7), 0.0, (INNER,), "s", fails=True)
to_dense([-1, -1, 3], rand((7, 2)), 0.0, (INNER,), "s", fails=True)
to_dense(-1, rand((7, 2)), rand(3), (INNER,), "s", fails=True)
to_dense(-1, rand(7), rand(1), (INNER,), "s", fails=True)
to_dense(-1, rand(7), 0.0, (IDS,), "i", fails=True)
to_dense(-1, rand(7), 0.0, (INNER,), "l", fails=True)
to_dense(-1, rand(7), 0.0, (array(4, i64), IDS), "ni", fails=True)
to_dense(-1, rand(7), 0.0, (array(5, i64), IDS[::-1]), "ni", nonsense=True)
for splits in BAD_SPLITS:
    to_dense(-1, rand(7), 0.0, (splits,), "s", nonsense=True)
