"""Tensor maps, composite tensors, dense tables, mutexes, kept tensors and the rarer calls."""

from harness import array, case, const, f32, f64, i32, i64, program, rand, string, unknown


def longs(values):
    return array(values, i64)


@program([(1, 2, 3), ("a", "b" * 30, ""), ([1, 2], [2, 1], [3, 3])])
def maps_are_values(g, first, second, absent):
    empty = g.EmptyTensorMap()
    one = g.TensorMapInsert(empty, first, rand(3))
    two = g.TensorMapInsert(one, second, rand((2, 2)))
    replaced = g.TensorMapInsert(two, first, 5.0)
    erased = g.TensorMapErase(replaced, second, value_dtype=f32)
    maps = (empty, one, two, replaced, erased)
    g.run(*(g.TensorMapSize(m) for m in maps), *(g.TensorMapHasKey(m, second) for m in maps))
    g.run(*(g.TensorMapLookup(m, first, value_dtype=f32) for m in maps[1:]))
    g.run(g.TensorMapStackKeys(erased, key_dtype=array(first).dtype))
    g.run(g.TensorMapStackKeys(empty, key_dtype=i32), fails=True)
    g.run(g.TensorMapLookup(two, absent, value_dtype=f32), fails=True)
    g.run(g.TensorMapSize(g.TensorMapErase(two, absent, value_dtype=f32)), fails=True)
    g.run(g.TensorMapSize(g.OptionalNone()), fails=True)


RAGGED, SPARSE = b"\x0a\x02\x08\x03", b"\x0a\x02\x08\x01"


@program
def composites_keep_their_type(g):
    values = g.input(rand(3, f64))
    packed = g.CompositeTensorVariantFromComponents((values, longs([0, 3])), metadata=RAGGED)

    def unpack(metadata, *dtypes):
        return g.CompositeTensorVariantToComponents(packed, metadata=metadata, Tcomponents=dtypes)

    g.run(unpack(RAGGED, f64, i64))
    g.run(unpack(SPARSE, f64, i64), fails=True)
    g.run(unpack(RAGGED, f64), fails=True)
    g.run(unpack(RAGGED, f32, i64), fails=True)
    g.run(g.CompositeTensorVariantFromComponents((values,), metadata=b"\xff"), fails=True)
    g.check_gradient(g.Mul(unpack(RAGGED, f64, i64), unpack(RAGGED, f64, i64)), [values])


@program
def first_stacks(g):
    stack = g.Stack(elem_type=f32)
    first = g.StackPush(stack, rand(2))
    second = g.StackPush(stack, rand(3), after=[first])
    top = g.StackPop(stack, elem_type=f32, after=[second])
    bottom = g.StackPop(stack, elem_type=f32, after=[top])
    g.run(top, bottom, targets=[g.StackClose(stack, after=[bottom])])
    g.run(g.StackPop(stack, elem_type=f32), fails=True)


NUMBERS = longs(range(3, 200, 8)), longs(-1), longs(-2)
WORDS = array([f"word {i}" for i in range(25)]), "", "gone"
PAIRS = longs([[i, i * i] for i in range(25)]), unknown(longs([-1, 0])), longs([0, -1])


@program([(*NUMBERS, f32, []), (*NUMBERS, string, [2]), (*WORDS, i64, []), (*PAIRS, f64, [3])])
def dense_tables_have_the_same_buckets(g, keys, empty, deleted, t, shape):
    how = {"value_dtype": t, "value_shape": shape, "initial_num_buckets": 4}
    table = g.MutableDenseHashTableV2(empty, deleted, **how)
    copy = g.MutableDenseHashTableV2(empty, deleted, **how)
    default = rand(tuple(shape), t)
    found, size = g.LookupTableFindV2(table, keys, default), g.LookupTableSizeV2(table)
    buckets = g.LookupTableExportV2(table, Tkeys=keys.dtype, Tvalues=t)
    g.run(found, size, buckets)
    for some in (keys[:3], keys[2:20]):
        g.run(g.LookupTableInsertV2(table, some, rand((len(some), *shape), t)))
        g.run(found, size, buckets)
    g.run(g.LookupTableRemoveV2(table, keys[::3]))
    g.run(g.LookupTableInsertV2(table, keys[21:], rand((4, *shape), t)))
    g.run(found, size, buckets)
    g.run(g.LookupTableImportV2(copy, buckets[0], buckets[1]))
    g.run(g.LookupTableFindV2(copy, keys, default), g.LookupTableSizeV2(copy))
    g.run(g.LookupTableFindV2(table, g.ExpandDims(deleted, 0), default), fails=True)
    g.run(g.LookupTableInsertV2(table, keys, rand(2, t)), fails=True)
    g.run(g.LookupTableImportV2(copy, unknown(keys[:4]), rand(4, t)), fails=True)


@program
def anonymous_dense_tables_start_empty(g):
    how = {"value_dtype": f32, "initial_num_buckets": 8}
    table = g.AnonymousMutableDenseHashTable(*NUMBERS[1:], **how)
    insert = g.LookupTableInsertV2(table, longs([1]), [2.0])
    g.run(g.LookupTableFindV2(table, longs([0, 1]), 0.0, after=[insert]))
    g.run(g.LookupTableSizeV2(table))


for attrs in ({"initial_num_buckets": 6}, {"max_load_factor": 1.0}, {"value_shape": [2, 2]}):
    case("MutableDenseHashTableV2", *NUMBERS[1:], value_dtype=f32, **attrs, fails=True)
for deleted in (longs(-1), longs([-2])):
    case("MutableDenseHashTableV2", longs(-1), deleted, value_dtype=f32, fails=True)


@program
def critical_sections_take_turns(g):
    total, mutex = g.VarHandleOp(dtype=i32, shape=[], shared_name="v"), g.MutexV2()
    g.run(g.AssignVariableOp(total, 0))
    locks, ends = [g.MutexLock(mutex) for _ in range(3)], []
    for lock in locks:
        read = g.ReadVariableOp(total, dtype=i32, after=[lock])
        ends.append(g.ConsumeMutexLock(lock, after=[g.AssignVariableOp(total, g.AddV2(read, 1))]))
    for _ in range(2):
        g.run(g.ReadVariableOp(total, dtype=i32, after=ends))
    g.run(g.ConsumeMutexLock(g.OptionalNone()), fails=True)
    nested = g.ConsumeMutexLock(g.MutexLock(mutex, after=[locks[0]]))
    g.run(g.ConsumeMutexLock(locks[0], after=[nested]), nonsense=True)


@program(["GetSessionHandle", "GetSessionHandleV2"])
def sessions_keep_tensors(g, op):
    g.run(g.node(op, rand((2, 3)))[0])
    handle = "node2;0;/job:localhost/replica:0/task:0/device:CPU:0"
    kept = g.GetSessionTensor(handle, dtype=f32)
    g.run(kept)
    g.run(g.GetSessionTensor("other", dtype=f32), fails=True)
    g.run(g.DeleteSessionTensor(handle))
    g.run(kept, fails=True)
    g.run(g.DeleteSessionTensor(handle), fails=True)


@program
def selected_refs_can_be_assigned(g):
    variables = tuple(g.VariableV2(dtype=f32, shape=[2]) for _ in range(2))
    g.run(*(g.Assign(v, rand(2)) for v in variables))
    g.run(*variables)
    g.run(g.Assign(g.RefSelect(1, variables), rand(2)))
    g.run(*variables, g.Neg(g.RefSelect(0, variables)))
    g.run(g.RefSelect(2, variables), fails=True)


for devices in (["GPU", "CPU"], ["TPU", "GPU"], ["CPU"]):
    case("DeviceIndex", device_names=devices)


@program
def counted_loops(g):
    body = g.function(lambda f, i, n, x: (f.AddV2(n, i), f.Square(x)), i32, i32, f32)
    for bounds in ((0, 3, 1), (7, 0, -3), (2, 2, 0)):
        g.run(g.For(*bounds, (10, rand(3)), body=body))
    for bounds in ((0, 3, -1), (0, 3, 0), ([0], 3, 1)):
        g.run(g.For(*bounds, (10, rand(3)), body=body), fails=True)


@program
def batched_calls(g):
    f = g.function(lambda f, x, y, w: f.Mul(f.AddV2(x, y), w), f32, f32, f32)
    how = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 10, "Tout": [f32]}
    g.run(g.BatchFunction((rand((3, 2)), rand((3, 1))), (const(2.0),), f=f, **how))
    g.run(g.BatchFunction((rand((3, 2)), rand((1, 2))), (const(2.0),), f=f, **how), fails=True)
    g.run(g.BatchFunction((1.0, 1.0), (const(2.0),), f=f, **how), fails=True)
