"""Lookup tables."""

import numpy as np
from harness import array, boolean, f32, f64, i32, i64, program, rand, string, unknown

PAIRS = [(string, t) for t in (i64, i32, f32, f64, boolean, string)]
PAIRS += [(i64, t) for t in (i64, i32, f32, f64, string)] + [(i32, i32), (i32, f32)]


def keys_of(numbers, dtype):
    """Distinct numbers give distinct keys; some strings are too long to be held inline."""
    numbers = np.asarray(numbers, i64)
    if dtype != string:
        return (numbers * 1000003 - 7).astype(dtype)
    words = [f"key {n}" * (1 + n % 7) for n in numbers.ravel()]
    return array(words, string).reshape(numbers.shape)


def version(g, name, v2):
    return getattr(g, name + ("V2" if v2 else ""))


@program([(*pair, v2) for pair in PAIRS for v2 in (False, True)])
def hash_table(g, key, value, v2):
    table = version(g, "HashTable", v2)(key_dtype=key, value_dtype=value)
    asked = keys_of(np.arange(90, 160).reshape(2, 35), key)
    find = version(g, "LookupTableFind", v2)(table, asked, rand((), value))
    size = version(g, "LookupTableSize", v2)(table)
    g.run(size)
    g.run(find, fails=True)
    fill = version(g, "InitializeTable", v2)(table, keys_of(range(130), key), rand(130, value))
    g.run(fill)
    g.run(find, size, exact=True)
    g.run(fill)
    g.run(version(g, "LookupTableFind", v2)(table, keys_of(3, key), rand((), value)))
    g.run(version(g, "LookupTableFind", v2)(table, keys_of([], key), rand((), value)))


@program([string, i64])
def large_table(g, key):
    table = g.HashTableV2(key_dtype=key, value_dtype=i64)
    g.run(g.LookupTableImportV2(table, keys_of(range(5000), key), np.arange(5000)))
    g.run(g.LookupTableFindV2(table, keys_of(rand(40000, i64, 0, 6000), key), array(-1, i64)))


@program([(string, i64), (string, f32), (i64, string), (i64, f64), (i32, i32)])
def mutable_table(g, key, value):
    table = g.MutableHashTableV2(key_dtype=key, value_dtype=value)
    everything = keys_of(range(300), key)
    find = g.LookupTableFindV2(table, everything, rand((), value))
    size = g.LookupTableSizeV2(table)
    g.run(find, size)
    for _ in range(4):
        added = keys_of(rand((2, 70), i64, 0, 300), key)
        g.run(g.LookupTableInsertV2(table, added, rand((2, 70), value)))
        g.run(g.LookupTableRemoveV2(table, keys_of(rand(120, i64, 0, 300), key)))
        g.run(find, size)
    g.run(g.LookupTableFindV2(table, everything, rand(300, value)))

    # The order of an export is not defined, so see it through another table.
    copy = g.MutableHashTableV2(key_dtype=key, value_dtype=value)
    export = g.LookupTableExportV2(table, Tkeys=key, Tvalues=value)
    g.run(export, values=False)
    g.run(g.LookupTableInsertV2(copy, everything, rand(300, value)))
    g.run(g.LookupTableImportV2(copy, export[0], export[1]))
    g.run(g.LookupTableFindV2(copy, everything, rand((), value)))
    g.run(g.LookupTableImportV2(table, keys_of([], key), rand(0, value)))
    g.run(size, export)


@program([False, True])
def table_of_vectors(g, v2):
    make = version(g, "MutableHashTableOfTensors", v2)
    table = make(key_dtype=string, value_dtype=f32, value_shape=[2])
    g.run(version(g, "LookupTableImport", v2)(table, ["a"], rand((1, 2))))
    g.run(version(g, "LookupTableExport", v2)(table, Tkeys=string, Tvalues=f32))
    g.run(version(g, "LookupTableInsert", v2)(table, ["b", "c", "b"], rand((3, 2))))
    g.run(version(g, "LookupTableFind", v2)(table, [["a", "x"], ["b", "c"]], rand(2)))
    g.run(version(g, "LookupTableFind", v2)(table, ["a"], rand(3)), fails=True)
    g.run(version(g, "LookupTableInsert", v2)(table, ["a"], rand(1)), fails=True)


@program
def mutable_table_by_ref(g):
    table = g.MutableHashTable(key_dtype=string, value_dtype=i64)
    g.run(g.LookupTableInsert(table, "a", array(4, i64)))
    g.run(g.LookupTableFind(table, ["a", ""], array(-1, i64)), g.LookupTableSize(table))


@program(["HashTable", "MutableHashTable", "MutableHashTableOfTensors"])
def anonymous_table_lasts_one_run(g, kind):
    shape = {"value_shape": [3]} if kind.endswith("Tensors") else {}
    table = getattr(g, "Anonymous" + kind)(key_dtype=i64, value_dtype=f32, **shape)
    fill = g.LookupTableImportV2(table, array([5, 6], i64), rand((2, 3) if shape else 2))
    g.run(g.LookupTableSizeV2(table, after=[fill]))
    g.run(g.LookupTableSizeV2(table))


@program
def sharing(g):
    def table(value=i64, **names):
        return g.HashTableV2(key_dtype=string, value_dtype=value, **names)

    for names in ({}, {"shared_name": "t"}, {"use_node_name_sharing": True}):
        g.run(g.LookupTableImportV2(table(**names), ["a"], array([1], i64)))
        g.run(g.LookupTableSizeV2(table(**names)))
    g.run(g.LookupTableSizeV2(table(shared_name="t", container="other")))
    g.run(g.LookupTableSizeV2(table(f32, shared_name="t")), fails=True)


@program
def misuse(g):
    def table():
        return g.HashTableV2(key_dtype=string, value_dtype=i32)

    g.run(g.LookupTableImportV2(table(), ["a", "a"], [1, 2]), fails=True)
    g.run(g.LookupTableImportV2(table(), ["a", "b"], unknown([1])), fails=True)
    g.run(g.LookupTableImportV2(table(), ["a"], [1.0]), fails=True)
    g.run(g.LookupTableImportV2(table(), array([], string), array([], i32)), fails=True)
    g.run(g.InitializeTableV2(table(), unknown("a"), unknown(1)), fails=True)
    g.run(g.LookupTableExportV2(table(), Tkeys=string, Tvalues=i32), fails=True)
    t = table()
    g.run(g.LookupTableImportV2(t, ["a", "a"], [1, 1]))
    g.run(g.LookupTableExportV2(t, Tkeys=string, Tvalues=i32))
    g.run(g.LookupTableImportV2(t, ["b"], [2]))
    g.run(g.LookupTableFindV2(t, ["a", "b", "c"], [7, 8, 9]))
    g.run(g.LookupTableImportV2(t, ["a", "b"], [1, 2]), fails=True)
    g.run(g.LookupTableInsertV2(t, ["b"], [2]), fails=True)
    g.run(g.LookupTableRemoveV2(t, ["a"]), fails=True)
    g.run(g.LookupTableFindV2(t, [1], 0), fails=True)
    g.run(g.LookupTableFindV2(t, ["a"], [0, 0]), fails=True)
    mutable = g.MutableHashTableV2(key_dtype=string, value_dtype=i32)
    g.run(g.InitializeTableV2(mutable, ["a"], [1]), fails=True)
    g.run(g.LookupTableSizeV2(g.VarHandleOp(dtype=f32, shape=[], shared_name="v")), fails=True)


WORDS = b"one\t1\t1.5\r\ntwo\t 2\t-2e3\nthree and more\t-3\tinf"
FROM_FILE = [
    (b"a\nb c\n\xff\n", string, i64, {"key_index": -2, "value_index": -1}),
    (b"a\nb c\nd", string, i64, {"key_index": -2, "value_index": -1, "offset": 5}),
    (b"a\nb c\nd", string, i64, {"key_index": -2, "value_index": -1, "vocab_size": 2}),
    (b"a\nb c\nd", i64, string, {"key_index": -1, "value_index": -2, "offset": 1}),
    (b"2\n-3\n", i64, i64, {"key_index": -2, "value_index": -1, "offset": 1}),
    (b"a,b\n,c\n", string, string, {"key_index": 0, "value_index": 1, "delimiter": ","}),
    (WORDS, string, i32, {"key_index": 0, "value_index": 1, "offset": 10}),
    (WORDS, string, i64, {"key_index": 0, "value_index": 1, "offset": 10}),
    (WORDS, string, f32, {"key_index": 0, "value_index": 2, "offset": 10}),
    (WORDS, i64, f64, {"key_index": 1, "value_index": 2}),
]


@program([(*entry, v2) for entry in FROM_FILE for v2 in (False, True)])
def from_text_file(g, text, key, value, attrs, v2):
    g.write("words.txt", text)
    table = version(g, "HashTable", v2)(key_dtype=key, value_dtype=value)
    fill = version(g, "InitializeTableFromTextFile", v2)(table, "words.txt", **attrs)
    g.run(fill)
    g.run(fill)
    words = [b"a", b"b c", b"d", b"\xff", b"", b"one", b"two", b"three and more"]
    asked = array(words, string) if key == string else np.arange(-3, 5)
    g.run(version(g, "LookupTableFind", v2)(table, asked, rand((), value)))


@program(
    [
        (None, i64, {}),
        (b"", i64, {}),
        (b"a\n\nb\n", i64, {}),
        (b"a\nb\na\n", i64, {}),
        (b"a\nb\n", i64, {"vocab_size": 3}),
        (b"a\nb\n", i64, {"vocab_size": 0}),
        (b"a\nb\n", i32, {}),
        (b"a\nb\n", f32, {"value_index": -2}),
        (b"a\t1\nb\n", i64, {"value_index": 1}),
        (b"a\tx\n", i64, {"value_index": 1}),
        (b"a\n", i64, {"delimiter": "ab"}),
    ]
)
def from_bad_text_file(g, text, value, attrs):
    if text is not None:
        g.write("words.txt", text)
    table = g.HashTableV2(key_dtype=string, value_dtype=value)
    attrs = {"key_index": -2, "value_index": -1, **attrs}
    g.run(g.InitializeTableFromTextFileV2(table, "words.txt", **attrs), fails=True)
