"""Dtypes and seeded arrays."""

import zlib
from collections import Counter

import ml_dtypes
import numpy as np

f16, bf16, f32, f64 = map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
c64, c128 = map(np.dtype, (np.complex64, np.complex128))
i8, i16, i32, i64 = map(np.dtype, (np.int8, np.int16, np.int32, np.int64))
u8, u16, u32, u64 = map(np.dtype, (np.uint8, np.uint16, np.uint32, np.uint64))
boolean, string = np.dtype(bool), np.dtype(object)
resource, variant = 20, 21  # No array has these types, so they stand as their TF_DataType.

FLOATS = [f16, bf16, f32, f64]
COMPLEXES = [c64, c128]
SIGNED = [i8, i16, i32, i64]
UNSIGNED = [u8, u16, u32, u64]
INTS = SIGNED + UNSIGNED
REALS = FLOATS + INTS
NUMBERS = REALS + COMPLEXES
ALL = [*NUMBERS, boolean, string]
WIDTHS = [u8, f16, f32, i64, c128, string]
SIZES = [0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 257, 1025, 70001]

_TABLE = [
    (f32, 1, "f32"), (f64, 2, "f64"), (i32, 3, "i32"), (u8, 4, "u8"), (i16, 5, "i16"),
    (i8, 6, "i8"), (string, 7, "string"), (c64, 8, "c64"), (i64, 9, "i64"),
    (boolean, 10, "boolean"), (bf16, 14, "bf16"), (u16, 17, "u16"), (c128, 18, "c128"),
    (f16, 19, "f16"), (u32, 22, "u32"), (u64, 23, "u64"),
]  # fmt: skip
CODE_OF = {dtype: code for dtype, code, _ in _TABLE}
DTYPE_OF = {code: dtype for dtype, code, _ in _TABLE}
NAME_OF = {dtype: name for dtype, _, name in _TABLE}
_PYTHON_DEFAULTS = {"i": i32, "f": f32, "c": c64, "b": boolean}

_draws = Counter()


def type_code(dtype):
    return dtype if isinstance(dtype, int) else CODE_OF[np.dtype(dtype)]


def is_inexact(dtype):
    return dtype in FLOATS or dtype in COMPLEXES


def widen(values):
    """Float or complex values in double precision."""
    return values.astype(c128 if values.dtype in COMPLEXES else f64)


def describe(values):
    return f"{NAME_OF[values.dtype]}{list(values.shape)}"


def array(values, dtype=None):
    """The values as an array that a tensor can hold."""
    result = np.array(values, _dtype_of(values) if dtype is None else dtype, order="C")
    if result.dtype == string:
        for i, text in enumerate(result.flat):
            result.flat[i] = text.encode() if isinstance(text, str) else bytes(text)
    return result


def _dtype_of(values):
    first = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, str | bytes):
        return string
    found = np.asarray(values).dtype
    if found.kind in "SUO":
        return string
    return found if isinstance(first, np.ndarray | np.generic) else _PYTHON_DEFAULTS[found.kind]


def restart_draws():
    _draws.clear()


def _generator(*request):
    """Seeded by the request and how often it was made, so a new case leaves most others alone."""
    key = repr(request)
    _draws[key] += 1
    return np.random.default_rng([zlib.crc32(key.encode()), _draws[key]])


def rand(shape=(), dtype=f32, low=None, high=None):
    dtype = np.dtype(dtype)
    rng = _generator(shape, dtype, low, high)
    if dtype == boolean:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype == string:
        lengths = np.asarray(rng.choice([0, 1, 3, 8, 22, 23, 40], shape))
        words = [rng.integers(97, 123, length, u8).tobytes() for length in lengths.flat]
        return array(words, string).reshape(shape)
    if dtype in INTS:
        low = (-9 if dtype in SIGNED else 0) if low is None else low
        return np.asarray(rng.integers(low, 10 if high is None else high, shape, dtype))
    low, high = -2 if low is None else low, 2 if high is None else high
    values = rng.uniform(low, high, shape)
    if dtype in COMPLEXES:
        values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)


def distinct(shape, dtype=f32):
    dtype = np.dtype(dtype)
    values = _generator("distinct", shape, dtype).permutation(int(np.prod(shape)))
    if dtype not in UNSIGNED:
        values = values - values.size // 2
    if is_inexact(dtype):
        values = (values + 0.5) / 8
    return values.astype(dtype).reshape(shape)


def special(dtype=f32):
    dtype = np.dtype(dtype)
    if dtype == boolean:
        return array([False, True])
    if dtype == string:
        return array([b"", b" ", b"a\0b", b"\xff\xfe", "żółć 日本", b"x" * 22, b"y" * 23])
    if dtype in INTS:
        limits = np.iinfo(dtype)
        negatives = [-1, -2, limits.min + 1, limits.min] if dtype in SIGNED else []
        return array([0, 1, 2, limits.max - 1, limits.max, *negatives], dtype)
    if dtype in COMPLEXES:
        ordinary = [0, 1, -1, 1j, -1j, 0.5 - 2j]
        return array([*ordinary, complex(np.inf, 0), complex(0, -np.inf), complex(np.nan)], dtype)
    limits = ml_dtypes.finfo(dtype)
    magnitudes = [0.0, float(limits.tiny), 0.5, 1.0, 2.5, float(limits.max), np.inf]
    return array([*magnitudes, *(-value for value in magnitudes), np.nan], dtype)
