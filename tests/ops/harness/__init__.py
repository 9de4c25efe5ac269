"""What case files use; ../README.md describes it."""

from .data import (
    ALL, COMPLEXES, FLOATS, INTS, NUMBERS, REALS, SIGNED, SIZES, UNSIGNED, WIDTHS, array, bf16,
    boolean, c64, c128, distinct, f16, f32, f64, i8, i16, i32, i64, rand, resource, special,
    string, u8, u16, u32, u64, variant,
)  # fmt: skip
from .recorder import case, const, program, unknown

__all__ = [
    "ALL", "COMPLEXES", "FLOATS", "INTS", "NUMBERS", "REALS", "SIGNED", "SIZES", "UNSIGNED",
    "WIDTHS", "array", "bf16", "boolean", "c64", "c128", "case", "const", "distinct", "f16", "f32",
    "f64", "i8", "i16", "i32", "i64", "program", "rand", "resource", "special", "string", "u8",
    "u16", "u32", "u64", "unknown", "variant",
]  # fmt: skip
