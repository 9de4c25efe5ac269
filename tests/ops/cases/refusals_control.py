"""What calls, branches and loops refuse, and the failures that they pass on."""

from harness import const, f32, i32, program, rand, unknown

CALLERS = {
    "PartitionedCall": lambda f: ([], {"f": f}),
    "StatefulPartitionedCall": lambda f: ([], {"f": f}),
    "If": lambda f: ([True], {"then_branch": f, "else_branch": f}),
    "StatelessIf": lambda f: ([False], {"then_branch": f, "else_branch": f}),
    "Case": lambda f: ([0], {"branches": [f, f]}),
    "StatelessCase": lambda f: ([7], {"branches": [f, f]}),
}


def divide(f, x):
    return f.FloorDiv(const(12), x)


# A plain call with too few inputs is refused with another code; docs/compatibility.md has it.
@program(
    [(op, *values) for op in CALLERS for values in ([0], [1, 2], [1.0])]
    + [op for op in CALLERS if not op.endswith("Call")]
)
def calls_fail(g, op, *values):
    selector, attrs = CALLERS[op](g.function(divide, i32))
    arguments = tuple(map(unknown, values))
    g.run(g.node(op, *selector, arguments, Tout=[i32], **attrs), fails=True)


@program
def variant_has_no_truth(g):
    g.run(g.ToBool(g.OptionalNone()), fails=True)


@program(["Case", "StatelessCase"])
def branch_index_must_be_a_scalar(g, op):
    branches = [g.function(divide, i32)] * 2
    g.run(g.node(op, unknown([0, 1]), (1,), branches=branches, Tout=[i32]), fails=True)


LOOPS = {
    "failing condition": (divide, lambda f, i: f.Sub(i, 1)),
    "failing body": (lambda f, i: f.Less(i, 99), lambda f, i: divide(f, f.Sub(i, 2))),
    "two conditions": (lambda f, i: [f.Less(i, 0), f.Less(i, 1)], divide),
    "body of another dtype": (lambda f, i: f.Less(i, 9), lambda f, i: f.Cast(i, DstT=f32)),
}


@program([(op, fault) for op in ("While", "StatelessWhile") for fault in LOOPS])
def loops_fail(g, op, fault):
    cond, body = (g.function(each, i32) for each in LOOPS[fault])
    g.run(g.node(op, (2,), cond=cond, body=body), fails=True)


@program([2, 4])
def symbolic_gradient_counts_its_inputs(g, count):
    f = g.function(lambda h, a, b: h.Mul(a, b), f32, f32)
    g.run(g.SymbolicGradient((rand(3),) * count, f=f, Tout=[f32, f32]), fails=True)


@program
def predicates_must_be_scalars(g):
    v = g.VariableV2(dtype=f32, shape=[])
    g.run(g.Assign(v, 1.0))
    g.run(g.RefSwitch(v, unknown([True, False]))[1], fails=True)
    g.run(g.LoopCond([True, False], fails=True))


@program(["", "Ref"])
def frames_do_not_mix(g, kind):
    v = g.VariableV2(dtype=f32, shape=[])
    g.run(g.Assign(v, 1.0))
    first, second = (g.node(f"{kind}Enter", v, frame_name=name) for name in "ab")
    g.run(g.node(f"{kind}Exit", g.node(f"{kind}Merge", (first, second))), fails=True)


@program(["Exit", "RefExit", "NextIteration", "RefNextIteration"])
def loop_ops_need_a_frame(g, op):
    v = g.VariableV2(dtype=f32, shape=[])
    g.run(g.Assign(v, 1.0))
    g.run(g.node(op, v), nonsense=True)
