"""Constants, identities, calls and control flow, and the planner's handling of them."""

from harness import (
    ALL,
    array,
    boolean,
    case,
    const,
    f32,
    f64,
    i32,
    program,
    rand,
    resource,
    string,
    unknown,
)

for t in ALL:
    case("Const", value=rand((2, 3), t), dtype=t)
    case("Const", value=rand((), t), dtype=t)
    case("Identity", rand(3, t))
case("Const", value=rand((0, 2)), dtype=f32)
case("HostConst", value=rand(2), dtype=f32)
for op in ("Identity", "Snapshot"):
    case(op, rand((2, 3), f64), grad=True, feed="all")
for op in ("StopGradient", "PreventGradient", "GuaranteeConst"):
    case(op, rand((2, 3)), feed="all")
case("IdentityN", (rand(2, f64), rand((), string), rand((0, 1), i32)))
case("PlaceholderWithDefault", rand((2, 3), f64), shape=[None, 3], grad=True)
case("PlaceholderWithDefault", const(rand((2, 3))), shape=[2, 3])
case("Timestamp", values=False)
for value in (0, 3, 0.0, -0.5, False, True, "", "no", rand((0, 2)), [0]):
    case("ToBool", value)


@program
def placeholders_must_be_fed(g):
    g.run(g.Placeholder(dtype=f32, shape=[2]), fails=True)
    g.run(g.Neg(g.Placeholder(dtype=f32)), fails=True)


@program
def second_placeholder_version(g):
    g.old_version(20)
    x = g.PlaceholderV2(dtype=f32, shape=[None])
    g.run(g.Neg(x), feeds={x: rand(3)})


@program
def fake_parameter_has_its_shape(g):
    g.run(g.Shape(g.FakeParam(dtype=f32, shape=[2, 3])))


@program
def any_tensor_can_be_fed(g):
    middle = g.Square(const([1.0, 2.0]))
    y = g.Neg(middle)
    g.run(y)
    g.run(y, feeds={middle: rand(2)})
    g.run(y)


@program(["PartitionedCall", "StatefulPartitionedCall"])
def calls_nest(g, call):
    def outer(f, a, b):
        inner = f.function(lambda h, c: [h.Tanh(c)], f64)
        return [f.Mul(getattr(f, call)((a,), f=inner, Tout=[f64]), b), a]

    x, y = g.input(rand(3, f64)), g.input(rand(3, f64))
    results = getattr(g, call)((x, y), f=g.function(outer, f64, f64), Tout=[f64, f64])
    g.run(results)
    g.check_gradient([results[0], results[1]], [x, y])


@program
def call_runs_its_side_effects(g):
    def bump(f, handle):
        f.AssignAddVariableOp(handle, const(1.0))
        return [f.Identity(const(0))]

    v = g.VarHandleOp(dtype=f32, shape=[], shared_name="v")
    g.run(g.AssignVariableOp(v, const(5.0)))
    call = g.StatefulPartitionedCall((v,), f=g.function(bump, resource), Tout=[i32])
    for _ in range(2):
        g.run(g.ReadVariableOp(v, dtype=f32, after=[call]))


@program
def symbolic_gradient_of_a_function(g):
    f = g.function(lambda h, a, b: [h.Mul(h.Tanh(a), b)], f32, f32)
    g.run(g.SymbolicGradient((rand(3), rand(3), rand(3)), f=f, Tout=[f32, f32]))


@program([(op, truth) for op in ("If", "StatelessIf") for truth in (True, False)])
def conditional(g, op, truth):
    x = g.input(rand(3, f64))
    then = g.function(lambda f, a: [f.Square(a)], f64)
    otherwise = g.function(lambda f, a: [f.Neg(a)], f64)
    y = getattr(g, op)(truth, (x,), then_branch=then, else_branch=otherwise, Tout=[f64])
    g.run(y)
    g.check_gradient(y, [x])


@program([(op, index) for op in ("Case", "StatelessCase") for index in (0, 1, 2, -1)])
def indexed_branch(g, op, index):
    x = g.input(rand(3, f64))
    branches = [
        g.function(lambda f, a: [f.Square(a)], f64),
        g.function(lambda f, a: [f.Exp(a)], f64),
    ]
    y = getattr(g, op)(index, (x,), branches=branches, Tout=[f64])
    g.run(y)
    g.check_gradient(y, [x])


@program([(op, start) for op in ("While", "StatelessWhile") for start in (0, 3, 9)])
def functional_loop(g, op, start):
    def body(f, i, h, w):
        return [f.AddV2(i, const(1)), f.Tanh(f.MatMul(h, w)), w]

    h, w = g.input(rand((1, 3), f64)), g.input(rand((3, 3), f64))
    cond = g.function(lambda f, i, h, w: [f.Less(i, const(4))], i32, f64, f64)
    loop = getattr(g, op)((start, h, w), cond=cond, body=g.function(body, i32, f64, f64))
    g.run(loop)
    g.check_gradient(loop[1], [h, w])


@program
def loop_sees_a_variable_change(g):
    def body(f, i, h, handle):
        return [f.AddV2(i, const(1)), f.MatMul(h, f.ReadVariableOp(handle, dtype=f32)), handle]

    v = g.VarHandleOp(dtype=f32, shape=[3, 3], shared_name="v")
    cond = g.function(lambda f, i, h, handle: [f.Less(i, const(2))], i32, f32, resource)
    loop = g.While((0, rand((2, 3)), v), cond=cond, body=g.function(body, i32, f32, resource))
    for _ in range(2):
        g.run(g.AssignVariableOp(v, rand((3, 3))))
        g.run(loop[1])


@program
def switch_and_merge(g):
    truth = g.input(True)
    fork = g.Switch(rand(3), truth)
    pivot = g.Identity(fork[1])
    folded = g.Neg(g.Const(value=rand(3), dtype=f32, after=[pivot]))
    joined = g.Merge((g.Square(fork[0]), folded))
    trigger = g.ControlTrigger(after=[pivot])
    for value in (True, False, True):
        g.run(joined, g.Identity(const(1), after=[trigger]), feeds={truth: array(value, boolean)})
    g.run(folded, feeds={truth: array(False, boolean)}, fails=True)


@program
def predicate_must_be_a_scalar(g):
    g.run(g.Switch(rand(3), unknown([True, False]))[1], fails=True)


@program
def untaken_branch_may_read_an_uninitialized_variable(g):
    v = g.VarHandleOp(dtype=f32, shape=[], shared_name="v")
    fork = g.Switch(const(-1.0), g.VarIsInitializedOp(v))
    read = g.ReadVariableOp(v, dtype=f32, after=[g.Identity(fork[1])])
    value = g.Merge((fork[0], g.Neg(read)))[0]
    g.run(value)
    g.run(g.AssignVariableOp(v, const(4.0)))
    g.run(value)


@program([0, 2, 7])
def frame_loop(g, start):
    def enter(value, is_constant=False):
        return g.Enter(value, frame_name="loop", is_constant=is_constant)

    entered = [enter(start), enter(rand((2, 3)))]
    merges = [g.Merge((each, each)) for each in entered]
    going = g.LoopCond(g.Less(merges[0], enter(const(3), True)))
    count, value = (g.Switch(each, going) for each in merges)
    weights = g.Tanh(enter(const(rand((3, 3))), True))
    nexts = [g.AddV2(count[1], enter(const(1), True)), g.MatMul(value[1], weights)]
    for merge, each in zip(merges, nexts, strict=True):
        g.update_edge(g.NextIteration(each), merge, 1)
    g.run(g.Exit(count[0]), g.Exit(value[0]))


@program
def refs_pass_through_control_flow(g):
    v = g.VariableV2(dtype=f32, shape=[])
    g.run(g.Assign(v, const(1.0)))
    fork = g.RefSwitch(g.RefIdentity(v), True)
    g.run(g.AssignAdd(g.RefMerge((fork[0], fork[1])), const(2.0)))

    entered = g.RefEnter(v, frame_name="loop")
    merge = g.RefMerge((entered, entered))
    limit = g.Enter(const(6.0), frame_name="loop", is_constant=True)
    step = g.Enter(const(1.0), frame_name="loop", is_constant=True)
    fork = g.RefSwitch(merge, g.LoopCond(g.Less(merge, limit)))
    g.update_edge(g.RefNextIteration(g.AssignAdd(fork[1], step)), merge, 1)
    g.run(g.RefExit(fork[0]))


@program
def folding_follows_assignments(g):
    v = g.VarHandleOp(dtype=f32, shape=None, shared_name="v")
    y = g.MatMul(rand((2, 3)), g.Square(g.ReadVariableOp(v, dtype=f32)))
    for shape in ((3, 4), (3, 4), (3, 20)):
        g.run(g.AssignVariableOp(v, rand(shape)))
        g.run(y)
    g.run(g.AssignVariableOp(v, rand(3)))
    g.run(y, fails=True)


@program
def control_edges_order_reads_and_writes(g):
    v = g.VarHandleOp(dtype=f32, shape=[2], shared_name="v")
    g.run(g.AssignVariableOp(v, rand(2)))
    before = g.ReadVariableOp(v, dtype=f32)
    write = g.AssignAddVariableOp(v, const([1.0, 1.0]), after=[g.NoOp(after=[g.Identity(before)])])
    link = g.Identity(g.Neg(g.Const(value=rand(2), dtype=f32, after=[write])))
    after = g.ReadVariableOp(v, dtype=f32, after=[link])
    for _ in range(2):
        g.run(before, after)


@program([(False, False), (True, False), (True, True)])
def gradient_passes_through_nested_switches(g, outer, inner):
    x, w = g.input(rand(3, f64)), g.input(rand(3, f64))
    xs, ws, inners = g.Switch(x, outer), g.Switch(w, outer), g.Switch(inner, outer)
    products = g.Switch(g.Mul(xs[1], ws[1]), inners[1])
    if_true = g.Merge((g.Sin(products[0]), g.Square(products[1])))
    g.check_gradient(g.Mul(g.Merge((g.Exp(xs[0]), if_true)), x), [x, w])


@program(["nowhere", "inside", "after", "swapped"])
def a_read_after_a_loop_sees_what_was_written_through_it(g, where):
    def body(f, i, a, b):
        if where in ("inside", "swapped"):
            target = f.Identity(b if where == "swapped" else a)
            step = f.AssignAddVariableOp(target, f.Cast(i, DstT=f32))
        else:
            step = f.ReadVariableOp(a, dtype=f32)
        handles = (b, a) if where == "swapped" else (a, b)
        return [f.AddV2(i, 1, after=[step]), *(f.Identity(handle) for handle in handles)]

    v, w = (g.VarHandleOp(dtype=f32, shape=[], shared_name=name) for name in "vw")
    cond = g.function(lambda f, i, a, b: f.Less(i, 3), i32, resource, resource)
    loop = g.While((0, v, w), cond=cond, body=g.function(body, i32, resource, resource))
    last = g.AssignAddVariableOp(loop[1], 5.0) if where == "after" else g.Identity(loop[0])
    read = g.ReadVariableOp(v, dtype=f32, after=[last])
    for start in (10.0, 20.0):
        g.run(g.AssignVariableOp(v, start), g.AssignVariableOp(w, start))
        g.run(read)
