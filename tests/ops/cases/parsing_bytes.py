"""Raw numbers, compressed strings, serialized tensors and CSV."""

import gzip
import zlib

from harness import (
    ALL,
    COMPLEXES,
    FLOATS,
    SIGNED,
    array,
    boolean,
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
    u16,
)


def strings(values):
    return array(values, string)


def noise(size):
    return rand(size, u8, 0, 120).tobytes()


for t in [*FLOATS, *SIGNED, u8, u16]:
    for little in (True, False):
        case("DecodeRaw", strings([[noise(16)], [noise(16)]]), out_type=t, little_endian=little)
        case(
            "DecodePaddedRaw",
            strings([noise(8), b"", noise(30)]),
            16,
            out_type=t,
            little_endian=little,
        )
for t in COMPLEXES:
    for little in (True, False):
        case("DecodeRaw", strings(noise(32)), out_type=t, little_endian=little)
case("DecodeRaw", strings([b"\0\1\1"]), out_type=boolean, feed="all")
case("DecodeRaw", strings([]), out_type=f32)
case("DecodeRaw", strings([b"", b""]), out_type=f32)
case("DecodeRaw", strings([b"abc"]), out_type=u16, fails=True)
case("DecodeRaw", strings([b"ab", b"abcd"]), out_type=u8, fails=True)
case("DecodePaddedRaw", strings([b"abc", b"abcdefg"]), 8, out_type=i32, feed="all")
case("DecodePaddedRaw", strings([]), 4, out_type=u8)
for length in (0, -4, 6, [4, 4]):
    case("DecodePaddedRaw", strings([b"abc"]), length, out_type=i32, fails=True)
    case("DecodePaddedRaw", strings([b"abc"]), const(length), out_type=i32, fails=True)

TEXTS = [b"", b"short", noise(300_000), bytes(1_000_000)]
GZIPPED = [gzip.compress(text, mtime=0) for text in TEXTS]
case("DecodeCompressed", strings([*GZIPPED, GZIPPED[1] * 3, b""]), compression_type="GZIP")
case("DecodeCompressed", strings([zlib.compress(text) for text in TEXTS]), compression_type="ZLIB")
case("DecodeCompressed", strings([[b"as it is"]]), feed="all")
case("DecodeCompressed", strings(b"x"), compression_type="LZMA", fails=True)
case("DecodeCompressed", strings(GZIPPED[1]), compression_type="ZLIB", fails=True)
case("DecodeCompressed", strings(GZIPPED[1][:-8] + bytes(8)), compression_type="GZIP", fails=True)
case("DecodeCompressed", strings(GZIPPED[2][:999]), compression_type="GZIP", nonsense=True)


@program(ALL)
def tensors_survive_serializing(g, t):
    for values in (rand((), t), rand((2, 3), t), rand((0, 2), t), special(t)):
        serialized = g.SerializeTensor(values)
        g.run(serialized, g.ParseTensor(serialized, out_type=t), exact=True)


case("SerializeTensor", rand(3), feed="all")
REPEATED = b"\x08\x03\x12\x04\x12\x02\x08\x03\x3a\x01\x07"
case("ParseTensor", strings(REPEATED), out_type=i32, feed="all")
case("ParseTensor", strings(REPEATED), out_type=i64, fails=True)
for damaged in (b"", b"\xff", REPEATED[:-1], REPEATED[:8] + b"\x22\x01x", [REPEATED]):
    case("ParseTensor", strings(damaged), out_type=i32, fails=True)

DEFAULTS = (array([7], i32), array(8, i64), array([0.5], f32), array([], f64), strings(["none"]))
ROWS = ["1,2,3.5,4e100,text", ",,,-inf,", ' 1 ,"-2","",0x10,"a,""b""\n"', "+1,2,nan,1e-400, x "]
case("DecodeCSV", ROWS, DEFAULTS, feed="all")
case("DecodeCSV", [ROWS, ROWS], DEFAULTS, na_value="2")
case("DecodeCSV", strings([]), DEFAULTS)
case("DecodeCSV", [f"{n},{n * n},{n / 7},{n / 3},r{n}" for n in range(3000)], DEFAULTS, exact=True)
TWO = (strings(["x"]), strings(["y"]))
for row in ("a,b", ",", '"",""', '"""","a"""', "\na,\r\nb", "a,b,\n"):
    case("DecodeCSV", row, TWO)
case("DecodeCSV", 'a"b|"c,"', TWO, field_delim="|", use_quote_delim=False)
case("DecodeCSV", ['a,b,c,d,"unread', "a,b,c,"], TWO, select_cols=[1, 3])
for row in ("", "a", "a,b,c", "a,b,", "a,\n", "a,b\n", 'a"b,c', '"a,b', '"a"b,c', 'a,"', 'a,"b""'):
    case("DecodeCSV", row, TWO, fails=True)
for row in ("1,2,3,,x", "1.5,2,3,4,x", "2147483648,2,3,4,x", "1,2,x,4,x", " ,2,3,4,x"):
    case("DecodeCSV", ["1,2,3,4,x", row], DEFAULTS, fails=True)
for columns in ([0], [1, 0], [1, 1], [-1, 0], [0, 5]):
    case("DecodeCSV", "a,b", TWO, select_cols=columns, fails=True)
case("DecodeCSV", "a,b", TWO, field_delim=",,", fails=True)
case("DecodeCSV", "1", ([1, 2],), fails=True)
case("DecodeCSV", "1", ([[1]],), fails=True)
