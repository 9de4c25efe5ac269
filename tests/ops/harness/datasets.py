"""What the cases of datasets share.

`dtype` and `shape` describe an element: one component's, or lists with an entry for each. The
shapes are scalars' by default.
"""

from .data import array, i64
from .recorder import const


def declared(dtype=i64, shape=(), types="output_types"):
    """The attrs that say what a dataset gives."""
    if isinstance(dtype, list):
        shapes = shape or [()] * len(dtype)
    else:
        dtype, shapes = [dtype], [shape]
    return {types: dtype, "output_shapes": [s if s is None else list(s) for s in shapes]}


def int64(value):
    return const(value, i64)


def count(g, *bounds, dtype=i64):
    """A range dataset: `count(g, stop)`, or `count(g, start, stop, step)`."""
    bounds = (0, *bounds, 1) if len(bounds) == 1 else bounds
    return g.RangeDataset(*(array(bound, i64) for bound in bounds), **declared(dtype))


def slices(g, *components):
    """A dataset of the rows of these arrays."""
    shapes = [list(component.shape[1:]) for component in components]
    return g.TensorSliceDataset(components, output_shapes=shapes)


def faulty(g, start, stop):
    """12 // x for each x of a range, which fails at zero."""
    divide = g.function(lambda f, x: f.FloorDiv(array(12, i64), x), i64)
    return g.MapDataset(count(g, start, stop, 1), (), f=divide, **declared())


def new_iterator(g, dtype=i64, shape=()):
    return g.IteratorV2(shared_name="", container="", **declared(dtype, shape))


def read(g, dataset, length, dtype=i64, shape=(), faults=()):
    """Asks for `length` elements, of which those at the positions in `faults` must fail."""
    iterator = new_iterator(g, dtype, shape)
    element = g.IteratorGetNext(iterator, **declared(dtype, shape))
    g.run(element, fails=True)
    g.run(g.MakeIterator(dataset, iterator))
    for position in range(length):
        g.run(element, fails=position in faults)
    return element


def drain(g, dataset, length, dtype=i64, shape=(), faults=()):
    """As `read`, and then the end must come, and stay."""
    element = read(g, dataset, length, dtype, shape, faults)
    g.run(element, fails=True)
    g.run(element, fails=True)


def check(g, dataset, length, dtype=i64, shape=(), faults=()):
    """As `drain`, and compares the cardinality too."""
    g.run(g.DatasetCardinality(dataset))
    drain(g, dataset, length, dtype, shape, faults)


def refuse(g, dataset):
    """The dataset's op must fail."""
    g.run(g.DatasetCardinality(dataset), fails=True)
