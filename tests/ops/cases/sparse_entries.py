"""Moving, combining and reducing the entries of sparse tensors."""

import numpy as np
from harness import (
    COMPLEXES,
    FLOATS,
    WIDTHS,
    array,
    c128,
    case,
    const,
    distinct,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    rand,
    string,
    u8,
)


def longs(values):
    return array(values, i64)


def sparse(dims, dtype=f32, shuffled=False):
    """About half of the elements, as indices, values and dimensions."""
    indices = longs(np.argwhere(rand(dims) > 0))
    if shuffled:
        indices = indices[np.argsort(distinct(len(indices)))]
    return indices, rand(len(indices), dtype), longs(dims)


EMPTY = np.zeros((0, 2), i64), rand(0), longs([3, 4])
SMALL = longs([[0, 1], [2, 0], [2, 3]]), rand(3), longs([3, 4])
OUTSIDE = longs([[0, 1], [3, 0], [3, 4]]), *SMALL[1:]
MISSHAPEN = [
    (longs([0, 1, 2]), *SMALL[1:]),
    (SMALL[0], rand(2), SMALL[2]),
    (SMALL[0], rand((3, 1)), SMALL[2]),
    (*SMALL[:2], longs([[3, 4]])),
]

indices, _, dims = sparse((2, 3, 4))
for new in ([24], [6, -1], [2, 3, 4], [-1, 2, 2, 1]):
    case("SparseReshape", indices, dims, longs(new), feed="all")
case("SparseReshape", EMPTY[0], longs([0, 4]), longs([-1, 2]))
case("SparseReshape", longs([[0]]), longs([1]), longs([]))
case("SparseReshape", OUTSIDE[0], OUTSIDE[2], longs([2, 6]))
for new in ([25], [-1, -1], [5, -1], [0, -1], [-2, 12], [[24]]):
    case("SparseReshape", indices, dims, longs(new), fails=True)
case("SparseReshape", indices, longs([6, 4]), longs([24]), fails=True)
case("SparseReshape", SMALL[0], longs([0, 4]), longs([4, 0]), fails=True)

for t in WIDTHS:
    case("SparseReorder", *sparse((3, 4, 5), t, shuffled=True))
    case("SparseSlice", *sparse((4, 6), t), longs([1, 2]), longs([2, 9]))
    case("SparseSplit", longs(1), *sparse((3, 8), t), num_split=3)
    case("SparseFillEmptyRows", *sparse((9, 2), t), rand((), t))
    case("SparseConcat", *zip(sparse((3, 2), t), sparse((3, 4), t), strict=True), concat_dim=1)
case("SparseReorder", *EMPTY, feed="all")
case("SparseReorder", *sparse((3, 5000), shuffled=True))
case("SparseReorder", rand((40, 1), i64, 0, 2**62), rand(40), longs([2**62]))
case("SparseReorder", *sparse((3, 4), f64, shuffled=True), grad=[1], grad_of=[1])

for start, size in (([0, 0], [0, 4]), ([5, 0], [2, 2]), ([-1, 1], [4, 2**62]), ([2, 0], [1, 4])):
    case("SparseSlice", *SMALL, longs(start), longs(size), feed="all")
case("SparseSlice", *sparse((4, 6), f64), longs([1, 2]), longs([2, 3]), grad=[1], grad_of=[1])
case("SparseSlice", *SMALL, longs([0]), longs([1, 1]), fails=True)
case("SparseSlice", *SMALL, longs([0, 0]), longs([1, -1]), fails=True)
case("SparseSliceGrad", rand(1), SMALL[0], longs([1, 2]), longs([[1, 1]]), feed="all")
case("SparseSliceGrad", rand(1), SMALL[0], longs([1, 2]), longs([[0, 0]]), fails=True)
case("SparseSliceGrad", rand(2), SMALL[0], longs([1, 2]), longs([[1, 1]]), fails=True)

case("SparseSplit", longs(-2), *sparse((5, 3), shuffled=True), num_split=5, feed="all")
case("SparseSplit", longs(0), *EMPTY, num_split=1)
case("SparseSplit", longs(2), *SMALL, num_split=2, fails=True)
case("SparseSplit", longs(0), *SMALL, num_split=4, fails=True)
case("SparseSplit", longs(0), *OUTSIDE, num_split=3, fails=True)

for axis in (0, -1):
    parts = zip(sparse((3, 4), shuffled=True), EMPTY, SMALL, strict=True)
    case("SparseConcat", *parts, concat_dim=axis, feed="all")
case("SparseConcat", *zip(SMALL, SMALL, strict=True), concat_dim=2, fails=True)
case("SparseConcat", *zip(SMALL, sparse((3, 5)), strict=True), concat_dim=0, fails=True)
case("SparseConcat", *zip(SMALL, sparse((3, 4, 2)), strict=True), concat_dim=0, fails=True)

for operand in (SMALL, EMPTY, sparse((9, 2, 2), shuffled=True), (*EMPTY[:2], longs([0, 4]))):
    case("SparseFillEmptyRows", *operand, 7.0, feed="all")
case("SparseFillEmptyRows", *sparse((9, 2), f64), rand((), f64), grad=[1, 3], grad_of=[1])
case("SparseFillEmptyRows", *OUTSIDE, 7.0, fails=True)
case("SparseFillEmptyRows", *SMALL, [7.0], fails=True)
case("SparseFillEmptyRows", *EMPTY[:2], longs([-2, 4]), 7.0, fails=True)
case("RaggedFillEmptyRows", longs([0, 0, 3]), ["a", "b", "c"], longs(5), "-", feed="all")
case("RaggedFillEmptyRows", longs([]), rand(0), longs(2), 1.0)
case(
    "RaggedFillEmptyRows", longs([1]), rand(1, f64), longs(3), rand((), f64), grad=True, grad_of=[1]
)
case("RaggedFillEmptyRows", longs([0, 3]), rand(2), longs(3), 1.0, fails=True)
case("RaggedFillEmptyRows", longs([0]), rand(2), longs(3), 1.0, fails=True)
for op in ("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"):
    case(op, longs([3, 0]), rand(5), feed="all")
    case(op, longs([]), rand(0, i32))
    case(op, longs([5]), rand(5), fails=True)

for t, real in ((f32, f32), (f64, f64), (i8, i8), (i64, i64), (c128, f64)):
    for threshold in (0, 2):
        case("SparseAdd", *sparse((4, 5), t), *sparse((4, 5), t), array(threshold, real))
case("SparseAdd", *SMALL, *EMPTY, 0.0, feed="all")
case("SparseAdd", *SMALL, SMALL[0], [np.nan, np.inf, 1.0], SMALL[2], 0.0)
pair = *sparse((3, 4), f64), *sparse((3, 4), f64)
case("SparseAdd", *pair, array(0.5, f64), grad=[1, 4], grad_of=[1])
case("SparseAdd", *SMALL, *sparse((3, 5)), 0.0, fails=True)
case("SparseAdd", *SMALL, *SMALL, [0.0], fails=True)
case("SparseAddGrad", rand(2), SMALL[0], longs([[1, 1]]), longs([[1, 1], [2, 3]]), feed="all")
case("SparseAddGrad", rand(2), SMALL[0], longs([[1]]), longs([[1, 1], [2, 3]]), fails=True)
for op in ("SparseSparseMinimum", "SparseSparseMaximum"):
    for t in (f16, f32, u8, i64):
        case(op, *sparse((4, 5), t), *sparse((4, 5), t))
    case(op, *EMPTY, *SMALL, feed="all")
    case(op, *pair, grad=[1, 4], grad_of=[1])
    case(op, *SMALL, *sparse((4, 4)), fails=True)

for op in ("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"):
    for shape in ((), (4,), (3, 1), (2, 1, 4), (2, 3, 4)):
        case(op, *sparse((2, 3, 4)), rand(shape, f32, 1, 2))
    for t in (f16, i32, u8):
        case(op, *sparse((3, 4), t), rand(4, t, 1, 5))
    case(op, *EMPTY, rand(4), feed="all")
    for t in (f64, c128):
        case(op, *sparse((2, 3, 4), t), rand((3, 1), t, 1, 2), grad=True)
    case(op, *SMALL, rand(3), fails=True)
    case(op, *SMALL, rand((2, 3, 4)), fails=True)
    case(op, *OUTSIDE, rand((3, 4)), fails=True)
case("SparseDenseCwiseDiv", *sparse((3, 4), i32), 0, fails=True)

for t in (f16, f32, i32, c128):
    case("SparseTensorDenseAdd", *sparse((2, 3, 4), t), rand((2, 3, 4), t))
case("SparseTensorDenseAdd", [[1], [1]], rand(2), [3], rand(3), feed="all")
case("SparseTensorDenseAdd", *sparse((3, 4), f64), rand((3, 4), f64), grad=True)
case("SparseTensorDenseAdd", *SMALL, rand((1, 4)), fails=True)
case("SparseTensorDenseAdd", *OUTSIDE, rand((3, 4)), fails=True)

for t in (*FLOATS, *COMPLEXES, i32):
    case("SparseTensorDenseMatMul", *sparse((3, 4), t), rand((4, 5), t))
for a in (False, True):
    for b in (False, True):
        left, right = sparse((4, 3) if a else (3, 4), c128), rand((2, 4) if b else (4, 2), c128)
        case("SparseTensorDenseMatMul", *left, right, adjoint_a=a, adjoint_b=b, grad=True)
case("SparseTensorDenseMatMul", *sparse((101, 60), shuffled=True), rand((60, 130)))
case("SparseTensorDenseMatMul", SMALL[0].astype(i32), *SMALL[1:], rand((4, 1)), feed="all")
case("SparseTensorDenseMatMul", *EMPTY, rand((4, 0)))
case("SparseTensorDenseMatMul", *SMALL, rand((3, 2)), fails=True)
case("SparseTensorDenseMatMul", *SMALL[:2], const(SMALL[2]), rand(4), fails=True)
case("SparseTensorDenseMatMul", *OUTSIDE, rand((4, 2)), fails=True)

for op in ("SparseReduceSum", "SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse"):
    for axes in (0, [-1], [0, 2], [0, 1, 2], array([], i32)):
        for keep in (False, True):
            case(op, *sparse((3, 4, 2), shuffled=True), axes, keep_dims=keep)
    for t in (f16, i8, i64):
        case(op, *sparse((3, 4), t), 1)
    case(op, *EMPTY, [0], feed="all")
    case(op, *SMALL, [2], fails=True)
    case(op, *SMALL, [[0]], fails=True)
case("SparseReduceSum", *OUTSIDE, [1], fails=True)
for keep in (False, True):
    case("SparseReduceSum", *sparse((3, 4, 2), f64), [0, -1], keep_dims=keep, grad=True)

for t in (f16, f32):
    case("SparseSoftmax", *sparse((2, 3, 4), t, shuffled=True))
case("SparseSoftmax", SMALL[0], [1000.0, -np.inf, 3.0], SMALL[2], feed="all")
case("SparseSoftmax", *EMPTY)
case("SparseSoftmax", *sparse((3, 4), f64), grad=True)
case("SparseSoftmax", *sparse((5,)), fails=True)

for operand in MISSHAPEN:
    case("SparseReorder", *operand, fails=True)
    case("SparseSlice", *operand, longs([0, 0]), longs([1, 1]), fails=True)
    case("SparseFillEmptyRows", *operand, 0.0, fails=True)
    case("SparseAdd", *operand, *SMALL, 0.0, fails=True)
    case("SparseDenseCwiseMul", *operand, 1.0, fails=True)
    case("SparseTensorDenseMatMul", *operand, rand((4, 2)), fails=True)

for binary in (False, True):
    for least, most in ((-1, -1), (20, -1), (-1, 3), (-1, 0), (9, 30)):
        how = {"binary_output": binary, "minlength": least, "maxlength": most}
        case("DenseCountSparseOutput", rand((3, 6), i32, 0, 6), rand(0, i64), **how)
        case("DenseCountSparseOutput", rand(9, i64, 0, 6), rand(9), **how)
    how = {"binary_output": binary}
    for dims in ((9,), (3, 6)):
        indices, weights, dims = sparse(dims, f64)
        values = rand(len(indices), i32, 0, 4)
        case("SparseCountSparseOutput", indices, values, dims, weights, **how, feed="all")
    case("RaggedCountSparseOutput", longs([0, 3, 3, 4]), [2, 0, 2, 5], rand(4), **how, feed="all")
    case("DenseCountSparseOutput", array([], i32), rand(0), **how, feed="all")
case("DenseCountSparseOutput", [1, -1], rand(0), binary_output=False, fails=True)
case("DenseCountSparseOutput", [1, 1], rand(3), binary_output=False, fails=True)
case("DenseCountSparseOutput", [[[1]]], rand(0), binary_output=False, fails=True)
case("SparseCountSparseOutput", OUTSIDE[0], [1, 2, 3], SMALL[2], rand(0), **how, fails=True)
for splits in ([0], [1, 2], [0, 1], [0, 3]):
    case("RaggedCountSparseOutput", longs(splits), [1, 2], rand(0), **how, fails=True)

for t in (i32, string):
    for operation in ("a-b", "b-a", "intersection", "union"):
        how = {"set_operation": operation}
        case("DenseToSparseSetOperation", rand((2, 3, 4), t), *sparse((2, 3, 9), t), **how)
        case("SparseToSparseSetOperation", *sparse((5, 8), t), *sparse((5, 9), t), **how)
    case("SetSize", *sparse((2, 3, 20), t))
    case("SetSize", *sparse((1, 20), t, shuffled=True), validate_indices=False)
SETS = SMALL[0], [5, 7, 7], SMALL[2]
case("DenseToSparseSetOperation", rand((3, 0), i32), *SETS, **how, feed="all")
case("SparseToSparseSetOperation", EMPTY[0], array([], i32), EMPTY[2], *SETS, **how, feed="all")
case("DenseToSparseSetOperation", rand((2, 2), i32), *SETS, **how, fails=True)
case("SparseToSparseSetOperation", *SETS, *sparse((3, 2, 2), i32), **how, fails=True)
case("SetSize", *sparse((5,), i32), fails=True)
case("SetSize", SETS[0][::-1], *SETS[1:], fails=True)
for validate in (False, True):
    case("SetSize", OUTSIDE[0], *SETS[1:], validate_indices=validate, fails=True)

WORDS, NUMBERS = sparse((6, 4), string), sparse((6, 3), i64)
BIG = NUMBERS[0], NUMBERS[1] * 2**40 + 7, NUMBERS[2]
for columns, dense in (
    ([WORDS, BIG], (rand((6, 2), string),)),
    ([NUMBERS], (rand((6, 2), i64),)),
    ([], (rand((2, 2), string), rand((2, 0), string))),
    ([sparse((700, 9), string)] * 2, ()),
):
    inputs = *(tuple(column[part] for column in columns) for part in range(3)), dense
    case("SparseCrossV2", *inputs, "-")
    plain = {"hashed_output": False, "out_type": string, "internal_type": i64}
    case("SparseCross", *inputs, num_buckets=0, hash_key=0, **plain)
    for buckets in (0, 1000):
        hashed = {"hashed_output": True, "out_type": i64, "internal_type": i64}
        case("SparseCross", *inputs, num_buckets=buckets, hash_key=0xDECAFCAFFE, **hashed)
        case("SparseCrossHashed", *inputs, longs(buckets), False, longs([1, -2]))
    if not any(column.dtype == i64 for column in dense):  # TensorFlow crashes on those.
        case("SparseCrossHashed", *inputs, longs(0), True, longs([1, -2]))
ONE = tuple((part,) for part in WORDS)
case("SparseCrossV2", *ONE, (rand((5, 1), string),), "-", fails=True)
case("SparseCrossV2", *ONE, (rand(6, string),), "-", fails=True)
case("SparseCrossV2", *ONE, (), ["-"], fails=True)
case("SparseCrossV2", (WORDS[0][::-1],), *ONE[1:], (), "-", nonsense=True)
case("SparseCrossHashed", *ONE, (), longs(0), True, longs([1]), fails=True)
case(
    "SparseCross",
    ONE[0],
    (rand(1, string),),
    ONE[2],
    (),
    num_buckets=0,
    hash_key=0,
    **plain,
    fails=True,
)


def ragged_cross(splits, order, kind, **more):
    ragged = (rand(7, string), rand(7, i64)), ([0, 2, 3, 3, 4, 6, 7], splits)
    how = {"input_order": order, "hashed_output": kind == i64, "hash_key": -5}
    types = {"out_values_type": kind, "out_row_splits_type": i32}
    case("RaggedCross", *ragged, *ONE, (rand((6, 2), i64),), **how, **types, **more)


for kind in (string, i64):
    ragged_cross([0, 1, 3, 4, 5, 6, 7], "RDSR", kind, num_buckets=0, feed="all")
    ragged_cross([0, 1, 3, 4, 5, 6, 7], "SRRD", kind, num_buckets=77)
ragged_cross([0, 1, 3, 4, 5, 6, 7], "RRRD", i64, num_buckets=0, fails=True)
ragged_cross([0, 1, 3, 4, 5, 7], "RRSD", i64, num_buckets=0, fails=True)
ragged_cross([0, 1, 3, 4, 9, 6, 7], "RRSD", i64, num_buckets=0, fails=True)
