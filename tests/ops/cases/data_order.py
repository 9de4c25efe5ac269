"""Sources of tensors, and the transformations that choose, repeat and reorder elements."""

from harness import WIDTHS, array, boolean, const, f32, i32, i64, program, rand, string, unknown
from harness.datasets import (
    check, count, declared, drain, faulty, int64, new_iterator, read, refuse, slices,
)  # fmt: skip

ONE = declared()


def endless(g):
    return g.RepeatDataset(count(g, 3), int64(-1), **ONE)


def of_unknown_length(g, length):
    return g.MapDataset(count(g, length), (), f=g.function(lambda f, x: f.Neg(x), i64), **ONE)


@program(WIDTHS)
def tensors_and_their_slices(g, t):
    x, y = rand((3, 2), t), rand(3, i32)
    check(g, g.TensorDataset((x, y), output_shapes=[[3, 2], [3]]), 1, [t, i32], [[3, 2], [3]])
    check(g, slices(g, x, y), 3, [t, i32], [[2], []])


@program([(0, 2), (2, 0)])
def slices_of_nothing(g, rows, columns):
    check(g, slices(g, rand((rows, columns))), rows, f32, [columns])


@program
def tensors_that_do_not_fit(g):
    refuse(g, g.TensorSliceDataset((rand(()),), output_shapes=[[]]))
    refuse(g, g.TensorSliceDataset((rand(2), rand(3)), output_shapes=[[], []]))
    refuse(g, g.TensorSliceDataset((rand((2, 3)),), output_shapes=[[4]]))
    refuse(g, g.TensorDataset((rand(2),), output_shapes=[[3]]))


@program
def lists(g):
    element = [f32, string], [[None], []]
    tensors = (rand(2), array("a"), rand(0), array("b"), rand(3), array("c"))
    check(g, g.ListDataset(tensors, **declared(*element)), 3, *element)


@program([(3, 0, 0), (3, 1, 3), (2, 3, 6), (0, 3, 0), (0, -1, 0)])
def repeats(g, length, times, total):
    check(g, g.RepeatDataset(count(g, length), int64(times), **ONE), total)


@program
def endless_repeats(g):
    read(g, endless(g), 8)
    check(g, g.RepeatDataset(of_unknown_length(g, 0), int64(-1), **ONE), 0)
    read(g, g.RepeatDataset(faulty(g, 0, 2), int64(-1), **ONE), 5, faults=[0, 2, 4])


@program([(0, 0, 4), (2, 2, 2), (4, 4, 0), (9, 4, 0), (-1, 4, 0)])
def takes_and_skips(g, n, taken, left):
    check(g, g.TakeDataset(count(g, 4), int64(n), **ONE), taken)
    check(g, g.SkipDataset(count(g, 4), int64(n), **ONE), left)


@program
def failures_are_not_counted(g):
    drain(g, g.TakeDataset(faulty(g, -1, 5), int64(3), **ONE), 4, faults=[1])
    drain(g, g.SkipDataset(faulty(g, -3, 3), int64(2), **ONE), 4, faults=[1])


@program([(7, 3, 0, 3), (7, 3, 2, 2), (2, 4, 3, 0), (3, 1, 0, 3), (9, 2**30, 5, 1)])
def shards(g, length, total, index, given):
    check(g, g.ShardDataset(count(g, length), int64(total), int64(index), **ONE), given)


@program
def shards_that_cannot_be(g):
    for total, index in [(0, 0), (2, 2), (2, -1)]:
        refuse(g, g.ShardDataset(count(g, 4), int64(total), int64(index), **ONE))
    needy = {"require_non_empty": True, **ONE}
    read(g, g.ShardDataset(count(g, 2), int64(3), int64(0), **needy), 1, faults=[0])
    drain(g, g.ShardDataset(count(g, 7), int64(3), int64(1), **needy), 2)


@program([(3, ()), (2, (2, 3)), (4, (3,)), (-1, (3,))])
def asserted_cardinalities(g, promised, faults):
    dataset = g.AssertCardinalityDataset(of_unknown_length(g, 3), int64(promised), **ONE)
    g.run(g.DatasetCardinality(dataset), g.ExperimentalDatasetCardinality(dataset))
    read(g, dataset, 4, faults=[*faults, 3])


@program([lambda g: count(g, 0), lambda g: count(g, 5), endless, lambda g: of_unknown_length(g, 5)])
def cardinalities(g, source):
    x = source(g)
    made = [
        op(x, int64(n), **ONE)
        for op in (g.RepeatDataset, g.TakeDataset, g.SkipDataset)
        for n in (-1, 0, 2)
    ]
    for y in (count(g, 2), endless(g), of_unknown_length(g, 1)):
        made.append(g.ZipDataset((x, y), **declared([i64, i64])))
        made.append(g.ConcatenateDataset(x, y, **ONE))
        made.append(g.DirectedInterleaveDataset(count(g, 1), (x, y), **ONE))
    made.append(g.BatchDataset(x, int64(2), **declared(i64, [None])))
    made.append(g.ShardDataset(x, int64(2), int64(1), **ONE))
    for n in (-1, 2):
        made.append(g.ShuffleAndRepeatDataset(x, int64(2), int64(1), int64(1), int64(n), **ONE))
    g.run(*(g.DatasetCardinality(dataset) for dataset in made))


@program
def zips(g):
    pairs = slices(g, rand(3), rand((3, 2), string))
    element = [i64, f32, string], [[], [], [2]]
    check(g, g.ZipDataset((count(g, 5), pairs), **declared(*element)), 3, *element)
    for parts in [(faulty(g, -1, 3), count(g, 9)), (count(g, 9), faulty(g, -1, 3))]:
        drain(g, g.ZipDataset(parts, **declared([i64, i64])), 4, [i64, i64], faults=[1])


@program
def concatenations(g):
    for first, second in [(2, 3), (0, 2), (2, 0)]:
        check(g, g.ConcatenateDataset(count(g, first), count(g, second), **ONE), first + second)
    refuse(g, g.ConcatenateDataset(count(g, 2), slices(g, rand(2)), **ONE))


@program([(False, 5), (True, 3)])
def directed_interleaves(g, stops, length):
    selector = slices(g, array([0, 1, 1, 0, 2, 1, 0, 2, 2], i64))
    choices = (count(g, 1), count(g, 10, 13, 1), count(g, 20, 21, 1))
    chosen = g.DirectedInterleaveDataset(selector, choices, stop_on_empty_dataset=stops, **ONE)
    check(g, chosen, length)


@program
def selectors_that_do_not_fit(g):
    chosen = g.ExperimentalDirectedInterleaveDataset(count(g, -1, 2, 1), (count(g, 5),), **ONE)
    drain(g, chosen, 3, faults=[0, 2])
    refuse(g, g.DirectedInterleaveDataset(slices(g, rand(2)), (count(g, 5),), **ONE))
    refuse(g, g.DirectedInterleaveDataset(count(g, 1), (count(g, 5), slices(g, rand(2))), **ONE))


def counting(g):
    """x -> the range of x numbers from x * scale."""

    def body(f, x, scale):
        start = f.Mul(x, scale)
        return f.RangeDataset(start, f.AddV2(start, x), int64(1), **ONE)

    return {"f": g.function(body, i64, i64), **ONE}


@program
def flat_maps(g):
    check(g, g.FlatMapDataset(count(g, 4), (int64(10),), **counting(g)), 6)
    drain(g, g.FlatMapDataset(faulty(g, 0, 1), (int64(10),), **counting(g)), 1, faults=[0])
    no_dataset = g.function(lambda f, x: f.Neg(x), i64)
    drain(g, g.FlatMapDataset(count(g, 2), (), f=no_dataset, **ONE), 2, faults=[0, 1])


@program([(1, 1), (2, 1), (3, 2), (2, 5), (50, 1)])
def interleaves(g, cycle, block):
    lengths = slices(g, array([3, 0, 1, 5, 2, 0, 4], i64))
    check(
        g, g.InterleaveDataset(lengths, (int64(10),), int64(cycle), int64(block), **counting(g)), 15
    )


@program([(0, 1), (-3, 1), (1, 0)])
def interleaves_that_cannot_be(g, cycle, block):
    sizes = int64(cycle), int64(block)
    refuse(g, g.InterleaveDataset(count(g, 3), (int64(10),), *sizes, **counting(g)))


@program
def a_function_that_runs_out_of_range(g):
    def body(f, x):
        iterator = f.AnonymousIteratorV3(**ONE)
        start = f.MakeIterator(count(f, 0), iterator)
        return f.RangeDataset(x, f.IteratorGetNext(iterator, after=[start], **ONE), x, **ONE)

    read(g, g.FlatMapDataset(count(g, 2), (), f=g.function(body, i64), **ONE), 1, faults=[0])


def thrice(g, dataset):
    return g.RepeatDataset(dataset, int64(3), **ONE)


@program([(size, again) for size in (1, 3, 50, -2) for again in (True, False)])
def shuffles(g, size, again):
    inputs = count(g, 7), int64(size), int64(5), int64(-(2**40))
    attrs = {"reshuffle_each_iteration": again, **ONE}
    dummy = g.DummySeedGenerator()
    check(g, thrice(g, g.ShuffleDataset(*inputs, **attrs)), 21)
    check(g, thrice(g, g.ShuffleDatasetV3(*inputs, dummy, **attrs)), 21)
    check(g, g.ShuffleAndRepeatDataset(*inputs, int64(5), **attrs), 35)
    read(g, g.ShuffleAndRepeatDatasetV2(*inputs, int64(-1), dummy, **attrs), 35)


@program(
    [("RepeatDataset", n, direct) for n in (1, 2) for direct in (True, False)]
    + [(op, n, True) for op in ("TakeDataset", "SkipDataset") for n in (0, 2, -1)]
)
def each_pass_draws_its_seeds(g, op, n, direct):
    inputs = count(g, 5), int64(5), int64(1), int64(2), g.DummySeedGenerator()
    first = shuffled = g.ShuffleDatasetV3(*inputs, **ONE)
    if not direct:
        first = g.TakeDataset(shuffled, int64(4), **ONE)
    both = g.ConcatenateDataset(g.node(op, first, int64(n), **ONE), shuffled, **ONE)
    read(g, g.RepeatDataset(both, int64(-1), **ONE), 26)


@program(["ShuffleDataset", "ShuffleDatasetV3"])
def a_shuffle_that_is_used_twice(g, op):
    generator = [g.DummySeedGenerator()] if op.endswith("V3") else []
    shuffled = g.node(op, count(g, 9), int64(9), int64(1), int64(2), *generator, **ONE)
    parts = [g.node(part, shuffled, int64(4), **ONE) for part in ("TakeDataset", "SkipDataset")]
    drain(g, thrice(g, g.ConcatenateDataset(*parts, **ONE)), 27)
    drain(g, g.ZipDataset((parts[0], parts[0]), **declared([i64, i64])), 4, [i64, i64])


@program([True, False])
def seed_generators(g, again):
    generator = g.AnonymousSeedGenerator(int64(3), int64(4), const(again, boolean))[0]
    check(g, thrice(g, g.ShuffleDatasetV2(count(g, 5), int64(4), generator, **ONE)), 15)
    other_seeds = int64(8), int64(9)
    check(
        g, thrice(g, g.ShuffleDatasetV3(count(g, 5), int64(4), *other_seeds, generator, **ONE)), 15
    )


@program
def seed_generators_that_cannot_be(g):
    deleter = g.AnonymousSeedGenerator(int64(3), int64(4), const(True, boolean))[1]
    g.run(g.DeleteSeedGenerator(g.DummySeedGenerator(), deleter), fails=True)
    g.run(g.DeleteRandomSeedGenerator(g.DummySeedGenerator(), deleter), fails=True)
    g.run(g.AnonymousRandomSeedGenerator(unknown(array([3, 3], i64)), int64(4)), fails=True)


@program
def unseeded_shuffles_lose_nothing(g):
    add = g.function(lambda f, total, x: f.AddV2(total, f.Square(x)), i64, i64)
    for shuffled in [
        g.ShuffleDataset(count(g, 100), int64(10), int64(0), int64(0), **ONE),
        g.ShuffleDatasetV2(count(g, 100), int64(10), g.DummySeedGenerator(), **ONE),
    ]:
        g.run(g.ReduceDataset(shuffled, (int64(0),), (), f=add, **ONE))


@program
def shuffles_of_nothing_and_of_failures(g):
    sizes = int64(3), int64(1), int64(2)
    for times in (2, -1):
        check(g, g.ShuffleAndRepeatDataset(count(g, 0), *sizes, int64(times), **ONE), 0)
    drain(g, g.ShuffleDataset(faulty(g, -4, 3), *sizes, **ONE), 7, faults=[2])


@program
def shuffles_that_cannot_be(g):
    seeds = int64(1), int64(2)
    for size in (array(0, i64), array(-1, i64), unknown(array([2, 2], i64))):
        refuse(g, g.ShuffleDataset(count(g, 3), size, *seeds, **ONE))
    for times in (0, -2):
        refuse(g, g.ShuffleAndRepeatDataset(count(g, 3), int64(2), *seeds, int64(times), **ONE))


@program([True, False])
def random_numbers(g, again):
    seeds = int64(7), int64(11)
    for numbers in [
        g.RandomDataset(*seeds, **ONE),
        g.RandomDatasetV2(*seeds, g.DummySeedGenerator(), rerandomize_each_iteration=again, **ONE),
    ]:
        g.run(g.DatasetCardinality(numbers))
        drain(g, thrice(g, g.TakeDataset(numbers, int64(5), **ONE)), 15)
    first = g.TakeDataset(g.ExperimentalRandomDataset(*seeds, **ONE), int64(1), **ONE)
    g.run(g.DatasetToSingleElement(first, **ONE))


@program
def an_iterator_checks_what_it_is_given(g):
    g.run(g.MakeIterator(slices(g, rand(2)), new_iterator(g)), fails=True)


@program
def a_rewrite_changes_no_element(g):
    check(g, g.RewriteDataset(count(g, 3), "replicate_on_split", **ONE), 3)
