"""Reductions, scans and groups."""

from harness import array, boolean, const, f32, i64, program, rand, variant
from harness.datasets import check, count, declared, drain, faulty, int64, slices

ONE = declared()


@program([0, 1, 5])
def reductions(g, length):
    def body(f, total, n, x, scale):
        return [f.AddV2(total, f.Mul(x, scale)), f.AddV2(n, int64(1))]

    step = g.function(body, f32, i64, f32, f32)
    rows = slices(g, rand((length, 3)))
    state = rand(3), int64(0)
    reduced = g.ReduceDataset(rows, state, (rand(()),), f=step, **declared([f32, i64], [[3], []]))
    g.run(reduced)
    g.run(reduced)


@program
def reductions_that_fail(g):
    add = g.function(lambda f, total, x: f.AddV2(total, x), i64, i64)
    g.run(g.ReduceDataset(faulty(g, -2, 2), (int64(0),), (), f=add, **ONE), fails=True)
    g.run(g.ReduceDataset(count(g, 2), (int64([0, 0]),), (), f=add, **ONE), fails=True)
    g.run(g.ReduceDataset(count(g, 2), (int64(0),), (), f=add, **declared(f32)), fails=True)


@program([0, 1, 2])
def single_elements(g, length):
    rows = slices(g, rand((length, 2)), rand(length, i64))
    g.run(g.DatasetToSingleElement(rows, **declared([f32, i64], [[2], []])), fails=length != 1)
    g.run(g.DatasetToSingleElement(count(g, length), **declared(f32)), fails=True)


@program([("ScanDataset", True), ("ScanDataset", False), ("ExperimentalScanDataset", True)])
def scans(g, op, keeps):
    def body(f, total, x, scale):
        return [f.AddV2(total, f.FloorDiv(scale, x)), f.Identity(total), f.Neg(x)]

    attrs = {"f": g.function(body, i64, i64, i64), "preserve_cardinality": keeps}
    inputs = count(g, -2, 3, 1), (int64(100),), (array(12, i64),)
    check(g, g.node(op, *inputs, **attrs, **declared([i64, i64])), 5, [i64, i64], faults=[2])
    misdeclared = [i64, i64], [[], [2]]
    drain(g, g.node(op, *inputs, **attrs, **declared(*misdeclared)), 5, *misdeclared, range(5))


def residue(g, modulus):
    return g.function(lambda f, x: f.Neg(f.FloorMod(x, int64(modulus))), i64)


@program(["GroupByReducerDataset", "ExperimentalGroupByReducerDataset"])
def groups_by_reducer(g, op):
    def grouped(dataset, key_func):
        return g.node(
            op,
            dataset,
            (),
            (int64(100),),
            (),
            (),
            key_func=key_func,
            init_func=g.function(
                lambda f, key, scale: [f.Mul(key, scale), f.Identity(key)], i64, i64
            ),
            reduce_func=g.function(
                lambda f, total, key, x: [f.AddV2(total, x), f.Identity(key)], i64, i64, i64
            ),
            finalize_func=g.function(lambda f, total, key: f.Pack((key, total)), i64, i64),
            **declared(i64, [2]),
        )

    check(g, grouped(count(g, 11), residue(g, 4)), 4, i64, [2])
    drain(g, grouped(count(g, 0), residue(g, 4)), 0, i64, [2])
    drain(g, grouped(faulty(g, -2, 3), residue(g, 4)), 3, i64, [2], faults=[0])
    no_key = g.function(lambda f, x: f.Pack((x, x)), i64)
    drain(g, grouped(count(g, 2), no_key), 2, i64, [2], faults=[0, 1])


@program(["GroupByWindowDataset", "ExperimentalGroupByWindowDataset"])
def groups_by_window(g, op):
    vector = declared(i64, [None])

    def grouped(dataset, least_size):
        def reduce(f, key, window):
            return f.BatchDatasetV2(window, int64(2), const(False, boolean), **vector)

        return g.node(
            op,
            dataset,
            (),
            (),
            (int64(least_size),),
            key_func=residue(g, 3),
            reduce_func=g.function(reduce, i64, variant),
            window_size_func=g.function(lambda f, key, least: f.Sub(least, key), i64, i64),
            **vector,
        )

    check(g, grouped(count(g, 14), 2), 8, i64, [None])
    drain(g, grouped(count(g, 0), 2), 0, i64, [None])
    drain(g, grouped(count(g, 3), 0), 3, i64, [None], faults=[0])
    g.run(g.DatasetCardinality(grouped(g.RepeatDataset(count(g, 2), int64(-1), **ONE), 1)))
