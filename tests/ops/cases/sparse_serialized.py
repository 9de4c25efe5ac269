"""Sparse and ragged tensors as strings, variants and handles."""

from harness import array, case, const, f32, f64, i32, i64, program, rand, string, unknown, variant


def longs(values):
    return array(values, i64)


INDICES, DIMS = longs([[0, 1, 0], [0, 2, 1], [2, 0, 0]]), longs([4, 3, 2])
for t in (f32, i64, string):
    case("SerializeSparse", INDICES, rand(3, t), DIMS, feed="all")
    case("SerializeManySparse", INDICES, rand(3, t), DIMS, feed="all")
case("SerializeSparse", INDICES[:0], rand(0, string), DIMS)
case("SerializeSparse", INDICES[0], rand(3), DIMS, fails=True)
case("SerializeManySparse", INDICES[::-1], rand(3), DIMS, fails=True)
case("SerializeManySparse", INDICES, rand(3), longs([2, 3, 2]), fails=True)
case("SerializeManySparse", longs([[0]]), rand(1), longs([2]), fails=True)
for op in ("DeserializeSparse", "DeserializeManySparse"):
    case(op, [["a", "b", "c"]], dtype=f32, fails=True)
    case(op, [["", ""]], dtype=f32, fails=True)
    case(op, rand((0, 3), string), dtype=f32, fails=True)


@program([(string, f32), (string, string), (variant, f32), (variant, string)])
def sparse_round_trips(g, form, t):
    whole = g.SerializeSparse(INDICES, rand(3, t), DIMS, out_type=form)
    wider = g.SerializeSparse(longs([[0, 0, 4]]), rand(1, t), longs([1, 1, 5]), out_type=form)
    rows = g.SerializeManySparse(INDICES, rand(3, t), DIMS, out_type=form)
    for serialized in (whole, rows, g.Reshape(rows, [2, 2, 3]), g.Pack((whole, wider))):
        g.run(g.DeserializeSparse(serialized, dtype=t))
    if form == string:
        g.run(g.DeserializeManySparse(rows, dtype=t))
    g.run(g.DeserializeSparse(whole, dtype=i32), fails=True)
    flat = g.SerializeSparse(longs([[0]]), rand(1, t), longs([1]), out_type=form)
    g.run(g.DeserializeSparse(g.Pack((whole, flat)), dtype=t), fails=True)


@program([f32, string])
def sparse_tensors_are_taken_once(g, t):
    g.run(g.AddManySparseToTensorsMap(INDICES, rand(3, t), DIMS, shared_name="m"))
    g.run(g.AddSparseToTensorsMap(longs([[5, 0]]), rand(1, t), longs([6, 1]), shared_name="m"))
    take = g.TakeManySparseFromTensorsMap(longs([4, 1, 0]), dtype=t, shared_name="m")
    g.run(take)
    g.run(take, fails=True)
    g.run(g.TakeManySparseFromTensorsMap(longs([2]), dtype=i32, shared_name="m"), fails=True)


OUTER, INNER = longs([0, 2, 2, 5, 5]), longs([0, 3, 3, 4, 6, 7])


def decode(g, variants, depth, item_depth=-1, t=f32):
    ranks = {"input_ragged_rank": item_depth, "output_ragged_rank": depth}
    return g.RaggedTensorFromVariant(variants, Tvalues=t, **ranks)


@program([f32, string])
def ragged_round_trips(g, t):
    for splits in ((), (INNER,), (OUTER, INNER)):
        depth = len(splits)
        for batched in (False, True):
            values = unknown(rand((7, 2), t), 0)  # TensorFlow infers a dense row too few.
            variants = g.RaggedTensorToVariant(splits, values, batched_input=batched)
            g.run(decode(g, variants, depth, t=t))
    g.run(decode(g, g.Reshape(variants, [2, 2]), 3, 1, t))
    g.run(decode(g, g.GatherV2(variants, 2, 0), 1, 1, t))
    g.run(decode(g, g.GatherV2(variants, array([], i32), 0), 2, 1, t))
    g.run(decode(g, variants, 3, t=t), fails=True)
    g.run(decode(g, variants, 2, t=i32), fails=True)
    g.run(decode(g, g.OptionalNone(), 0), fails=True)


@program
def ragged_rows_must_agree(g):
    rows = [g.RaggedTensorToVariant((), rand((2, n)), batched_input=False) for n in (2, 3)]
    g.run(decode(g, g.Pack(tuple(rows)), 1), fails=True)
    g.run(g.RaggedTensorToVariant(([0, 9],), unknown(rand(7)), batched_input=True), fails=True)


@program([(1, False), (1, True), (2, True), (0, True)])
def gradient_passes_through_variants(g, depth, batched):
    values = g.input(unknown(rand((7, 2), f64), 0))
    variants = g.RaggedTensorToVariant((OUTER, INNER)[2 - depth :], values, batched_input=batched)
    first, second = (decode(g, variants, depth, t=f64)[depth] for _ in range(2))
    g.check_gradient(g.Mul(first, second), [values])


@program
def gradient_of_encoding_joins_values(g):
    variants = g.RaggedTensorToVariant((INNER,), rand((7, 2)), batched_input=True)
    g.run(g.RaggedTensorToVariantGradient(variants, INNER, const([7, 2]), Tvalues=f32))
    g.run(g.RaggedTensorToVariantGradient(variants, INNER, [6, 2], Tvalues=f32), nonsense=True)
