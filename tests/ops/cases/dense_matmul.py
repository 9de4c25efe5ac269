"""MatMul, its batched versions, and Einsum."""

from itertools import product

import numpy as np

from harness import (
    COMPLEXES,
    FLOATS,
    bf16,
    c128,
    case,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    rand,
    special,
    u8,
    u16,
    u32,
    u64,
    unknown,
)

FLIPS = list(product([False, True], repeat=2))


def operands(m, k, n, flip_a, flip_b, t=f32, a_batch=(), b_batch=()):
    return (
        rand(a_batch + ((k, m) if flip_a else (m, k)), t),
        rand(b_batch + ((n, k) if flip_b else (k, n)), t),
    )


def with_dead_units(matrix):
    """Two of every three columns are zero, as after a ReLU that they never excite."""
    return matrix * (np.arange(matrix.shape[1]) % 3 == 1)


for flip_a, flip_b in FLIPS:
    transposes = {"transpose_a": flip_a, "transpose_b": flip_b}
    adjoints = {"adj_x": flip_a, "adj_y": flip_b}
    for t in FLOATS + COMPLEXES + [i32, i64]:
        case("MatMul", *operands(5, 3, 7, flip_a, flip_b, t), **transposes)
        case("BatchMatMulV2", *operands(2, 3, 5, flip_a, flip_b, t, (2, 1), (3,)), **adjoints)
    for size in [
        (0, 3, 2),
        (3, 0, 2),
        (3, 2, 0),
        (1, 1, 1),
        (1, 40, 1),
        (9, 1, 1),
        (1, 33, 150),
        (3, 17, 70),
        (70, 35, 1),
        (40, 1, 40),
        (6, 16, 16),
        (7, 9, 17),
        (17, 5, 129),
        (50, 900, 70),
        (300, 64, 130),
    ]:
        case("MatMul", *operands(*size, flip_a, flip_b), **transposes)
    case("MatMul", *map(with_dead_units, operands(70, 300, 130, flip_a, flip_b)), **transposes)
    case("MatMul", *operands(70, 50, 33, flip_a, flip_b, f64), **transposes)
    for batches in [((), ()), ((5,), ()), ((), (4,)), ((2, 3), (2, 1)), ((0,), (1,)), ((9,), (9,))]:
        case("BatchMatMulV2", *operands(20, 40, 70, flip_a, flip_b, f32, *batches), **adjoints)
        case("BatchMatMulV2", *operands(1, 20, 9, flip_a, flip_b, f32, *batches), **adjoints)
    case("BatchMatMul", *operands(2, 3, 4, flip_a, flip_b, f32, (2, 3), (2, 3)), **adjoints)
    case("SparseMatMul", *operands(4, 3, 5, flip_a, flip_b), grad=True, **transposes)
    for t in [f64, c128]:
        case("MatMul", *operands(2, 3, 4, flip_a, flip_b, t), grad=True, **transposes)
        pair = operands(2, 3, 2, flip_a, flip_b, t, (2, 1), (3,))
        case("BatchMatMulV2", *pair, grad=True, **adjoints)
    pair = operands(2, 3, 2, flip_a, flip_b, f64, (2,), (2,))
    case("BatchMatMul", *pair, grad=True, **adjoints)
    case("BatchMatMulV3", *pair, Tout=f64, grad=True, **adjoints)

for t in [u8, u16, u32, u64]:
    case("MatMul", rand((3, 20), t), rand((20, 2), t))
case("BatchMatMulV2", rand((2, 3, 4), i16), rand((4, 2), i16))
case("MatMul", rand((3, 4), i32, -(2**30), 2**30), rand((4, 2), i32, -(2**30), 2**30))
for a, b in product([i8, u8], repeat=2):
    case("BatchMatMulV3", rand((2, 3, 40), a, 0, 127), rand((40, 2), b, 0, 127), Tout=i32)
case("SparseMatMul", rand((4, 3), bf16), rand((3, 5)), a_is_sparse=True)
case("MatMul", special(f32)[:, None], special(f32)[None, :])
case("MatMul", unknown(rand((2, 3))), unknown(rand((3, 4)), 0))
case("BatchMatMulV2", unknown(rand((5, 2, 3))), rand((3, 4)))
case("BatchMatMulV2", unknown(rand((5, 2, 3)), 0, 2), rand((1, 3, 4)))
case("BatchMatMul", unknown(rand((5, 2, 3))), rand((5, 3, 4)))

case("MatMul", rand((2, 3)), rand((4, 5)), fails=True)
case("MatMul", rand(3), rand((3, 5)), fails=True)
case("MatMul", rand((2, 2, 3)), rand((3, 5)), fails=True)
case("BatchMatMul", rand((2, 2, 3)), rand((1, 3, 5)), fails=True)
case("BatchMatMul", rand((2, 2, 3)), rand((3, 5)), fails=True)
case("BatchMatMulV2", rand((2, 2, 3)), rand((3, 3, 5)), fails=True)
case("BatchMatMulV2", rand((2, 2, 3)), rand((2, 4, 5)), fails=True)
case("BatchMatMulV2", rand(3), rand((3, 5)), fails=True)

EQUATIONS = {
    "->": [()],
    "ab->ba": [(2, 3)],
    "abc->ca": [(2, 3, 4)],
    "ab->": [(2, 3)],
    "aa->a": [(3, 3)],
    "aa->": [(3, 3)],
    "a->aa": [(3,)],
    "aba->bb": [(2, 3, 2)],
    "a...b->b...": [(2, 3, 2, 2)],
    ",->": [(), ()],
    "a,->a": [(3,), ()],
    "a,a->": [(4,), (4,)],
    "a,b->ba": [(2,), (3,)],
    "ab,ab->ab": [(2, 3), (2, 3)],
    "ab,bc->ac": [(2, 3), (3, 4)],
    "ab,bc->ca": [(2, 3), (3, 4)],
    "ba,cb->ac": [(3, 2), (4, 3)],
    "ab,cd->ad": [(2, 3), (2, 2)],
    "aab,bcc->ac": [(2, 2, 3), (3, 2, 2)],
    "ab,bc->aac": [(2, 3), (3, 2)],
    "abc,cbd->ad": [(2, 3, 2), (2, 3, 2)],
    "abc,cde->abde": [(2, 1, 3), (3, 2, 2)],
    "abc,cde->adbe": [(2, 2, 3), (3, 2, 2)],
    "abcd,cde->abe": [(2, 2, 2, 3), (2, 3, 2)],
    "aecd,abcd->acbe": [(2, 3, 2, 2), (2, 2, 2, 2)],
    "acbe,aecd->abcd": [(2, 2, 2, 3), (2, 3, 2, 2)],
    "abz,bcz->acz": [(2, 3, 2), (3, 2, 2)],
    "...ab,...bc->...ac": [(2, 1, 2, 3), (3, 3, 2)],
    "...a,ab->...b": [(2, 2, 3), (3, 2)],
    "a...,...a->...": [(2, 3, 1), (2, 2)],
    "...a,...b->a...": [(2, 3), (1, 2)],
    "...ab,bc->ac": [(2, 3), (3, 2)],
}
for equation, shapes in EQUATIONS.items():
    case("Einsum", tuple(rand(shape) for shape in shapes), equation=equation)
    case("Einsum", tuple(unknown(rand(shape)) for shape in shapes), equation=equation)
    case("Einsum", tuple(rand(shape, f64) for shape in shapes), equation=equation, grad=True)
for t in FLOATS + COMPLEXES + [i32, i64]:
    case("Einsum", (rand((2, 3, 4), t), rand((4, 5), t)), equation="abc,cd->da")
case("Einsum", (rand((2, 3), c128), rand((3, 2), c128)), equation="ab,bc->ca", grad=True)
case("Einsum", (rand((1, 40, 6, 33)), rand((1, 50, 6, 33))), equation="aecd,abcd->acbe")
case("Einsum", (rand((1, 6, 50, 40)), rand((1, 40, 6, 33))), equation="acbe,aecd->abcd")
case("Einsum", (rand((30, 40)), rand(40)), equation="ab,b->a")
case("Einsum", (rand((2, 0)), rand((0, 3))), equation="ab,bc->ac")
case("Einsum", (rand((0, 2)), rand((2, 3))), equation="ab,bc->ac")
case("Einsum", (rand((2, 0)),), equation="ab->a")

for equation in [
    "ab,bc",
    "ab,bc->ad",
    "ab->a",
    "a,bc->ac",
    "ab,cb->ac",
    "a..b,bc->ac",
    "ab,bc,c->a",
    "...b,bc->c",
    "abc...,bc->a...",
]:
    case("Einsum", (rand((2, 3)), rand((3, 4))), equation=equation, fails=True)
case("Einsum", (rand((2, 3)),), equation="aa->a", fails=True)
case("Einsum", (rand((2, 1)), rand((3, 4))), equation="ab,bc->ac", fails=True)
case("Einsum", (rand((2, 3)), rand((4, 3))), equation="...a,...a->...", fails=True)
