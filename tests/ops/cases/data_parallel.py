from harness import array, i64, program, string, unknown


def declared(*shapes, dtype=i64):
    return {"output_types": [dtype] * len(shapes), "output_shapes": list(shapes)}


SCALARS = declared([])


def longs(*values):
    return [array(value, i64) for value in values]


def count(g, start, stop):
    return g.RangeDataset(*longs(start, stop, 1), **SCALARS)


def read(g, dataset, outcomes, spec=SCALARS):
    """Each "." is an element and each "!" a failure; the end follows."""
    iterator = g.IteratorV2(shared_name="", container="", **spec)
    element = g.IteratorGetNext(iterator, **spec)
    g.run(g.MakeIterator(dataset, iterator))
    for outcome in outcomes + "!!":
        g.run(element, fails=outcome == "!")


def refuse(g, dataset, spec=SCALARS):
    iterator = g.IteratorV2(shared_name="", container="", **spec)
    g.run(g.MakeIterator(dataset, iterator), fails=True)


def divide(f, x):
    return f.FloorDiv(array(120, i64), x)


@program([(10, 3, 1), (9, 3, 2), (0, 2, 2), (7, 1, 4), (5, 8, -1), (50, 2, 9), (300, 64, -1)])
def map_and_batch(g, length, size, calls):
    spec = {"output_types": [i64, string], "output_shapes": [[None, 2], [None]]}
    function = g.function(lambda f, x, by: (f.Mul(x, by), f.AsString(x)), i64, i64)
    for op, drops in (g.MapAndBatchDataset, False), (g.ExperimentalMapAndBatchDataset, True):
        inputs = count(g, 0, length), (array([2, 3], i64),), *longs(size, calls), drops
        batches = length // size + (length % size > 0 and not drops)
        read(g, op(*inputs, f=function, **spec), "." * batches, spec)


@program([1, 3, -1])
def a_failure_costs_its_batch(g, calls):
    spec = declared([None])
    inputs = count(g, -4, 6), (), *longs(3, calls), False
    read(g, g.MapAndBatchDataset(*inputs, f=g.function(divide, i64), **spec), ".!..", spec)


@program
def rows_of_a_batch_differ(g):
    spec = declared([None, None])
    function = g.function(lambda f, x: f.Range(array(0, i64), x, array(1, i64)), i64)
    inputs = count(g, 1, 4), (), *longs(2, 2), False
    read(g, g.MapAndBatchDataset(*inputs, f=function, **spec), "!.", spec)


@program([(0, 1), (-1, 1), (2, 0), (2, -2), ([2], 1)])
def map_and_batch_refuses(g, size, calls):
    spec = declared([None])
    inputs = (
        count(g, 1, 4),
        (),
        g.Identity(g.input(unknown(array(size, i64)))),
        *longs(calls),
        False,
    )
    refuse(g, g.MapAndBatchDataset(*inputs, f=g.function(divide, i64), **spec), spec)
