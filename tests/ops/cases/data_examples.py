"""Parsing Examples as a stage of a pipeline."""

from harness import array, f32, i32, i64, program, string, variant
from harness.datasets import check, declared, int64, new_iterator, refuse, slices
from harness.records import example

OPS = ["ParseExampleDataset", "ParseExampleDatasetV2"]
RECORDS = [example(n=[n], f=[0.5] * (n % 3 + 1), s=["x" * n] * (n % 4 + 1)) for n in range(12)]
BATCHES = array(RECORDS, string).reshape(4, 3)
DENSE = ([f32, i64], [[None, None], [None]])


def parse_dense(g, op, source, calls=2, keys=("n", "f")):
    return g.node(
        op,
        source,
        int64(calls),
        (array([], i64), array(9, f32)),
        sparse_keys=[],
        sparse_types=[],
        dense_keys=keys,
        dense_shapes=[[], [-1]],
        **declared(*DENSE),
    )


@program([(op, calls) for op in OPS for calls in (1, 3, -1)])
def dense_features_come_in_the_order_of_their_names(g, op, calls):
    check(g, parse_dense(g, op, slices(g, BATCHES), calls), 4, *DENSE)


@program
def all_components_make_one_batch(g):
    check(g, parse_dense(g, OPS[1], slices(g, BATCHES, BATCHES[:, 0])), 4, *DENSE)


@program
def a_bad_example_fails_its_batch_alone(g):
    batches = BATCHES.copy()
    batches[1, 2] = example(f=[1.0])
    check(g, parse_dense(g, OPS[1], slices(g, batches)), 4, *DENSE, faults=[1])


@program([{"calls": 0}, {"keys": ("n", "n")}])
def bad_options(g, options):
    refuse(g, parse_dense(g, OPS[1], slices(g, BATCHES), **options))


@program(OPS)
def sparse_and_ragged_features(g, op):
    gives = ([variant, variant], [[3], []])
    dataset = g.node(
        op,
        slices(g, BATCHES),
        int64(2),
        (),
        sparse_keys=["f"],
        sparse_types=[f32],
        dense_keys=[],
        dense_shapes=[],
        ragged_keys=["s"],
        ragged_value_types=[string],
        ragged_split_types=[i32],
        **declared(*gives),
    )
    iterator = new_iterator(g, *gives)
    g.run(g.MakeIterator(dataset, iterator))
    element = g.IteratorGetNext(iterator, **declared(*gives))
    sparse = g.DeserializeSparse(element[0], dtype=f32)
    ragged = g.RaggedTensorFromVariant(
        element[1], input_ragged_rank=1, output_ragged_rank=1, Tvalues=string, Tsplits=i32
    )
    for _ in range(4):
        g.run(sparse, ragged)
    g.run(sparse, ragged, fails=True)
