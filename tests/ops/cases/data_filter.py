"""The transformations that leave elements out, and caches."""

from harness import array, f32, i32, i64, program, rand, resource, string
from harness.datasets import check, count, declared, drain, faulty, int64, read, refuse, slices

ONE = declared()


@program([0, 1, 3])
def filters(g, residue):
    has = g.function(lambda f, x, r: f.Equal(f.FloorMod(x, int64(3)), r), i64, i64)
    kept = g.FilterDataset(count(g, 7), (int64(residue),), predicate=has, **ONE)
    check(g, kept, len(range(residue, 7, 3)) if residue < 3 else 0)


@program(
    [
        (op, bound)
        for op in ("TakeWhileDataset", "ExperimentalTakeWhileDataset")
        for bound in (0, 3, 9)
    ]
)
def takes_while(g, op, bound):
    below = g.function(lambda f, x, most: f.Less(x, most), i64, i64)
    check(g, g.node(op, count(g, 5), (int64(bound),), predicate=below, **ONE), min(bound, 5))


@program(["FilterDataset", "TakeWhileDataset"])
def predicates_that_give_no_bool(g, op):
    for body in (lambda f, x: f.Neg(x), lambda f, x: f.Less(x, int64([1, 2]))):
        drain(
            g, g.node(op, count(g, 2), (), predicate=g.function(body, i64), **ONE), 2, faults=[0, 1]
        )


@program(["UniqueDataset", "ExperimentalUniqueDataset"])
def uniques(g, op):
    for t in (i32, i64):
        check(g, g.node(op, slices(g, array([3, 1, 3, 3, -1, 1], t)), **declared(t)), 3, t)
    texts = slices(g, array([["a", "bc"], ["ab", "c"], ["a", "bc"], ["", ""]]))
    drain(g, g.node(op, texts, **declared(string, [2])), 3, string, [2])
    refuse(g, g.node(op, slices(g, rand(3)), **declared(f32)))
    refuse(g, g.node(op, slices(g, rand(3, i64), rand(3, i64)), **declared([i64, i64])))


@program(["IgnoreErrorsDataset", "ExperimentalIgnoreErrorsDataset"])
def errors_are_ignored(g, op):
    check(g, g.node(op, faulty(g, -2, 3), **ONE), 4)
    check(g, g.node(op, faulty(g, 0, 1), **ONE), 0)


def counted(g, length):
    """A dataset whose elements tell how many were made before, in any pass."""
    counter = g.VarHandleOp(dtype=i64, shape=[], shared_name="made")
    g.run(g.AssignVariableOp(counter, int64(0)))

    def body(f, x, made):
        return f.ReadVariableOp(made, dtype=i64, after=[f.AssignAddVariableOp(made, int64(1))])

    attrs = {"f": g.function(body, i64, resource), "preserve_cardinality": True, **ONE}
    return g.MapDataset(count(g, length), (counter,), **attrs)


def caches(g, dataset, version, name=""):
    if version == "CacheDataset":
        return g.CacheDataset(dataset, name, **ONE)
    return g.CacheDatasetV2(dataset, name, g.node(version)[0], **ONE)


VERSIONS = ["CacheDataset", "DummyMemoryCache", "AnonymousMemoryCache"]


@program([(version, name, n) for version in VERSIONS for name in ("", "./cache") for n in (0, 3)])
def later_passes_read_the_cache(g, version, name, length):
    cached = caches(g, counted(g, length), version, name)
    check(g, g.RepeatDataset(cached, int64(3), **ONE), 3 * length)


@program([(name, taken) for name in ("", "./cache") for taken in (2, 3)])
def a_pass_that_is_given_up(g, name, taken):
    first = g.TakeDataset(caches(g, counted(g, 3), "DummyMemoryCache", name), int64(taken), **ONE)
    drain(g, g.RepeatDataset(first, int64(2), **ONE), 2 * taken)


@program([2, 11])
def cache_files(g, width):
    dtypes = [string, f32] + [i32] * (width - 2)
    element = dtypes, [[2]] * width
    for _ in range(2):  # The second dataset gives the first one's elements.
        rows = slices(g, *(rand((12, 2), t) for t in dtypes))
        drain(g, g.CacheDataset(rows, "./rows", **declared(*element)), 12, *element)
    g.compare_file("rows.index")
    g.compare_file("rows.data-00000-of-00001")


@program
def cache_files_that_cannot_be_written(g):
    read(g, g.CacheDataset(count(g, 3), "./no/folder", **ONE), 1, faults=[0])
    g.write("busy_0.lockfile", "")
    read(g, g.CacheDataset(count(g, 3), "./busy", **ONE), 1, faults=[0])


@program
def deleting_no_cache(g):
    g.run(g.DeleteMemoryCache(g.DummyMemoryCache(), g.AnonymousMemoryCache()[1]))
