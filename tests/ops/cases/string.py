"""Joining, formatting, parsing and printing strings, and files as strings."""

import numpy as np
from harness import (
    COMPLEXES,
    FLOATS,
    INTS,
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
    u32,
    u64,
    unknown,
)

case("StringJoin", ("a", "b", ""), separator=", ")
case("StringJoin", (rand((2, 3), string), "a" * 40, rand((2, 3), string)), feed="all")
case("StringJoin", (rand(0, string), "x"))
case("StringJoin", (unknown(["a"]), "x"))
case("StringJoin", (["a"], ["a", "b"]), fails=True)

for axes in (0, -1, [0, 2], [2, 0], [1, 2, 0], array([], i32)):
    for keep in (False, True):
        case("ReduceJoin", rand((2, 3, 2), string), axes, keep_dims=keep, separator="|", feed="all")
case("ReduceJoin", rand((2, 0), string), const(1), separator="|")
case("ReduceJoin", rand((0, 2), string), const(1))
case("ReduceJoin", "a", const(array([], i32)))
case("ReduceJoin", ["a"], 1, fails=True)
case("ReduceJoin", [["a"]], const([0, -2]), fails=True)


@program
def constant_axis_is_checked_while_building(g):
    g.ReduceJoin(["a"], const(1), fails=True)


TEXTS = array([b"", b"abc", "é€😀".encode(), b"\xff\x80a\0", b"\"'\\\n\t\x7f"], string)
for unit in ("BYTE", "UTF8_CHAR"):
    case("StringLength", TEXTS, unit=unit)

for t in FLOATS + COMPLEXES + INTS + [boolean]:
    case("AsString", special(t))
    case("AsString", rand((2, 3), t), width=12, fill="0")
for t in FLOATS + COMPLEXES:
    case("AsString", rand(4, t), precision=2, scientific=True)
    case("AsString", special(t), shortest=True)
    case("AsString", rand(4, t), precision=0, fill="#")
for fill in ("", " ", "+", "-"):
    case("AsString", [1, -20], width=5, fill=fill)
    case("AsString", ["a", "longer"], width=3, fill=fill)
case("AsString", TEXTS)
case("AsString", [1], precision=2, fails=True)
case("AsString", [1], scientific=True, fails=True)
case("AsString", [1.0], scientific=True, shortest=True, fails=True)
case("AsString", [1.0], fill="n", fails=True)
case("AsString", [1.0], fill="00", fails=True)

REALS = ["1", " -2.5\n", "+.5", "5.", "1e-3", "1E+400", "1e-400", "inf", "-Infinity", "nan", "-0"]
REALS += ["0x1p4", "0x10", "1.00000005960464478", "0." + "3" * 100, "1e-42", "nan(1)"]
for t in (f32, f64):
    case("StringToNumber", REALS, out_type=t, exact=True)
    for bad in ("", " ", "1 2", "1f", "1e", ".", "+-1", "1,5", "1\0", "0x", "infinit"):
        case("StringToNumber", bad, out_type=t, fails=True)
for t in (i32, i64, u32, u64):
    least, most = int(np.iinfo(t).min), int(np.iinfo(t).max)
    case("StringToNumber", ["007", " +3 ", str(least), str(most)], out_type=t)
    for bad in ("", "-", "1.0", "0x1", "- 1", str(least - 1), str(most + 1)):
        case("StringToNumber", bad, out_type=t, fails=True)

for t in FLOATS + INTS + COMPLEXES + [boolean]:
    case(
        "StringFormat",
        (special(t), rand((), t), rand((2, 2), t)),
        template="%s, %s%s.",
        summarize=-1,
    )
for shape in ((0,), (2, 0), (0, 2), (6,), (7,), (7, 7), (2, 5, 3)):
    for limit in (-1, 0, 1, 3):
        case("StringFormat", (rand(shape, i32),), summarize=limit)
case("StringFormat", (TEXTS, "a\n"), template="{}é{}", placeholder="{}")
case("StringFormat", (1, 2), template="abc", placeholder="")
case("StringFormat", (1, 2), template="%s", fails=True)


@program
def assertion(g):
    g.run(g.Assert(True, ("fine",)))
    g.run(g.Assert(False, ("x is", rand((2, 3)))), fails=True)
    g.run(g.Assert([True], ("not a scalar",)), fails=True)


case("Print", rand((2, 3), f64), (1, "a"), first_n=0, grad=True)


@program
def printing_to_a_file(g):
    g.run(g.PrintV2("one", output_stream="file://log.txt"))
    g.run(g.PrintV2("two", output_stream="file://log.txt", end="!"))
    g.compare_file("log.txt")
    g.run(g.PrintV2("", end=""))
    g.run(g.PrintV2("a", output_stream="nowhere"), fails=True)
    g.run(g.PrintV2(unknown(["a"])), fails=True)


@program
def files(g):
    for contents in (b"a\0b" * 100, b"short", b""):
        g.run(g.WriteFile("new/folder/file", array(contents, string)))
        g.compare_file("new/folder/file")
        g.run(g.ReadFile("new/folder/file"))
    g.run(g.ReadFile("missing"), fails=True)
    g.run(g.ReadFile("new"), fails=True)
    g.run(g.ReadFile(unknown(["new"])), fails=True)
    g.run(g.WriteFile("new", "a"), fails=True)
    g.run(g.WriteFile("new/folder/file/below", "a"), fails=True)
    g.run(g.WriteFile("file", unknown(["a"])), fails=True)
