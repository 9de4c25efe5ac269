"""Arguments that datasets refuse, and the failures that they pass on."""

from harness import array, i64, program, string, unknown
from harness.datasets import count, declared, drain, int64, read, refuse

ONE = declared()
# For each op, the int64 inputs that follow its input dataset: lists of them that it refuses.
BAD_NUMBERS = {
    "AssertCardinalityDataset": [[[3, 3]]],
    "BatchDataset": [[0], [-1], [[2, 2]]],
    "PrefetchDataset": [[-2], [[1, 1]]],
    "RepeatDataset": [[[1, 1]]],
    "SkipDataset": [[[1, 1]]],
    "TakeDataset": [[[1, 1]]],
}
BAD_SHUFFLES = {
    "ShuffleDatasetV2": [[0], [[2, 2]]],
    "ShuffleDatasetV3": [[0, 1, 2], [2, [1, 1], 2]],
    "ShuffleAndRepeatDatasetV2": [[0, 1, 2, 1], [2, 1, 2, 0], [2, 1, 2, -2]],
}


def longs(numbers):
    return [n if isinstance(n, bool) else unknown(array(n, i64)) for n in numbers]


def rows(table):
    return [(op, numbers) for op, entries in table.items() for numbers in entries]


@program(rows(BAD_NUMBERS | BAD_SHUFFLES))
def numbers_are_refused(g, op, numbers):
    generator = [g.DummySeedGenerator()] if op in BAD_SHUFFLES else []
    refuse(g, g.node(op, count(g, 3), *longs(numbers), *generator, **ONE))


BAD_CYCLES = [[0, 1, 1], [2, 0, 1], [2, 1, 0], [2, 1, 3]]
BAD_LEGACY_CYCLES = [[0, 1, False, 1, 1], [2, 0, False, 1, 1], [2, 1, False, 1, -1]]
BAD_PARALLELISM = {
    "ParallelMapDatasetV2": [[0], [-2], [[1, 1]]],
    "ExperimentalMapAndBatchDataset": [[0, 1, False], [2, 0, False]],
    "ParallelInterleaveDataset": BAD_LEGACY_CYCLES,
    "ExperimentalParallelInterleaveDataset": BAD_LEGACY_CYCLES,
    "ParallelInterleaveDatasetV2": BAD_CYCLES,
    "ParallelInterleaveDatasetV3": BAD_CYCLES,
}


@program(rows(BAD_PARALLELISM))
def parallelism_is_refused(g, op, numbers):
    function = g.function(lambda f, x: count(f, 2) if "Interleave" in op else f.Neg(x), i64)
    refuse(g, g.node(op, count(g, 3), (), *longs(numbers), f=function, **ONE))


@program([0, -2])
def numbers_of_calls_are_refused(g, calls):
    source, never = count(g, 3), g.function(lambda f, x: f.Less(x, x), i64)
    refuse(g, g.ParallelMapDataset(source, (), calls, f=never, **ONE))
    kept = g.ParallelFilterDataset(source, (), int64(calls), predicate=never, **ONE)
    g.run(kept, nonsense=True)
    features = {"sparse_keys": [], "sparse_types": [], "dense_keys": ["n"], "dense_shapes": [[]]}
    refuse(g, g.ParseExampleDataset(source, int64(calls), (int64(0),), **features, **ONE))


@program(["FilterDataset", "TakeWhileDataset", "FlatMapDataset"])
def functions_must_give_the_right_kind(g, op):
    name = "f" if op == "FlatMapDataset" else "predicate"
    function = {name: g.function(lambda f, x: f.Neg(x), i64)}
    drain(g, g.node(op, count(g, 1), (), **function, **ONE), 1, faults=[0])


@program
def other_arguments_are_refused(g):
    source, two_names = count(g, 3), unknown(["a", "b"])
    padded = g.PaddedBatchDataset(
        source, int64(0), (int64([]),), (int64(0),), output_shapes=[[None]]
    )
    for dataset in (
        padded,
        g.CacheDatasetV2(source, two_names, g.DummyMemoryCache(), **ONE),
        g.RandomDataset(*longs([[1, 1], 2]), **ONE),
        g.RandomDatasetV2(*longs([1, [2, 2]]), g.DummySeedGenerator(), **ONE),
        g.OptimizeDatasetV2(source, *[unknown([["a"]])] * 3, **ONE),
    ):
        refuse(g, dataset)


@program(
    [
        "ExperimentalUnbatchDataset",
        "FinalizeDataset",
        "IgnoreErrorsDataset",
        "ZipDataset",
        "GetOptions",
    ]
)
def input_must_be_a_dataset(g, op):
    other = g.OptionalNone()
    attrs = {} if op == "GetOptions" else ONE
    g.run(g.node(op, (other,) if op == "ZipDataset" else other, **attrs), fails=True)


@program([(-1, 1, 0, 0), (0, 0, 0, 0), (0, 1, -1, 0), (0, 1, 0, -1)])
def record_sizes_are_refused(g, *sizes):
    g.run(g.FixedLengthRecordDataset("file", *longs(sizes)), fails=True)


@program
def record_files_are_refused(g):
    g.run(g.TFRecordDatasetV2(unknown([["a"]]), "", int64(0), int64([0])), fails=True)
    g.run(g.TFRecordDatasetV2(["a"], "", int64(-2), int64([0])), fails=True)
    g.run(g.TFRecordDatasetV2(["a"], "", int64(0), int64([[0]])), fails=True)


@program
def window_must_hold_what_it_declares(g):
    drain(g, g.WindowOp((array([1, 2], i64),), **ONE), 1, faults=[0])


@program
def pattern_names_no_file_system(g):
    read(g, g.MatchingFilesDataset("nowhere://*"), 1, string, faults=[0])


@program(["AnonymousIteratorV2", "AnonymousIteratorV3"])
def iterators_keep_to_their_elements(g, op):
    iterator = g.node(op, **declared(string))
    g.run(g.MakeIterator(count(g, 3), iterator[0]), fails=True)
