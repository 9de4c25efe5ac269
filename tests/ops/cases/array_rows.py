"""Fingerprints, edit distances, volume patches, ParallelConcat and assigning to slices."""

import numpy as np
from harness import (
    ALL,
    WIDTHS,
    array,
    case,
    const,
    f32,
    f64,
    i32,
    i64,
    program,
    rand,
    special,
    string,
    u8,
    unknown,
)

for t in ALL:
    case("Fingerprint", rand((3, 2, 5), t), "farmhash64")
for data in (
    special(string),
    rand((4, 1), string),
    rand((0, 3), string),
    rand((2, 0)),
    rand(5),
    rand((3000, 70), u8),
):
    case("Fingerprint", data, "farmhash64", feed="all")
case("Fingerprint", rand(()), "farmhash64", fails=True)
case("Fingerprint", rand(2), "crc32", fails=True, feed="all")
case("Fingerprint", rand(2), ["farmhash64"], fails=True)


def sparse(shape, t=i32):
    """Sequences of random lengths, some of them empty, over few symbols."""
    present = np.arange(shape[-1]) < rand((*shape[:-1], 1), i32, -2, shape[-1] + 1)
    values = rand(int(present.sum()), i32, 0, 3)
    values = array([str(value) for value in values], string) if t == string else values.astype(t)
    return np.argwhere(present).astype(i64), values, array(shape, i64)


for normalize in (False, True):
    for t in ALL:
        case("EditDistance", *sparse((9, 6), t), *sparse((9, 5), t), normalize=normalize)
    case("EditDistance", *sparse((3, 5, 30)), *sparse((4, 2, 40)), normalize=normalize, feed="all")
    case("EditDistance", *sparse((3, 0)), *sparse((3, 0)), normalize=normalize)
PAIR = array([[0, 0], [0, 1]], i64)
case(
    "EditDistance",
    PAIR,
    [0.0, np.nan],
    array([1, 2], i64),
    PAIR,
    [-0.0, np.nan],
    array([1, 2], i64),
)
GOOD = PAIR, [1, 2], array([1, 2], i64)
for bad in (
    (PAIR, [1], GOOD[2]),
    (PAIR, [1, 2], array([1, 2, 2], i64)),
    (PAIR + 5, [1, 2], GOOD[2]),
    (PAIR - 1, [1, 2], GOOD[2]),
    sparse((2, 2, 2)),
    (PAIR[0], [1, 2], GOOD[2]),
):
    case("EditDistance", *bad, *GOOD, fails=True)
case("EditDistance", PAIR + 5, *GOOD[1:], PAIR + 5, *GOOD[1:], fails=True)
case("EditDistance", *GOOD, PAIR + 5, *GOOD[1:], fails=True)
case("EditDistance", *sparse((0, 2)), *sparse((0, 2)), fails=True)

for padding in ("SAME", "VALID"):
    for taps, strides in (((2, 3, 1), (1, 1, 1)), ((3, 2, 2), (2, 1, 3))):
        how = {"ksizes": [1, *taps, 1], "strides": [1, *strides, 1], "padding": padding}
        for t in (u8, f32, i64):
            case("ExtractVolumePatches", rand((2, 4, 5, 6, 3), t), **how)
        case("ExtractVolumePatches", rand((1, 3, 4, 3, 2), f64), grad=True, **how)
case("ExtractVolumePatches", unknown(rand((2, 4, 5, 6, 3)), 2), **how)
case("ExtractVolumePatches", rand((0, 4, 5, 6, 3)), feed="all", **how)
case("ExtractVolumePatches", rand((4, 5, 6, 3)), fails=True, **how)
case(
    "ExtractVolumePatches",
    rand((2, 4, 5, 6, 3)),
    ksizes=[2, 1, 1, 1, 1],
    strides=[1] * 5,
    padding="SAME",
    fails=True,
)


@program(WIDTHS)
def parallel_concat(g, t):
    g.run(g.ParallelConcat(tuple(rand((1, 2, 3), t) for _ in range(3)), shape=[3, 2, 3]))
    g.ParallelConcat((rand((1, 2), t), rand((1, 3), t)), shape=[2, 2], fails=True)


case("ParallelConcat", (rand((1, 2)), rand((1, 2))), shape=[3, 2], nonsense=True)


@program([(t, is_ref) for t in WIDTHS for is_ref in (False, True)])
def assign_to_slices(g, t, is_ref):
    if is_ref:
        v = g.VariableV2(dtype=t, shape=[4, 5])
        assign, start, read = g.StridedSliceAssign, g.Assign(v, rand((4, 5), t)), v
    else:
        v = g.VarHandleOp(dtype=t, shape=[4, 5], shared_name="v")
        assign, start, read = (
            g.ResourceStridedSliceAssign,
            g.AssignVariableOp(v, rand((4, 5), t)),
            g.ReadVariableOp(v, dtype=t),
        )
    block = assign(v, const([1, 4]), const([3, 0]), const([1, -2]), rand((2, 2), t))
    g.run(block, fails=True)
    g.run(start)
    for write in (
        block,
        assign(v, [-1], [0], [1], rand(5, t), shrink_axis_mask=1),
        assign(v, [0, 1], [0, 3], [1, 1], rand(2, t), ellipsis_mask=1),
        assign(v, [2], [2], [1], rand((0, 5), t)),
    ):
        g.run(write)
        g.run(read)
    g.run(assign(v, [0], [2], [1], rand((3, 5), t)), fails=True)
    g.run(assign(v, [9], [0], [1], rand(5, t), shrink_axis_mask=1), fails=True)
    g.run(read)
