"""Reductions, scans and groups."""

from harness import array, f32, i64, program, rand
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
