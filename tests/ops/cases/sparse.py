"""Sets and sparse tensors."""

from harness import (
    WIDTHS,
    array,
    case,
    const,
    f64,
    i8,
    i16,
    i32,
    i64,
    rand,
    string,
    u8,
    u16,
    unknown,
)

for operation in ("a-b", "b-a", "intersection", "UNION"):
    for t in (i8, i16, i32, i64, u8, u16):
        case(
            "DenseToDenseSetOperation",
            rand((2, 3, 8), t),
            rand((2, 3, 5), t),
            set_operation=operation,
        )
    words = [["b", "a", "b"], ["", "x" * 30, "é"]], [["a", "c"], ["é", "z"]]
    case("DenseToDenseSetOperation", *words, set_operation=operation, feed="all")
    case("DenseToDenseSetOperation", rand((2, 0), i32), rand((2, 3), i32), set_operation=operation)
    case("DenseToDenseSetOperation", rand((0, 2), i32), rand((0, 3), i32), set_operation=operation)
case("DenseToDenseSetOperation", unknown([[1]]), [[1]], set_operation="a-b")
case("DenseToDenseSetOperation", [1], [1], set_operation="union", fails=True)
case("DenseToDenseSetOperation", [[1], [2]], [[1]], set_operation="union", fails=True)
case("DenseToDenseSetOperation", [[1]], [[[1]]], set_operation="union", fails=True)
case("DenseToDenseSetOperation", [[1]], [[1]], set_operation="xor", fails=True)

INDICES = [[0, 1], [0, 4], [2, 0]]
for t in WIDTHS:
    case("SparseToDense", INDICES, const([3, 5]), rand(3, t), rand((), t))
case("SparseToDense", array(INDICES, i64), array([3, 5], i64), 1.0, 0.0, feed="all")
case("SparseToDense", 2, [4], "a", "b")
case("SparseToDense", [3, 1, 1], [4], [1, 2, 3], 0, validate_indices=False)
case("SparseToDense", rand((0, 2), i32), [2, 0], rand(0, string), "")
case("SparseToDense", INDICES, [3, 5], rand(3, f64), rand((), f64), grad=True)
case("SparseToDense", [1, 3], [5], rand((), f64), rand((), f64), grad=True)
case("SparseToDense", [3, 1], [4], 1, 0, fails=True)
case("SparseToDense", [1, 1], [4], 1, 0, fails=True)
case("SparseToDense", [4], [4], 1, 0, validate_indices=False, fails=True)
case("SparseToDense", [-1], [4], 1, 0, fails=True)
case("SparseToDense", INDICES, [15], 1, 0, fails=True)
case("SparseToDense", [[[0]]], [1], 1, 0, fails=True)
case("SparseToDense", [1], [4], [1, 2], 0, fails=True)
case("SparseToDense", [1], [4], 1, [0], fails=True)
case("SparseToDense", [1], [-4], 1, 0, fails=True)
