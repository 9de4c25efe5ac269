"""Examples and SequenceExamples, through every op that parses them."""

from harness import array, boolean, case, f32, i32, i64, rand, string
from harness.records import example, feature, sequence_example

NO_NAMES = array([], string)


def strings(values):
    return array(values, string)


def dense(key, dtype, shape, default=()):
    return key, dtype, shape, array(default, dtype)


def keys(columns):
    return [column[0] for column in columns]


def dtypes(columns):
    return [column[1] for column in columns]


def shapes(columns):
    return [column[2] for column in columns]


def defaults(columns):
    return tuple(column[3] for column in columns)


def parse_v2(records, sparse=(), fixed=(), ragged=(), names=NO_NAMES, **options):
    inputs = [strings(keys(columns)) for columns in (sparse, fixed, ragged)]
    case(
        "ParseExampleV2",
        strings(records),
        names,
        *inputs,
        defaults(fixed),
        num_sparse=len(sparse),
        sparse_types=dtypes(sparse),
        dense_shapes=shapes(fixed),
        ragged_value_types=dtypes(ragged),
        ragged_split_types=shapes(ragged),
        **options,
    )


def parse(records, sparse=(), fixed=(), ragged=(), **options):
    """As a batch, and then the last record alone."""
    parse_v2(records, sparse, fixed, ragged, **options)
    if records:
        parse_v2(records[-1], sparse, fixed, ragged, **options)
    if ragged:
        return
    attrs = {"sparse_types": dtypes(sparse), "dense_shapes": shapes(fixed), **options}
    case(
        "ParseExample",
        strings(records),
        NO_NAMES,
        tuple(keys(sparse)),
        tuple(keys(fixed)),
        defaults(fixed),
        **attrs,
    )
    if records:
        case(
            "ParseSingleExample",
            strings(records[-1]),
            defaults(fixed),
            num_sparse=len(sparse),
            sparse_keys=keys(sparse),
            dense_keys=keys(fixed),
            **attrs,
        )


FULL = example(i=[1, -2, 2**63 - 1, -(2**63)], f=[0.5, float("nan")], s=["a", "", "x" * 40], z=[7])
SHORT = example(s=["b"], i=[300, 4])
NO_LISTS = example(i=None, f=None, s=None)
EMPTY_LISTS = example(i=feature([], int), f=feature([], float), s=feature([], str))
UNPACKED = example(i=b"\x1a\x04\x08\x01\x08\x02", f=b"\x12\x0a" + b"\x0d\0\0\x80\x3f" * 2)
SPARSE = [("i", i64), ("f", f32), ("s", string), ("absent", i64)]
RAGGED = [("i", i64, i32), ("f", f32, i64), ("s", string, i64), ("absent", f32, i32)]
PADDED = [dense("i", i64, [-1, 2], 9), dense("f", f32, [-1], [2]), dense("s", string, [-1], "pad")]
for last in (FULL, b"", NO_LISTS, EMPTY_LISTS, UNPACKED, FULL + SHORT, b"\x18\x01" + SHORT):
    parse([SHORT, FULL, last], sparse=SPARSE)
    parse([SHORT, FULL, last], ragged=RAGGED)
    parse([SHORT, FULL, last], fixed=PADDED)
parse([], SPARSE[:1], PADDED[1:])
parse([], ragged=RAGGED)
parse([b"", b""], fixed=PADDED)
parse([FULL])
parse([FULL, FULL], [("z", i64)], PADDED[:2], RAGGED[2:], feed="all")
parse([FULL, FULL], [("z", i64)], PADDED, feed="all")

FIXED = [
    dense("i", i64, [2, 2], [[5, 6], [7, 8]]),
    dense("f", f32, [2], [3, 4]),
    dense("s", string, [3], ["p", "q", "r" * 30]),
    dense("z", i64, [], 0),
]
for last in (FULL, b"", NO_LISTS, FULL + NO_LISTS):
    parse([b"", FULL, last], fixed=FIXED)
parse([FULL], fixed=[dense("z", i64, []), dense("f", f32, [1, 2])])
parse([EMPTY_LISTS], fixed=[dense("f", f32, [0])])
MANY = [example(i=[n] * (n % 5 + 1), f=rand(3).tolist(), s=[str(n)]) for n in range(3000)]
parse(MANY, SPARSE[:1], [dense("f", f32, [3])], RAGGED[2:])

for column in (
    dense("absent", i64, []),
    dense("i", i64, [3]),
    dense("i", i64, [5]),
    dense("i", f32, [4]),
    dense("s", string, [2]),
    dense("i", i64, [-1, 3], 0),
    dense("i", i64, [-1], [0, 0]),
    dense("i", i64, [-1]),
    dense("i", i64, [4], [0, 0]),
    dense("i", i64, [2, -1]),
    dense("i", i64, None),
):
    parse([FULL], fixed=[column], fails=True)
parse([EMPTY_LISTS], fixed=FIXED, fails=True)
parse([FULL], sparse=[("i", f32)], fails=True)
parse([EMPTY_LISTS], sparse=[("s", i64)], fails=True)
parse([FULL], ragged=[("f", string, i64)], fails=True)
for damaged in (
    FULL[:-1],
    b"not an example",
    example(i=b"\x22\x00"),
    example(i=b"\x1a\x03\x0a\x01\x80"),
    example(f=b"\x12\x04\x0a\x09ab"),
    example(s=b"\x0a\x02\x0a\x05"),
):
    parse([FULL, damaged], sparse=SPARSE, fails=True)
parse_v2([FULL, SHORT], SPARSE, names=strings(["one", "two"]))
parse_v2([FULL, SHORT], SPARSE, names=strings(["one"]), fails=True)
parse_v2([[FULL]], SPARSE, fails=True)
case(
    "ParseExampleV2",
    strings([FULL]),
    NO_NAMES,
    strings(["i", "f"]),
    NO_NAMES,
    NO_NAMES,
    (),
    num_sparse=1,
    sparse_types=[i64],
    dense_shapes=[],
    ragged_value_types=[],
    ragged_split_types=[],
    fails=True,
)
case(
    "ParseSingleExample",
    strings(FULL),
    (),
    num_sparse=2,
    sparse_keys=["i"],
    dense_keys=[],
    sparse_types=[i64],
    dense_shapes=[],
    fails=True,
)


def parse_sequences(records, context=((), (), ()), lists=((), (), ()), optional=(), **options):
    """`context` and `lists` are each their sparse, dense and ragged columns."""
    attrs = {
        "context_sparse_types": dtypes(context[0]),
        "context_dense_shapes": shapes(context[1]),
        "feature_list_sparse_types": dtypes(lists[0]),
        "feature_list_dense_types": dtypes(lists[1]),
        "feature_list_dense_shapes": shapes(lists[1]),
        **options,
    }
    counts = {
        "Ncontext_sparse": len(context[0]),
        "Nfeature_list_sparse": len(lists[0]),
        "Nfeature_list_dense": len(lists[1]),
    }
    ragged = {
        "context_ragged_value_types": dtypes(context[2]),
        "context_ragged_split_types": shapes(context[2]),
        "feature_list_ragged_value_types": dtypes(lists[2]),
        "feature_list_ragged_split_types": shapes(lists[2]),
    }
    flags = array([key in optional for key in keys(lists[1])], boolean)
    # For one record, the reference leaves the splits by record unwritten.
    sizes = [3 * len(context[0]) + len(context[1]) + len(context[2]), len(context[2])]
    sizes += [3 * len(lists[0]) + 2 * len(lists[1]) + len(lists[2]), len(lists[2]), len(lists[2])]
    are_written = [part % 2 == 0 for part, size in enumerate(sizes) for _ in range(size)]
    written = [output for output, is_written in enumerate(are_written) if is_written]
    for given in [records, *records[-1:]]:
        case(
            "ParseSequenceExampleV2",
            strings(given),
            NO_NAMES,
            *(strings(keys(columns)) for columns in (*context, *lists)),
            flags,
            defaults(context[1]),
            values=given is records or written,
            **attrs,
            **counts,
            **ragged,
        )
    if context[2] or lists[2]:
        return
    case(
        "ParseSequenceExample",
        strings(records),
        NO_NAMES,
        defaults(context[1]),
        feature_list_dense_missing_assumed_empty=optional,
        context_sparse_keys=keys(context[0]),
        context_dense_keys=keys(context[1]),
        feature_list_sparse_keys=keys(lists[0]),
        feature_list_dense_keys=keys(lists[1]),
        Ncontext_dense=len(context[1]),
        **attrs,
        **counts,
    )
    if records:
        case(
            "ParseSingleSequenceExample",
            strings(records[-1]),
            strings(list(optional)),
            *(tuple(keys(columns)) for columns in (*context[:2], *lists[:2])),
            defaults(context[1]),
            "name",
            **attrs,
        )


LONG = sequence_example(
    {"i": [1, 2, 3, 4], "f": [1.5, 2.5], "s": ["a", "b", "c"], "z": [3]},
    i=[[1], None, [2, 3, 4], feature([], int)],
    f=[[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]],
    s=[["a"], ["b" * 30]],
)
BRIEF = sequence_example({"z": [5]}, i=[[9, 8]], f=[[7.0, 6.0]], s=[])
LISTS = [("f", f32, [2, 1]), ("s", string, [])]
for last in (LONG, BRIEF, b"", LONG + BRIEF):
    batch = [BRIEF, LONG, last]
    parse_sequences(batch, (SPARSE, (), ()), (SPARSE, (), ()))
    parse_sequences(batch, ((), (), RAGGED), ((), (), RAGGED))
    parse_sequences(batch, ((), FIXED, ()), ((), LISTS, ()), optional=["f", "s"])
parse_sequences([], (SPARSE, (), ()), (SPARSE[:1], LISTS, ()))
parse_sequences([NO_LISTS, EMPTY_LISTS], (SPARSE, (), ()))
parse_sequences([LONG], (SPARSE[:1], FIXED[1:], ()), (SPARSE[:1], LISTS, ()), feed="all")
parse_sequences([LONG], ((), FIXED[1:], RAGGED[:1]), ((), LISTS, RAGGED[:1]), feed="all")
for column in (
    ("absent", i64, []),
    ("f", f32, [3]),
    ("f", i64, [2]),
    ("i", i64, [1]),
    ("f", f32, [-1]),
):
    parse_sequences([LONG], lists=((), [column], ()), fails=True)
for column in (dense("absent", i64, []), dense("i", i64, [3]), dense("i", f32, [4])):
    parse_sequences([LONG], ((), [column], ()), fails=True)
parse_sequences([NO_LISTS], ((), FIXED, ()), fails=True)
parse_sequences([LONG], lists=([("s", i64)], (), ()), fails=True)
parse_sequences([LONG[:-1]], lists=(SPARSE, (), ()), fails=True)


def json_case(feature_text, **options):
    case("DecodeJSONExample", '{"features": {"feature": {%s}}}' % feature_text, **options)  # noqa: UP031


for text in (
    "",
    '"a": {}, "": {"bytesList": {}}, "c": {"floatList": {"value": []}}, "d": {"int64List": null}',
    '"b": {"int64List": {"value": [1, "-2", 3.0, 1e3, "9223372036854775807"]}}, "a": null',
    '"f": {"float_list": {"value": [1, -2.5e-3, "0.1", "NaN", "Infinity", "-Infinity", 1e-50]}}',
    '"s": {"bytes_list": {"value": ["YQ==", "YWI", "", "+/+/", "-_-_", "' + "QUJD" * 60 + '"]}}',
    r'"\n\"\u00e9\ud83d\ude00\/é": {"int64_list": {"value": 5}}',
    "a: {'int64List': {value: [1, 2,]},}",
):
    json_case(text)
for text in (
    '"a": {"list": {}}',
    '"a": {"int64List": {"values": [1]}}',
    '"a": {"int64List": {"value": [1.5]}}',
    '"a": {"int64List": {"value": [9223372036854775808]}}',
    '"a": {"int64List": {"value": ["x"]}}',
    '"a": {"int64List": {"value": [true]}}',
    '"a": {"floatList": {"value": [1e39]}}',
    '"a": {"floatList": {"value": [NaN]}}',
    '"a": {"bytesList": {"value": ["*"]}}',
    '"a": {"bytesList": {"value": [1]}}',
    '"a": {"bytesList": {}, "floatList": {}}',
    '"a": {}, "a": {}',
    r'"\ud83d": {}',
    r'"\u12": {}',
    '"a": 1',
    '"a',
):
    json_case(text, fails=True)
case("DecodeJSONExample", [["{}", ' {"features": {}} '], ['{"features": null}', "{}"]], feed="all")
case("DecodeJSONExample", NO_NAMES)
for text in ("", "[]", "{} x", '{"other": {}}', "{", b'{"\xff": 1}'):
    case("DecodeJSONExample", text, fails=True)
